"""Replaces secrets and personal details with keyed placeholders, in linear time."""

import hmac
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import re2

from agent_forensics.capture.fields import Field
from agent_forensics.capture.rules import RULES, Rule
from agent_forensics.capture.secret import redaction_key

PLACEHOLDER = re.compile(r"\[[A-Z][A-Z0-9_]*:[0-9a-f]{6,16}\]")
_PLACEHOLDER_BYTES = re.compile(PLACEHOLDER.pattern.encode())
_CONTEXT = 8  # bytes on each side that a rule may look at
_TAG = 6
_NAME_TAG = 16  # two sessions or users must never merge because their short tags collide

Pattern = str | re.Pattern[str]


class Redaction:
    """The built-in rules, plus `patterns` of your own, less what you `allow`.

    `patterns` maps a placeholder name to a regular expression, or just lists expressions. `allow` holds
    kinds, such as "EMAIL", and expressions that match a whole value to keep.
    """

    def __init__(
        self, patterns: Mapping[str, Pattern] | Iterable[Pattern] = (), allow: Iterable[Pattern] = ()
    ) -> None:
        named = (
            patterns.items() if isinstance(patterns, Mapping) else (("REDACTED", p) for p in _many(patterns))
        )
        self.patterns = tuple(Rule(_kind(name), _checked(pattern)) for name, pattern in named)
        self.allow = tuple(map(_checked, _many(allow)))

    def plus(self, patterns: Iterable[Pattern]) -> "Redaction":
        """These settings with more patterns."""
        extended = Redaction(patterns, self.allow)
        extended.patterns += self.patterns
        return extended

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Redaction) and (self.patterns, self.allow) == (other.patterns, other.allow)

    def __hash__(self) -> int:
        return hash((self.patterns, self.allow))


class Redactor:
    """Applies a `Redaction`. Text that it has already redacted passes through unchanged."""

    def __init__(self, redaction: Redaction) -> None:
        self._custom = redaction.patterns
        self._rules = [rule for rule in (*self._custom, *RULES) if rule.kind not in redaction.allow]
        self._allow = redaction.allow
        # One pass says which rules match at all; for most text none does.
        rules = re2.Set.SearchSet(_options())
        for rule in self._rules:
            rules.Add(rule.pattern)
        rules.Compile()
        self._any_rule = rules.Match

    def text(self, text: str, tag_length: int = _TAG) -> str:
        """The text with every hit masked. It must hold no lone surrogate."""
        data = text.encode()
        matched = self._any_rule(data)
        if not matched:
            return text
        pieces, position = [], 0
        for start, end, placeholder in self._masks(data, matched, tag_length):
            pieces += [data[position:start], placeholder]
            position = end
        return b"".join([*pieces, data[position:]]).decode(errors="replace")

    def pieces(self, pieces: list[str]) -> list[str]:
        """Pieces of one text, masked as a whole. A placeholder goes in the piece where its value began."""
        data = "".join(pieces).encode()
        masks = list(self._masks(data, self._any_rule(data) or [], _TAG))[::-1]
        masked, position, limit = [], 0, 0
        for piece in pieces:
            kept, limit = bytearray(), limit + len(piece.encode())
            while masks and masks[-1][0] < limit:
                start, end, placeholder = masks.pop()
                kept += data[position:start] + placeholder
                position = end
            masked.append((kept + data[position:limit]).decode(errors="replace"))
            position = max(position, limit)
        return masked

    def _masks(self, data: bytes, matched: list[int], tag_length: int) -> Iterator[tuple[int, int, bytes]]:
        """Where each hit starts and ends, and its placeholder."""
        done = {found.start(): found.end() for found in _PLACEHOLDER_BYTES.finditer(data)}
        # Blanked, so that no rule takes `[SECRET:3f9a1c]` for an assignment.
        blanked = _PLACEHOLDER_BYTES.sub(lambda found: b"[" + b"\0" * (len(found[0]) - 1), data)
        hits = sorted(
            (start, order, end)
            for order in matched
            for start, end in self._hits(self._rules[order], blanked)
            if done.get(start) != end
        )
        merged: list[list[int]] = []
        for start, order, end in hits:
            if not merged or start >= merged[-1][2]:
                merged.append([start, order, end])
            elif (self._rules[merged[-1][1]].kind, self._rules[order].kind) != ("PASSWORD", "EMAIL"):
                # Overlaps are masked as one, except that a URL's `password@host` is no address.
                merged[-1][1:] = min(order, merged[-1][1]), max(end, merged[-1][2])
        for start, order, end in merged:
            value = data[start:end].decode(errors="replace")
            yield start, end, self.mask(self._rules[order].kind, value, tag_length).encode()

    def name(self, name: str) -> str:
        """A session, agent or user name, masked so that different names stay different."""
        return self.text(name, _NAME_TAG)

    def field(self, field: Field, value: str) -> str:
        """The value of a field such as `password`, whose name alone says to mask it."""
        masked = self.text(value)
        if not value or PLACEHOLDER.fullmatch(masked):
            return masked  # a known format keeps the placeholder that it has everywhere else
        return self.mask(field.kind, value) if field.values.match(value[:80]) else masked

    def mask(self, kind: str, value: str, tag_length: int = _TAG) -> str:
        """The placeholder for a value, which is the same however the value was spelled."""
        if any(allowed == kind or _compile(allowed).fullmatch(value) for allowed in self._allow):
            return value
        if kind == "EMAIL":
            value = re.sub(r"%40|\\u0040|&#64;", "@", value.lower())
        elif kind in ("PHONE", "CARD", "SSN"):
            value = re.sub(r"\D", "", value)
            value = value[1:] if len(value) == 11 and value[0] == "1" else value
        return f"[{kind}:{tag_of(value)[:tag_length]}]"

    def _hits(self, rule: Rule, data: bytes) -> Iterator[tuple[int, int]]:
        # Each search is linear, but a pattern such as `a*b|a` rescans the rest for every match.
        deadline = time.thread_time() + 0.1 + len(data) / 2e6 if rule in self._custom else None
        for match in _compile(rule.pattern.encode()).finditer(data):
            start, end = match.span(0 if deadline else match.lastindex or 0)
            if deadline and time.thread_time() > deadline:
                yield start, len(data)  # unread text is masked, never let through
                return
            before, after = data[max(0, start - _CONTEXT) : start], data[end : end + _CONTEXT]
            if end > start and (rule.accepts is None or rule.accepts(before, data[start:end], after)):
                yield start, end


def tag_of(value: str) -> str:
    """A keyed digest: equal values match, and nobody without the key can test a guess."""
    return hmac.digest(redaction_key(), value.encode(), "sha256").hex()


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 32 << 20
    return options


@lru_cache(maxsize=256)
def _compile(pattern: str | bytes) -> Any:
    return re2.compile(pattern, _options())


def _many(patterns: Iterable[Pattern]) -> Iterable[Pattern]:
    return [patterns] if isinstance(patterns, str | re.Pattern) else patterns


def _kind(name: str) -> str:
    kind = name.strip("[]").upper()
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*", kind):
        raise ValueError(f"a placeholder name is letters, digits and underscores, not {name!r}")
    return kind


def _checked(pattern: Pattern) -> str:
    if isinstance(pattern, re.Pattern):
        if pattern.flags & re.VERBOSE:
            raise ValueError(f"the pattern {pattern.pattern!r} is verbose, which RE2 does not support")
        flags = "".join(c for c, flag in zip("ims", (re.I, re.M, re.S), strict=True) if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    try:
        _compile(pattern)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(
            f"cannot use the pattern {pattern!r}: {reason}. Patterns run on RE2, so that none can stall "
            "the agent; it has no lookaround or backreferences"
        ) from None
    return pattern

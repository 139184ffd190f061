"""Replaces secrets and personal details with keyed placeholders, in linear time."""

import hmac
import re
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import re2

from agent_forensics.capture.finders.base import HIDDEN, linear
from agent_forensics.capture.finders.looks import says_nothing
from agent_forensics.capture.finders.names import Field
from agent_forensics.capture.scanner import NAMED_KINDS, Found, hide_placeholders, is_distinct, scan, spans_of
from agent_forensics.capture.secret import redaction_key
from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.model.regex import regex

_TAG = 6
_ROUNDS = 3  # with one secret masked, the text around it can read differently and give another away
_NAME_TAG = 16  # two sessions or users must never merge because their short tags collide
_NAMED_KEPT = 10_000
_SCHEME = regex(r"(?i)\A(?:bearer|basic|token) +")

NAMED_PLACEHOLDER = regex(rf"\[({'|'.join(NAMED_KINDS)}):[0-9a-f]{{{_TAG}}}\]")

Pattern = str | re.Pattern[str]
Mask = tuple[int, int, str]  # where a value starts and ends, and its placeholder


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
        self.patterns = tuple((_kind(name), _checked(pattern)) for name, pattern in named)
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
        self._allow = redaction.allow
        self.named: OrderedDict[str, str] = OrderedDict()  # the latest distinct secrets, by placeholder

    def text(self, text: str, tag_length: int = _TAG) -> str:
        """The text with every hit masked. It must hold no lone surrogate."""
        for _ in range(_ROUNDS):
            if not (masks := self.masks(text, tag_length)):
                break
            text = applied(masks, [text])[0]
            if not any(placeholder.startswith("[SECRET:") for _, _, placeholder in masks):
                break
        return text

    def masks(self, text: str, tag_length: int = _TAG) -> list[Mask]:
        """What to replace in a text, in order."""
        hits = scan(text)
        if self._custom:
            hits += self._custom_hits(text)
        if not hits:
            return []
        merged: list[Found] = []
        for hit in sorted(hit for hit in hits if hit[3] not in self._allow):
            if not merged or hit[0] >= merged[-1][2]:
                merged.append(hit)
            elif (merged[-1][3], hit[3]) != ("PASSWORD", "EMAIL"):  # a URL's `password@host` is no address
                merged[-1] = _joined(merged[-1], hit, text)
        masks = (
            (start, end, value, self.mask(kind, value, tag_length)) for start, _, end, kind, value in merged
        )
        return [
            (start, end, placeholder) for start, end, value, placeholder in masks if placeholder is not value
        ]

    def name(self, name: str) -> str:
        """A session, agent or user name, masked so that different names stay different."""
        return self.text(name, _NAME_TAG)

    def field(self, field: Field, value: str) -> str:
        """The value of a field such as `password`, whose name alone says to mask it."""
        masked = self.text(value)
        if not value or PLACEHOLDER.fullmatch(masked):
            return masked  # a known format keeps the placeholder that it has everywhere else
        return (
            self.mask(field.kind, value)
            if field.values.match(value[:80]) and not says_nothing(value)
            else masked
        )

    def mask(self, kind: str, value: str, tag_length: int = _TAG) -> str:
        """The placeholder for a value, which is the same however the value was spelled."""
        if any(allowed == kind or linear(allowed).fullmatch(value.encode()) for allowed in self._allow):
            return value
        if kind == "EMAIL":
            value = value.lower()
        elif kind == "IBAN":
            value = re.sub(r"\W", "", value).upper()
        elif kind in ("PHONE", "CARD", "SSN"):
            value = re.sub(r"\D", "", value)
            value = value[1:] if len(value) == 11 and value[0] == "1" else value
        placeholder = f"[{kind}:{tag_of(value)[:tag_length]}]"
        if kind in NAMED_KINDS and is_distinct(secret := _SCHEME.sub("", value)):
            self.named.pop(placeholder, None)
            self.named[placeholder] = secret
            if len(self.named) > _NAMED_KEPT:
                self.named.popitem(last=False)
        return placeholder

    def _custom_hits(self, text: str) -> Iterator[Found]:
        hidden = hide_placeholders(text)
        for rank, (kind, pattern) in enumerate(self._custom, -len(self._custom)):
            # Each search is linear, but a pattern such as `a*b|a` rescans the rest for every match.
            deadline = time.thread_time() + 0.1 + len(text) / 2e6
            for start, end in spans_of(pattern, hidden, whole=True):
                if time.thread_time() > deadline:
                    yield (
                        start,
                        rank,
                        len(text),
                        kind,
                        text[start:],
                    )  # unread text is masked, never let through
                    break
                if hidden[start:end].strip(HIDDEN):
                    yield start, rank, end, kind, text[start:end]


def applied(masks: list[Mask], pieces: list[str], between: int = 0) -> list[str]:
    """Masks the pieces of a text, which stand `between` apart. A placeholder goes where its value began."""
    waiting, masked = masks[::-1], []
    offset = position = 0
    for piece in pieces:
        kept, position = list[str](), max(position, offset)
        while waiting and waiting[-1][0] < offset + len(piece):
            start, end, placeholder = waiting.pop()
            kept += piece[position - offset : max(0, start - offset)], placeholder
            position = max(end, offset)
        masked.append("".join([*kept, piece[position - offset :]]))
        offset += len(piece) + between
    return masked


def _joined(first: Found, second: Found, text: str) -> Found:
    """Two hits that overlap are masked as one, under the name that the higher ranking finder gave."""
    _, rank, _, kind, _ = min(first, second, key=lambda hit: hit[1])
    if second[2] <= first[2]:
        return first[0], rank, first[2], kind, first[4]
    return (
        first[0],
        rank,
        second[2],
        kind,
        second[4] if first[0] == second[0] else first[4] + text[first[2] : second[2]],
    )


def named_placeholder(kind: str, value: str) -> str:
    """What a password or another secret without a form becomes."""
    return f"[{kind}:{tag_of(value)[:_TAG]}]"


def key_id() -> str:
    """Tells one redaction key from another, and says nothing more about it."""
    return _id_of(redaction_key())


@lru_cache(maxsize=4)
def _id_of(key: bytes) -> str:
    return hmac.digest(key, b"the id of this key", "sha256").hex()[:8]


def tag_of(value: str) -> str:
    """A keyed digest: equal values match, and nobody without the key can test a guess."""
    return hmac.digest(redaction_key(), value.encode(), "sha256").hex()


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
        linear(pattern)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(
            f"cannot use the pattern {pattern!r}: {reason}. Patterns run on RE2, so that none can stall "
            "the agent; it has no lookaround or backreferences"
        ) from None
    return pattern

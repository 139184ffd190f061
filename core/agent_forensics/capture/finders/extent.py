"""Where a value that starts at some point in a text ends, and whether it is a secret or just code."""

import re
from typing import NamedTuple

from agent_forensics.capture.finders.base import GUTTER, HIDDEN, Span
from agent_forensics.capture.finders.looks import (
    JUDGED_CHARS,
    fits,
    is_class,
    is_ordinary,
    is_wordy,
    looks_secret,
)
from agent_forensics.capture.finders.names import Field
from agent_forensics.model.regex import regex


class Label(NamedTuple):
    """A telling name in a text."""

    text: str
    start: int
    end: int
    name: str
    field: Field
    lead: str  # what stands before it on its line

    @property
    def starts_line(self) -> bool:
        return bool(_LINE_START.fullmatch(self.lead))


_LINE_START = regex(rf"""(?:.*": \\*"|{GUTTER})(?:export |- )?[*"']*(?:[A-Z][\w-]* (?:\w+ )?)?""")
_OPENING = regex(r"""(?:[bruNE@]|\$(?='))?(\\*)(["'`“‘「『«„])(\1\2\1\2)?""")
_CLOSERS = dict(zip("“‘「『«„", "”’」』»“", strict=True))
_OPENERS = dict(zip(")]}>", "([{<", strict=True))
_CLOSES_A_STRING = regex(r"""[)\],;}]|\s|\Z|\.format\(""")
# A quote inside a password has more of the password after it.
_BARE = r"""(?:[^\s\0"'`\\<，。；、）」“”]|["'`](?=[\w!@#$%^&*])|\\(?![\\"'\s])|<(?!/|br\b))"""
_BARE_START, _BARE_REST = regex(rf"{_BARE}{{1,{JUDGED_CHARS}}}"), regex(f"(?:(?=[!-~]){_BARE})*")
_UNSPACED_SCRIPT = regex(r"(?<=[!-~]{4})[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_NEXT_SETTING = regex(
    r"[&;,](?:amp;)?(?:[a-z_][a-z_.-]*|[A-Z][A-Za-z_]{2,})=|,[a-z_]{3,}:|;[A-Z][a-z]+\Z|&&\Z"
)
_REST_OF_LINE = regex(r"""(?:(?! #| //|\\*"|\\*'(?!\w))[^\n\r\f]){0,200}""")
_CALL = regex(r"[&*!@$]?([A-Za-z_][\w.:>?$-]*?)!?[(\[<{]")
_MEMBER = regex(r"[&*$@:]?(?:[A-Za-z_]\w*(?:\??\.|->|::))+[A-Za-z_]\w*[!?]?")
_VARIABLE = regex(r"(?i).*(?:pass|pw|secret|key|token|cred|auth|hash|val|arg|user|data|name).*")
_NUMBERED = regex(r"(?i)[a-z_]*(?:pass|password|pwd?|secret|key|token|value|arg)_?\d")
_CODE_FOLLOWS = regex(r"[,;)\]}]| *[{(]| +(?:[-+|&?%*=}]|if |or |as |in |is |and not )")
_MORE_SETTINGS = regex(r"[:=|]|  |\t|, | - |[(\[]")
_LEADS_ON = regex(r" +(?:and\b|[(|/#-]|\S+[:=])|[,.;](?: |$)| *$")


def quoted(text: str, start: int, lead: str = "") -> Span | None:
    """The inside of the string that opens here. One that is cut off ends with its line."""
    opening = _OPENING.match(text, start)
    if not opening:
        return None
    slashes, mark, start = len(opening[1]), opening[2], opening.end()
    if opening[3]:
        return start, closing if (closing := text.find(opening[1] + mark + opening[3], start)) >= 0 else start
    if _CLOSES_A_STRING.match(text, start) and _is_open(lead, opening[1] + mark):
        return start, start  # as in input("Password: ")
    closer = re.escape(_CLOSERS.get(mark, mark))
    ends = rf"(?<!\\)(\\*){closer}|(?<![\f\r])\r?\n"
    for end in re.compile(ends).finditer(text, start):
        if end[1] is None:
            return start, end.start()
        # Each level of JSON inside a string doubles the backslashes, and adds one before a quote.
        if len(end[1]) < slashes:
            return start, end.start()
        doubled = mark == "'" and (
            text[end.end() : end.end() + 1] == "'" or text[start : end.start()][-1:] == "'"
        )
        if len(end[1]) % (2 * slashes + 2) == slashes and not (doubled and end.start() > start):
            return start, end.end() - 1 - slashes
    return start, len(text)


def bare(text: str, start: int, lead: str = "", *, listed: bool = False) -> Span:
    """An unquoted value, less the punctuation around it. If `listed`, another `name=value` may follow it."""
    found = _BARE_START.match(text, start)
    value = found[0] if found else ""
    for ending in (_UNSPACED_SCRIPT, _NEXT_SETTING) if listed else (_UNSPACED_SCRIPT,):
        if cut := ending.search(value):
            value = value[: cut.start()]
    if len(value) == JUDGED_CHARS:
        return start, start + len(value)
    while value and _is_outside(value, lead):
        value = value[:-1]
    return start, start + len(value)


def _is_outside(value: str, lead: str) -> bool:
    """Whether the last character is punctuation, or closes something that opened before the value."""
    last = value[-1]
    if opener := _OPENERS.get(last):
        return value.count(opener) < value.count(last) and lead.count(opener) > lead.count(last)
    return last in ",;.:" or (last == "*" and (lead.count("*") % 4 > 0 or lead.endswith("*")))


def whole(text: str, span: Span) -> Span:
    """An unquoted value that was judged by its start, read to its end."""
    rest = _BARE_REST.match(text, span[1]) if span[1] - span[0] == JUDGED_CHARS else None
    return (span[0], rest.end()) if rest else span


def word(text: str, start: int, lead: str = "") -> Span:
    """A value, quoted or not."""
    return quoted(text, start, lead) or whole(text, bare(text, start, lead))


def assigned(label: Label, start: int, sign: str) -> Span | None:
    """The secret that starts here, after a sign such as `=` or `: `, unless it is code or prose."""
    text, field = label.text, label.field
    if span := quoted(text, start, label.lead):
        return span if fits(field, text[span[0] : min(span[1], span[0] + JUDGED_CHARS)]) else None
    in_environment = sign == "=" and label.name.isupper() and label.starts_line
    start, end = bare(text, start, label.lead, listed=sign in ("=", ":") and not in_environment)
    value = text[start:end]
    if not value or value[0] == HIDDEN:
        return None
    rest = found[0].rstrip() if (found := _REST_OF_LINE.match(text, end)) else ""
    if field.sure and field.values.pattern:  # a number, which may be written in groups
        return next(
            (s for s in ((start, end + len(rest)), (start, end)) if fits(field, text[slice(*s)])), None
        )
    if value[0] in "[{(<":
        return _bracketed(label, start, value, rest)
    if not fits(field, value) or (not in_environment and _is_code(label, sign, value, rest)):
        return None
    words = rest.split()
    if words and rest[0] == " " and field.sure and label.starts_line and _is_phrase(sign, value, rest):
        return start, end + len(rest)
    if sign != "=" and not looks_secret(value) and _is_prose(value, rest):
        return None
    return whole(text, (start, end))


def _is_open(lead: str, mark: str) -> bool:
    return len(re.findall(rf"(?<!\\){re.escape(mark)}", lead)) % 2 == 1


def _bracketed(label: Label, start: int, value: str, rest: str) -> Span | None:
    """A list of secrets, or one that has brackets in or around it; not a nested setting or an expression."""
    closer = {"[": "]", "{": "}", "(": ")", "<": ">"}[value[0]]
    inner, closed, after = (value + rest)[1:].partition(closer)
    if not fits(label.field, value) and value != "[":
        return None
    if closed and len(inner) + 2 >= len(value):
        items = [item.strip() for item in inner.split(",")]
        word_alone = (
            closer == "]" and not after and label.field.sure and inner.isalpha() and not is_ordinary(inner)
        )
        secret = any(looks_secret(item) and not _CALL.match(item) and ":" not in item for item in items)
        word_alone = word_alone and not _VARIABLE.fullmatch(inner)
        return (start + 1, start + 1 + len(inner)) if secret or word_alone or _is_digits(inner) else None
    secret = looks_secret(value[1:]) and not (_CALL.match(value, 1) or value.endswith(":"))
    return whole(label.text, (start, start + len(value))) if secret else None


def _is_digits(value: str) -> bool:
    return value.isdigit() and len(value) > 3


def _is_code(label: Label, sign: str, value: str, rest: str) -> bool:
    if call := _CALL.match(value):
        inside = value[call.end() :]
        closed = re.search(r"[)\]>}]([^)\]>}]*)\Z", inside)
        ends_well = (
            closed[1][:1] in ".[(?!,"
            if closed
            else bool(rest or re.search("[\"']|\\A\\Z", inside)) or is_wordy(inside)
        )
        callee = re.sub(r"[:>?$]", ".", call[1])
        named = is_wordy(callee) or _NUMBERED.fullmatch(callee) or ("." in callee and sign.strip() != sign)
        named = named or (sign.strip() != sign and label.lead != "" and "=" in sign)
        return bool(named and ends_well and not re.fullmatch(r"[A-Z][a-z]+\W\d+\W*", value))
    spaced = sign != "=" and sign.strip() != ":" and sign.strip() != "："
    if is_class(value) and sign != "=":
        return True
    if _MEMBER.fullmatch(value):
        path = re.sub(r"\W+", ".", value).strip(".")
        owner = path.partition(".")[0] in (
            "self",
            "this",
            "os",
            "process",
            "config",
            "settings",
            "var",
            "args",
        )
        return (
            owner
            or (spaced and label.lead != "")
            or (is_wordy(path) and bool(spaced or rest or _VARIABLE.fullmatch(path)))
        )
    name = value.lstrip("&*:@!$").rstrip(")]}?")
    if _NUMBERED.fullmatch(name):
        return spaced or bool(_CODE_FOLLOWS.match(rest))
    if not (is_wordy(name) and name.isidentifier()):
        return value.isdigit() and len(value) < 4
    if is_ordinary(name) and (sign != "=" or len(name) < 7):
        return True
    in_call = label.lead.count("(") > label.lead.count(")") or label.lead[-1:].isspace() or name != value
    echoes = bool(_VARIABLE.fullmatch(name)) or "_" in name or len(name) < 4
    if spaced:
        return echoes or bool(rest) or label.lead != "" or "." in label.name
    if _CODE_FOLLOWS.match(rest) or name != value:
        return (
            (echoes or name != name.lower() or label.lead.isspace())
            if sign != "="
            else in_call and rest[:1] != ";"
        )
    return name == label.name and sign == "="


def _is_phrase(sign: str, first: str, rest: str) -> bool:
    """Whether the rest of the line is more of a passphrase."""
    words = [first, *rest.split()]
    if len(words) > 8 or _MORE_SETTINGS.search(rest) or rest.endswith((".", ",", "\\")):
        return False
    if any(is_ordinary(word) and len(word) < 7 for word in words) or _VARIABLE.fullmatch(rest):
        return False
    if sign == "=":  # or a command follows
        return all(word.isalpha() for word in words[:-1]) and words[-1][0].isalnum() and len(words) > 2
    return len(words) > 2 or not all(word.isalpha() for word in words) or not is_ordinary(first)


def _is_prose(value: str, rest: str) -> bool:
    """Whether a plain word starts a description, rather than being the password."""
    if not value.isascii():
        return value.isalpha() and (bool(rest.strip(".。")) or value[0] > "\u2e80")
    return is_ordinary(value) or not (_LEADS_ON.match(rest) or _is_digits(value))

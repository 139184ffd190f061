"""Where a value that starts at some point in a text ends."""

import re
from typing import NamedTuple

from agent_forensics.capture.finders.base import GUTTER, Span
from agent_forensics.capture.finders.looks import (
    JUDGED_CHARS,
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


_LINE_START = regex(rf"""(?:.*": \\*")?{GUTTER}(?:export |- )?[*"']*(?:[A-Z][\w-]* (?:\w+ )?)?""")
_OPENING = regex(r"""(?:[bruNE@]|\$(?='))?(\\*)(["'`“‘「『«„])(\1\2\1\2)?""")
_CLOSERS = dict(zip("“‘「『«„", "”’」』»“", strict=True))
_OPENERS = dict(zip(")]}>", "([{<", strict=True))
_CLOSES_A_STRING = regex(r"""[)\],;}]|\s|\Z|\.format\(""")
# A quote inside a password has more of the password after it.
_BARE = r"""(?:[^\s\0"'`\\<，。；、（）」“”]|["'`](?=[\w!@#$%^&*])|\\(?![\\"'\s])|<(?!/|br\b))"""
_BARE_START, _BARE_REST = regex(rf"{_BARE}{{1,{JUDGED_CHARS}}}"), regex(f"(?:(?=[!-~]){_BARE})*")
_UNSPACED_SCRIPT = regex(r"(?<=[!-~]{4})[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_NEXT_SETTING = regex(
    r"[&;,](?:amp;)?(?:[a-z_][a-z_.-]*|[A-Z][A-Za-z_]{2,})=|,[a-z_]{3,}:|;[A-Z][a-z]+\Z|&&\Z"
)
# The rest of a quoted value that goes on over more lines, none of which is another setting.
_GOES_ON = regex(r"""(?:\r?\n[^\n"':=]{1,200}(?:=+(?![\w"' ]))?){1,60}+(?=["'],?[ \r]*(?:\n|\Z))""")


def quoted(text: str, start: int, lead: str = "") -> Span | None:
    """The inside of the string that opens here. One that is cut off ends with its line."""
    opening = _OPENING.match(text, start)
    if not opening:
        return None
    slashes, mark, start = len(opening[1]), opening[2], opening.end()
    if opening[3] and (closing := text.find(opening[1] + mark + opening[3], start)) >= 0:
        is_document = "\n" in text[start:closing] and re.search(r"\s[\[#]|[:=] ", text[start:closing])
        return start, start if is_document else closing
    if _CLOSES_A_STRING.match(text, start) and _is_open(lead, opening[1] + mark):
        return start, start  # as in input("Password: ")
    closer = re.escape(_CLOSERS.get(mark, mark))
    for end in re.compile(rf"(?<!\\)(\\*){closer}|(?<![\f\r])\r?\n").finditer(text, start):
        if end[1] is None:
            return start, more.end() if (more := _GOES_ON.match(text, end.start())) else end.start()
        # Each level of JSON inside a string doubles the backslashes, and adds one before a quote.
        if len(end[1]) < slashes:
            return start, end.start()
        # SQL and YAML write a quote inside a string twice.
        doubled = end.start() > start and "''" in text[end.start() - 1 : end.end() + 1] and mark == "'"
        if len(end[1]) % (2 * slashes + 2) == slashes and not doubled:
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


def _is_open(lead: str, mark: str) -> bool:
    return len(re.findall(rf"(?<!\\){re.escape(mark)}", lead)) % 2 == 1

"""Values beside a telling name in XML and HTML."""

from collections.abc import Iterator

from agent_forensics.capture.finders.base import Span
from agent_forensics.capture.finders.extent import Label
from agent_forensics.capture.finders.looks import fits, is_ordinary
from agent_forensics.model.regex import regex

_CONTENT = r"\s*(?:<!\[CDATA\[(.{1,4000}?)\]\]>|([^<>\s]+\Z|[^<>\s](?:[^<>]*[^<>\s])?(?=\s*</)))"
_ELEMENT = regex(rf"[^<>\n]{{0,200}}(?<!/)>{_CONTENT}")
_IN_TAG = regex(r"""<(?:\w+:)?\Z|<(?!label|a |button|th|h\d)\w+ [^<>]*\b(?:name|key|id|class)=\\*["']\Z""")
_NEIGHBOUR = regex(
    r"( ?:?)\s{0,80}(?:</\w+>:?\s{0,80}){1,3}"
    r"((?:<(?:td|dd|span|code|string|value|b|strong|div|p|pre)\b[^<>]{0,200}>\s{0,80}){0,3})([^<>\n\"]{0,200}[^<>\s\"\\])"
)


def beside(label: Label) -> Iterator[Span]:
    """The content of an element with such a name, or of the one after a caption."""
    text = label.text
    if "<" in label.lead and _IN_TAG.search(label.lead) and (found := _ELEMENT.match(text, label.end)):
        span = found.span(found.lastindex or 0)
        if fits(label.field, text[slice(*span)], plainly=label.lead[-1] in "<:" or "name=" in label.lead):
            yield span
    elif found := _NEIGHBOUR.match(text, label.end):
        is_value = found[2].startswith(("<string", "<value", "<dd")) or (
            ":" in found[1] and " " not in found[3]
        )
        if fits(label.field, found[3].strip(), plainly=is_value and not is_ordinary(found[3])):
            yield found.end(3) - len(found[3].strip()), found.end(3)

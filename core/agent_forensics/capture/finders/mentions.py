"""Values that follow a name with no sign between: in prose, options, directives, calls and pairs."""

import re
from collections.abc import Iterator

from agent_forensics.capture.finders.assignments import assigned
from agent_forensics.capture.finders.base import GUTTER, QUOTE, Span, line_before
from agent_forensics.capture.finders.extent import Label, quoted, word
from agent_forensics.capture.finders.looks import fits, is_ordinary, is_wordy, looks_secret
from agent_forensics.capture.finders.settings import ENDS_LINE, OF, SCHEME, on_next_lines
from agent_forensics.model.regex import regex

_VERB = regex(
    rf"(?: (?:{OF})(?: \S{{1,40}}){{1,4}}?)? (?:is(?: now| still)?|was|to|as|will be|should be"
    r"|(?:has been |was |is )?(?:set|changed|reset|updated) to|ist|lautet|est|es|é|è|är|er|jest|adalah|là"
    r"|это|[-–—])(?::? +|:(?=[\f\r\n]))| ?(?:[改设設置]{0,2}[是为為]|改成|は|[은는])[:：、]? ?|】 ?"
)
_DESCRIBED = regex(r"(?: [^\W\d]{2,20}){1,2}(?:[ \xa0]?: ?| (?:est|es|é|è) )")
_ROMANCE = regex(r"(?i)passe\Z|contrase|senha|cl[éa]|chave|парол")
_BEFORE = regex(r"""(?:^|[\s"'`])([^\s"'`]{6,})["'`]? (?:is|as) (?:my|the|your|our) (?:new )?\Z""")
_OWNED = regex(r"(?i)\b(?:my|his|her|our|new|temporary|wi-?fi|admin|root) (?:\w+ )?\Z")
_ENDS_CLAUSE = regex(r"""[!'\s]{0,9}(?:\n|\Z)|[.,"]| and """)
_NO_WORD = regex(r"(?:[a-z]+[-_.]){2,}[a-z]+|(?:[A-Z][a-z]+){2,}|\w+=+")
_PHRASE = regex(r"[a-z]{3,12}(?: [a-z]{3,12}){2,23}(?=[.,\"\f\r\n]|\Z)")
_SPACE = regex(r"[ \t\u3000]{1,40}(?:[05789] )?(?=\S)")  # a router says how it is encoded
_SETS = regex(r"(?:\b(?:ENV|ARG|(?i:setenv)|setx|set(?: -\w+)?|config(?::set)?)|#define) +[\w:/]*\Z")
_DIRECTIVE = regex(rf"{GUTTER}|.*\b(?:login|user|username|machine|enable) \S* ?(?:privilege \d+ )?")
_NO_VALUE = regex(r"[-=(\[{<|│]|[A-Za-z_-]+=[^=]")
_REST_OF_LINE = regex(r"""[^\n\r\f"\\]*""")
# After a quoted name: the next argument, or what a browser is told to type there.
_SECOND = regex(
    rf"(?:{QUOTE}?\])?{QUOTE}?(?: ?,\s{{0,40}}(?:default=)?|\)\)?\.(fill|type|send_?[kK]eys)\()(?=b?{QUOTE})"
)
_CALLED = regex(rf"(\w*)\(\s*(?:b?{QUOTE}[^\s\"']*|:)?\Z")
_SETTER = regex(r"(?i)define|(?:\w+_)?(?:set|put|add|with)\w*|fill|type|header|getenv|env")
_GETTER = regex(r"(?i)get|read|fetch|load|has|delete")
_NAMES_IT = regex(
    rf"(?i:name|key|id|type|selector|element|label|field|variable){QUOTE}?[ :=][^,=\n]{{0,40}}\Z"
)
_ITS_VALUE = regex(
    rf"(?s)(?:(?![nN]ame\W|\n *- |[}}>]).){{0,160}}?"
    rf"(?:\b|Parameter)(?i:value|default(?!=)|text){QUOTE}?( *[:=] *)"
)
_VALUE_FIRST = regex(
    rf"\b[vV]alue{QUOTE}?( ?[:=] ?)[^\n{{}}<>]*[\s,]{QUOTE}?(?i:name|key|type){QUOTE}? ?[:=] ?{QUOTE}?\Z"
)


def after(label: Label) -> Iterator[Span]:
    """The secrets that go with a label that no sign follows."""
    text, end = label.text, label.end
    following = text[end : end + 1]
    if label.name.lower() == "pass" and not text.startswith(" is ", end):
        return
    if second := _SECOND.match(text, end):
        yield from _second_argument(label, second)
    elif following == "(" and quoted(text, end + 1):
        if not _GETTER.match(label.name.rpartition(".")[2]):
            yield from _word(label, end + 1, plainly=bool(re.search(r"(?:set|with)_?[pP]ass", label.name)))
    elif verb := _VERB.match(text, end):
        yield from _said(label, verb)
    elif space := _SPACE.match(text, end):
        yield from _after_space(label, space.end())
    elif label.name[-1] > "\u2e80":  # these scripts need no space
        yield from _word(label, end, plainly=False)
    elif following in "\f\r\n" and label.field.sure and label.starts_line:
        yield from on_next_lines(label, end, plainly=False)
    if label.field.sure:
        yield from _further_away(label)
    if _NAMES_IT.search(label.lead[-56:]):
        yield from _paired(label)


def _word(label: Label, start: int, *, plainly: bool) -> Iterator[Span]:
    span = word(label.text, start, label.lead)
    if fits(label.field, label.text[slice(*span)], plainly=plainly):
        yield span


def _second_argument(label: Label, second: re.Match[str]) -> Iterator[Span]:
    called = _CALLED.search(label.lead[-60:])
    plainly = bool(second[1] or (called and _SETTER.fullmatch(called[1]))) or label.name[:2] == "--"
    if scheme := SCHEME.match(label.text, second.end()):
        yield from [scheme.span(1)] if looks_secret(scheme[1]) else []
    elif plainly or called or label.lead.rstrip("b\\\"'").endswith("["):
        yield from _word(label, second.end(), plainly=plainly)


def _said(label: Label, verb: re.Match[str]) -> Iterator[Span]:
    """Prose such as "my password is X"."""
    text = label.text
    if text[verb.end() : verb.end() + 1] in "\f\r\n":
        yield from on_next_lines(label, verb.end(), plainly=True)
        return
    start = verb.end() + 2 * text.startswith("**", verb.end())
    span = word(text, start, label.lead + text[verb.end() : start])
    value = text[slice(*span)]
    stated = verb[0].rstrip().endswith(("is", ":")) and _OWNED.search(label.lead[-40:])
    if span[0] > start:
        plainly = text[span[0] - 1] != "`"
    elif stated and label.name.lower().endswith("phrase") and (phrase := _PHRASE.match(text, start)):
        span, plainly = phrase.span(), True
    else:
        one_word = stated and len(value) > 5 and _ENDS_CLAUSE.match(text, span[1])
        unusual = verb[0].endswith(" is ") and "pass" in label.name.lower() and _NO_WORD.fullmatch(value)
        plainly = bool((one_word or unusual) and not is_ordinary(value.rpartition("-")[2]))
        plainly = plainly or (value.isdigit() and len(value) > 3)
    if fits(label.field, text[slice(*span)], plainly=plainly):
        yield span


def _after_space(label: Label, start: int) -> Iterator[Span]:
    """An option, a directive such as `ENV NAME X`, or a password that prose gives with no verb."""
    text = label.text
    first, last = word(text, start, label.lead)
    value, quote = text[first:last], text[start:first][-1:]
    if not quote and _NO_VALUE.match(value):
        return
    if label.name[0] == "-" or _SETS.search(label.lead[-40:]):
        # Help and prose write a word there too: `--password PASSWORD`, "--password suffers from".
        next_word = text[last + 1 : last + 12].partition(" ")[0] if text[last : last + 1] == " " else ""
        explains = is_wordy(value) and (value.isupper() or is_ordinary(value) or is_ordinary(next_word))
        plainly = bool(quote) or not explains
        if label.lead.endswith("ENV ") and not quote and (rest := _REST_OF_LINE.match(text, last)):
            last += len(rest[0].rstrip())
    elif quote:
        plainly = quote != "`" and "pass" in label.name.lower() and value.strip() == value
    elif not (label.field.sure or len(value) >= 16):
        return
    else:
        plainly = _is_directive(label, value) and text[last : last + 1] not in (".", ",", ";")
        plainly = plainly and bool(ENDS_LINE.match(text, last))
    if fits(label.field, value, plainly=plainly):
        yield first, last


def _is_directive(label: Label, value: str) -> bool:
    """Whether this is a line such as those of .netrc and redis.conf, where a plain word is the password."""
    if is_ordinary(value) or not _DIRECTIVE.fullmatch(label.lead):
        return False
    if label.name in ("password", "secret"):
        return bool(
            re.search(
                r"\b(?:login|user|username|enable) ", label.text[max(0, label.start - 80) : label.start]
            )
        )
    return label.name in ("requirepass", "masterauth")


def _further_away(label: Label) -> Iterator[Span]:
    """Prose that puts an adjective after the name, as many languages do, or the value before it."""
    if (abroad := _DESCRIBED.match(label.text, label.end)) and _ROMANCE.search(label.name):
        yield from _word(label, abroad.end(), plainly=False)
    elif label.lead.endswith(" ") and (said := _BEFORE.search(label.lead[-80:])) and looks_secret(said[1]):
        offset = label.start - len(said.string)
        yield offset + said.start(1), offset + said.end(1)


def _paired(label: Label) -> Iterator[Span]:
    """A setting listed as a name and a value, in either order."""
    text, start = label.text, label.start
    if found := _ITS_VALUE.match(text, label.end) or _VALUE_FIRST.search(text, max(0, start - 200), start):
        lead = line_before(text, found.start(1)).removesuffix("value")
        if span := assigned(label._replace(lead=lead), found.end(1), found[1]):
            yield span

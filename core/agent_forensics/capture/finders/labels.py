"""Values that follow a telling name: settings, code, options, prose, and name-and-value pairs."""

import re
from collections.abc import Iterator
from string import ascii_letters, digits

from agent_forensics.capture.finders import markup, tables
from agent_forensics.capture.finders.base import GUTTER, HIDDEN, QUOTE, Finder, Hit, Span, line_before
from agent_forensics.capture.finders.looks import fits, is_ordinary, is_wordy, looks_secret, says_nothing
from agent_forensics.capture.finders.names import PASSWORD_WORD, SECRET, SECRET_WORD, VAGUE_WORD, field_named
from agent_forensics.capture.finders.assignments import Label, assigned, bare, quoted, whole, word
from agent_forensics.model.regex import regex

_NAME_CHARS = f"{ascii_letters}{digits}_.-"
_NAME_END = regex(r"[A-Za-z0-9_]{0,32}(?:-[A-Za-z]{1,16}){0,2}(?: (?:[Nn]umber|[Cc]onfirmation|[Hh]ash)\b)?")
_BLANKS = r"[ \t\f\xa0\u3000]{0,80}"
_TYPE = r"(?:\??: ?[&\w.\[\]<>|' ]{1,32}?(?= ?= )| (?:string|As String)(?= =)|\[\d*\])"
_SIGN = regex(
    rf"(?:{QUOTE}?\]|{QUOTE}|[*_]{{1,2}}|[】」]| ?[(（][^()\n]{{1,30}}[)）](?=[:：])| \[[\w*]{{1,30}}\](?=:)|{_TYPE}"
    rf"| (?:for|of|für|pour|para|del?|du|do|da|для|от) [^\n:=]{{1,40}}(?=: ))?"
    rf"({_BLANKS}(?:=>|:=|\?=|===?|!==?|<-|:-(?=[^\n}}]{{1,99}}\}})|->(?= )|→|\|\||\?\?|[=＝：]|:(?!:))"
    rf"(?:\*\*|__)?{_BLANKS})"
)
_WRAPPER = regex(
    r"""(?:new )?(?:SecretStr|Secret|String(?:::from)?|Some|\[\]byte|Field|Buffer\.from|aws\.String)\((?:default=)?(?=b?\\*["'])"""
    r"""|\[\s{0,80}(?=\\*["'])|\*\*(?=[^\s*]+\*\*)|(?:<(?:b|code|strong|span)\b[^<>]{0,80}>)+|(?:!!str|&\w+) """
)
_NEXT_ITEM = regex(rf"{QUOTE},\s{{0,80}}(?={QUOTE})")
_SCHEME = regex(rf"b?{QUOTE}?(?i:bearer|basic|token|bot|negotiate|ntlm|ssws|splunk|[a-z-]*key) +([\w.~+/=|:-]+)")
_COOKIES = regex(rf"""{QUOTE}?([\w.-]{{1,80}}=(?:"[^\s"]*"(?=;|\s|\Z)|[^\r\n\f"'\\])+)""")
_BLOCK = regex(r"(?:[|>][+-]?\d?|<<[-~]?['\"]?(\w+)['\"]?)[ \f\r]*\n")
_LINE = regex(rf"((?:[ ]*\d+[→\t])?[+]?[ \t\f]*)([^\n]*?)[ \f\r]{{0,9}}(?:\n|\Z)")
_LINE_ENDS = regex(r"(?:\*\*)?(?:[ \f\r]{0,80}\n){1,2}(?:[ \t]*```\w*[\f\r]*\n)?")
_LINE_START = regex(rf"{GUTTER}(?:- |value: )?")
_ALONE = regex(r"""(?:\\*["'`])?[,;.]?[ \f\r]*(?:\n|\Z|\\*["'][,}\]])""")
_STATEMENT = regex(r"\b(?:if|elif|while|for|with|class|def|case|except|lambda|in|not|and|or) \S*\Z|^\s*(?:if|elif) ")
_VERB = regex(
    rf"(?:(?: (?:for|of|on|to|für|pour|para|del?|du|do|da|для|от|van)(?: \S{{1,40}}){{1,4}}?)?"
    r" (?:is(?: now| still)?|was|to|as|will be|should be|(?:has been |was |is )?(?:set|changed|reset|updated) to"
    r"|ist|lautet|est|es|é|è|är|er|jest|adalah|là|это|[-–—])(?::? +|:(?=[\f\r\n]))"
    r"| ?(?:[改设設置]{0,2}[是为為]|改成|は|[은는])[:：、]? ?)"
)
_SETS = regex(r"(?:\b(?:ENV|ARG|(?i:setenv)|setx|set(?: -\w+)?|config(?::set)?)|#define) +[\w:/]*\Z")
_DIRECTIVE = regex(rf"{GUTTER}|.*\b(?:login|user|username|machine|enable|connect) \S* ?(?:privilege \d+ )?")
_CALLED = regex(rf"(\w*)\(\s*b?{QUOTE}[^\s\"']*\Z")
_SECOND = regex(rf"(?:{QUOTE}?\])?{QUOTE}(?:, ?(?:default=)?|\)\)?\.(fill|type|send_?[kK]eys)\()(?=b?{QUOTE})")
_SETTER = regex(r"(?i)define|(?:set|put|add|with)\w*|fill|type|header|getenv|env")
_NAMES_IT = regex(rf"(?i:name|key|id|type|selector|element|label|field|variable){QUOTE}?(?: ?[:=] ?| )[^,=\n]{{0,40}}\Z")
_ITS_VALUE = regex(
    rf"(?:(?![nN]ame\W|\n *- |[}}>])[\s\S]){{0,160}}?(?:\b|Parameter)(?i:value|default|text){QUOTE}?( *[:=] *)"
)
_VALUE_FIRST = regex(rf"\b[vV]alue{QUOTE}?( ?[:=] ?)[^\n{{}}<>]*[\s,]+{QUOTE}?(?i:name|key|type){QUOTE}? ?[:=] ?{QUOTE}?\Z")


def _find(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    done = table_end = 0
    for start, end in spans:
        if start < done or not (label := _label(text, start, end)):
            continue
        sign = _SIGN.match(text, label.end)
        found = list(_after_sign(label, sign) if sign else _without_sign(label))
        if not found:
            found = list(markup.beside(label))
        for span in found:
            yield *span, label.field.kind
            done = max(done, span[1])
        if start >= table_end and not found:
            table_end, cells = tables.below(label)
            yield from cells


def _label(text: str, start: int, end: int) -> Label | None:
    before = line_before(text, start)
    lead = before.rstrip(_NAME_CHARS)
    start -= len(before) - len(lead)
    end = found.end() if (found := _NAME_END.match(text, end)) else end
    name = text[start:end]
    field = field_named(name)
    if field and not field.sure:
        earlier = lead[-24:].rpartition(" ")[0].rpartition(" ")[2] if lead[-1:] == " " else ""
        if earlier.isalpha() and "token" in name.lower():  # "page token", "access token"
            field = field_named(f"{earlier} {name}")
    if name[:1] == "-" and name[1:2] != "-" and not lead.strip() and text[end : end + 1] != " ":
        lead, name = lead + "-", name[1:]  # a removed line of a diff
    return Label(text, end - len(name), end, name, field, lead) if field else None


def _after_sign(label: Label, found: re.Match[str]) -> Iterator[Span]:
    text, sign, start = label.text, found[1], found.end()
    name = label.name.lower()
    if sign[0] == ":" and (label.lead[-1:] == "/" or label.name == "PASS" or (sign == ":" and label.lead[-1:] == ":")):
        return  # a path, a test's result or an ARN
    if scheme := _SCHEME.match(text, start):
        if name.endswith("authorization") and not (is_ordinary(scheme[1]) or scheme[1].isupper() or says_nothing(scheme[1])):
            yield scheme.span(1)
        elif looks_secret(scheme[1]):
            yield scheme.span(1)
        if not label.field.sure or looks_secret(scheme[1]):
            return
    if name.endswith("cookie") and sign[0] == ":" and (cookies := _COOKIES.match(text, start)):
        yield cookies.span(1)
    elif block := _BLOCK.match(text, start):
        yield from _block(label, block)
    elif text[start : start + 1] in "\r\n":
        yield from _next_lines(label, start)
    elif wrapper := _WRAPPER.match(text, start):
        label = label._replace(lead=label.lead + wrapper[0][-2:])
        span = assigned(label, wrapper.end(), sign)
        while span:
            yield span
            more = _NEXT_ITEM.match(text, span[1]) if wrapper[0][0] == "[" else None
            span = more and assigned(label, more.end(), sign)
    elif sign.strip() in (":", "=", "：", "＝", ":-") or quoted(text, start) or looks_secret(text[slice(*bare(text, start))]):
        label = label._replace(lead=label.lead + text[label.end : found.start(1)])
        if span := assigned(label, start, sign):
            yield span


def _block(label: Label, opening: re.Match[str]) -> Iterator[Span]:
    """A YAML block, which is the lines that are indented further, or a here-document."""
    text, position = label.text, opening.end()
    start = end = 0
    while position < len(text) and (line := _LINE.match(text, position)):
        if (opening[1] and re.match(rf"{opening[1]}\b", line[2])) or (line[2] and not opening[1] and len(line[1]) <= len(label.lead)):
            break
        if line[2]:
            start, end = start or line.start(2), line.end(2)
        position = line.end()
    if start and text[opening.end() - 2] == "\f":  # inside a JSON string, which ends at a plain quote
        end = closing.start() if (closing := re.compile(r'(?<!\\)"').search(text, start, end)) else end
    if end > start and fits(label.field, text[start:end].partition("\n")[0].rstrip()):
        yield start, end


def _next_lines(label: Label, position: int) -> Iterator[Span]:
    """A value alone on the next line, or a list of them."""
    text = label.text
    if _STATEMENT.search(label.lead) and not label.lead[:1].isupper():
        return
    while (gap := _LINE_ENDS.match(text, position)) and (lead := _LINE_START.match(text, gap.end())):
        string = quoted(text, lead.end())
        start, end = string or whole(text, bare(text, lead.end()))
        value = text[start:end]
        if lead[0].endswith("#") and looks_secret(value):
            start -= 1
        if text[end : end + 1] == ":" or not _ALONE.match(text, end):
            return
        plain_word = label.starts_line and value.isalnum() and not is_ordinary(value) and label.name[-1] != "s"
        is_code = not string and re.match(r"[a-z_.]+[(\[=]", value)
        if value[:1] != HIDDEN:
            if is_code or not fits(label.field, value, plainly=plain_word or bool(string and " " not in value)):
                return
            yield start, end
        if "-" not in lead[0]:
            return
        position = text.find("\n", end)
        if position < 0:
            return


def _without_sign(label: Label) -> Iterator[Span]:
    text, end, field = label.text, label.end, label.field
    if label.name.lower() == "pass":
        return
    if second := _SECOND.match(text, end):
        called = _CALLED.search(label.lead)
        plainly = bool(second[1] or (called and _SETTER.fullmatch(called[1])))
        if scheme := _SCHEME.match(text, second.end()):
            yield from [scheme.span(1)] if looks_secret(scheme[1]) else []
        elif plainly or called or label.name[0] == "-" or label.lead.rstrip("b\\\"'").endswith("["):
            yield from _word(label, second.end(), plainly=plainly or label.name[:2] == "--")
    elif text[end : end + 1] == "(" and quoted(text, end + 1):
        if not re.match(r"(?i)get|read|fetch|load|has|delete", label.name.rpartition(".")[2]):
            yield from _word(label, end + 1, plainly=bool(re.search(r"(?:set|with)_?[pP]ass", label.name)))
    elif verb := _VERB.match(text, end):
        if text[verb.end() : verb.end() + 1] in "\f\r\n":
            yield from _next_lines(label, verb.end())
        else:
            yield from _said(label, verb)
    elif gap := re.compile(r"[ \t]{1,40}(?:[05789] )?(?=\S)").match(text, end):
        yield from _after_space(label, gap.end())
    elif label.name[-1] > "\u2e80":  # these scripts need no space
        yield from _word(label, end, plainly=False)
    elif label.starts_line and field.sure and text[end : end + 1] in "\f\r\n":
        yield from _next_lines(label._replace(lead="(" + label.lead), end)
    if _NAMES_IT.search(label.lead):
        yield from _paired(label)


def _word(label: Label, start: int, *, plainly: bool) -> Iterator[Span]:
    span = word(label.text, start, label.lead)
    if fits(label.field, label.text[slice(*span)], plainly=plainly):
        yield span


def _said(label: Label, verb: re.Match[str]) -> Iterator[Span]:
    """Prose such as "my password is X"."""
    text = label.text
    start = verb.end() + 2 * text.startswith("**", verb.end())
    string = quoted(text, start, label.lead)
    span = string or whole(text, bare(text, start, label.lead + text[verb.end() : start]))
    value = text[slice(*span)]
    if string:
        plainly = text[span[0] - 1] != "`" or not is_wordy(value)
    else:
        owned = re.search(r"(?i)\b(?:my|his|her|our|new|temporary|wi-?fi|admin|root) (?:\w+ )?\Z", label.lead)
        ends = re.compile(r"""[.!,"'\s]*(?:\n|\Z)|[.,"]| and """).match(text, span[1])
        states = verb[0].rstrip().endswith(("is", ":")) and value.isalpha() and len(value) > 5
        plainly = bool(owned and ends and states and not is_ordinary(value)) or (value.isdigit() and len(value) > 3)
        if not plainly and re.match(r"[a-z_.]+[(\[]", value):
            return
    if fits(label.field, value, plainly=plainly):
        yield span


def _after_space(label: Label, start: int) -> Iterator[Span]:
    """An option, a directive such as `ENV NAME X`, or a password that prose gives with no verb."""
    text, name = label.text, label.name
    string = quoted(text, start, label.lead)
    span = string or whole(text, bare(text, start, label.lead))
    value = text[slice(*span)]
    if not string and (value[:1] in "-=([{<|│" or re.match(r"[\w.]+[(\[]|[A-Za-z_-]+=[^=]", value)):
        return
    if name[0] == "-" or _SETS.search(label.lead):
        plainly = bool(string) or not (is_ordinary(value) or (value.isupper() and is_wordy(value)))
        if not string and is_wordy(value) and is_ordinary(text[span[1] + 1 : span[1] + 12].partition(" ")[0]):
            return  # a sentence about the option
        if label.lead.endswith("ENV ") and not string:  # there the value is the rest of the line
            span = start, re.compile(r"""[^\n\r\f"\\]*""").match(text, span[1]).end()  # type: ignore[union-attr]
    elif string:
        plainly = text[span[0] - 1] != "`" and "pass" in name.lower() and not is_ordinary(value)
        plainly = plainly and (text[span[1] : span[1] + 1] == text[span[0] - 1]) and value.strip() == value
    else:
        directive = name in ("password", "requirepass", "masterauth", "secret") and _DIRECTIVE.fullmatch(label.lead)
        alone = bool(_ALONE.match(text, span[1])) and text[span[1] : span[1] + 1] not in (".", ",", ";")
        plainly = bool(directive and alone and (label.lead.strip() or name != "secret") and not is_ordinary(value))
        if plainly and name == "password" and not label.lead.strip() and is_wordy(value):
            plainly = "login " in text[max(0, label.start - 80) : label.start]  # in a .netrc file
        if not (plainly or label.field.sure or len(value) >= 16):
            return
    if fits(label.field, value, plainly=plainly):
        yield span


def _paired(label: Label) -> Iterator[Span]:
    """A setting listed as a name and a value, in either order."""
    text = label.text
    found = _ITS_VALUE.match(text, label.end) or _VALUE_FIRST.search(text, max(0, label.start - 200), label.start)
    if found and (span := assigned(label._replace(lead=line_before(text, found.start(1))[:-5]), found.end(1), found[1])):
        yield span


def _in_secret(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """Every value under `data` in a Kubernetes Secret, whatever its name."""
    done = 0
    for start, end in spans:
        if start < done:
            continue
        first = max(done, text.rfind("\n---", done, start), text.rfind("apiVersion", done, start))
        after = re.compile(r"\n---|\n[- ]*apiVersion").search(text, end)
        done = after.start() if after else len(text)
        block = r"(?m)^( *)(?:data|stringData):[\f\r]*\n((?:\1 +.*(?:\n|\Z))+)"
        for data in re.compile(block).finditer(text, first, done):
            for entry in re.compile(r"(?m)^ +[\w.-]+: +(?=[^|>\s])").finditer(text, *data.span(2)):
                span = word(text, entry.end())
                if fits(SECRET, text[slice(*span)]):
                    yield *span, SECRET.kind


# Code is full of the lesser words, so RE2 passes over those that nothing like a value or a table follows.
_CLOSING = r"""(?i:s|[ _-]?(?:base|value|string|confirm\w*|hash|plain|text|b64|data|prod|dev|new|old|number|no|\d))?[\\"'`*\]]*"""
_HEADS_COLUMN = r"""[,;][\w"\\]|[ \f]*[|│┃║\t]|  +\w|</|[\f\r]*\n *[-=\w"\\]*[,;\t=-]"""
_STRING = r"""[\\"'`]"""
_HAS_DIGIT = r"""[\s\\"'`*\[]*(?:[A-Za-z]+ )?(?:[^\s"'=:,(|]*\d|[A-Za-z_-]{20})"""
_SAID = r"(?: (?:for|of) [^\n.:=]+)?(?: is| was| to)"
_AFTER_SECRET = (
    rf"{_CLOSING}(?:\s*(?:[:=]|<-|\|\||\?[?=]|!=|[^\0-\x7f])|{_HEADS_COLUMN}|[,(] ?b?{_STRING}|>|\)\.|{_SAID}"
    rf"|(?: string| \[\w*\]| \(\w+\))[ :=]|[ \t]{_HAS_DIGIT}| {_STRING}|,?\s+{_STRING}?(?i:value|type)|[ \t]+\S+[\f\r]*(?:\n|$))"
)
_AFTER_VAGUE = (
    rf"{_CLOSING}(?:(?: ?(?::?=>?|:|[：＝是は])|{_SAID}:?| |>|{_STRING},|,?\s+{_STRING}?(?i:value){_STRING}*[:=]){_HAS_DIGIT}"
    rf"|{_HEADS_COLUMN}|{_STRING}(?:\],|, ?{_STRING}))"
)
FINDERS = (
    Finder(f"({PASSWORD_WORD})|({SECRET_WORD}){_AFTER_SECRET}|({VAGUE_WORD}){_AFTER_VAGUE}", _find,
           hint=rf"{PASSWORD_WORD}|{SECRET_WORD}|{VAGUE_WORD}(?:[^a-z]|s\b|n[ou])"),
    Finder(r"kind: Secret\b", _in_secret),
)

"""Values after a name and a sign such as `=` or `:`, on its line or on the next ones."""

import re
from collections.abc import Iterator

from agent_forensics.capture.finders.assignments import assigned
from agent_forensics.capture.finders.base import GUTTER, HIDDEN, QUOTE, Hit, Span
from agent_forensics.capture.finders.extent import Label, word
from agent_forensics.capture.finders.looks import fits, is_ordinary, looks_secret, says_nothing
from agent_forensics.capture.finders.names import SECRET
from agent_forensics.model.regex import regex

OF = "for|of|on|to|für|pour|para|del?|du|do|da|для|от|van"  # as in "the password for bob"

_BLANKS = r"[ \t\f\xa0\u3000]{0,80}"
_TYPE = r"\??: ?[&\w.\[\]<>|' ]{1,32}?(?= ?= )| (?:string|As String)(?= =)|\[\d*\]"
_REMARK = rf" ?[(（][^()\n]{{1,30}}[)）]|{QUOTE}?(?: \[[\w*=]{{1,30}}\]){{1,4}}| (?:{OF}) [^\n:=,\"]{{1,40}}"
# Its group is the sign, with the blanks around it.
SIGN = regex(
    rf"(?:{QUOTE}?\]|{QUOTE}|[*_]{{1,2}}|[】」]|{_TYPE}|(?:{_REMARK})(?=[:：]))?"
    rf"({_BLANKS}(?:=>|:=|\?=|===?|!==?|<-|:-(?=[^\n}}]{{1,99}}\}})|->(?= )|\|\||\?\?|[=＝：→›»…]|:(?!:))"
    rf"(?:\*\*|__)?{_BLANKS})"
)
_PLAIN_SIGNS = (":", "=", "：", "＝", ":-")
# What may stand around a value: a call, a list, emphasis, a tag or an anchor.
_WRAPPER = regex(
    r"(?:new )?(?:Secret(?:Str)?|(?:aws\.)?String(?:::from)?|Some|\[\]byte|Field|Buffer\.from"
    r"""|(?:[\w$]+\.)?(?i:b?crypt|md5|sha\d*|\w*password\w*hash|hash\w*|make_password|password))"""
    r"""\((?:default=)?(?=b?\\*["'])|\[\s{0,80}(?=\\*["'])|\*\*(?=[^\s*]{1,200}\*\*)"""
    r"|(?:<(?:b|code|strong|span)\b[^<>]{0,80}>)+|(?:!!str|&\w+) "
)
_NEXT_ITEM = regex(rf"{QUOTE},\s{{0,80}}(?={QUOTE})")
SCHEME = regex(
    rf"b?{QUOTE}?(?i:bearer|basic|token|bot|negotiate|ntlm|ssws|splunk|[a-z-]*key) +([\w.~+/=|:@!#%^-]+)"
)
_COOKIES = regex(rf"""{QUOTE}?([\w.-]{{1,80}}=(?:"[^\s"]*"(?=;|\s|\Z)|[^\r\n\f"'\\])+)""")
_BLOCK = regex(r"(?:[|>][+-]?\d?|<<[-~]?['\"]?(\w+)['\"]?)[ \f\r]*\n")
_BLOCK_LINE = regex(r"((?: *\d+[→\t])?\+?[ \t\f]*+)([^\n]*[^\s])?[^\n]*\n?")
_PLAIN_QUOTE = regex(r'(?<!\\)"')
_LINE_ENDS = regex(r"(?:\*\*)?(?:[ \f\r]{0,80}\n){1,2}(?:[ \t]*```\w*[\f\r]*\n)?")
_LINE_START = regex(rf"{GUTTER}(?:- |value: )?")
ENDS_LINE = regex(r"""(?:\\*["'`])?[,;.]?[ \f\r]*(?:\n|\Z|\\*["'][,}\]])""")
_STATEMENT = regex(r"^[\W\d]*(?:if|elif|while|for|with|class|def|case|except|and|or) ")
_NEXT_MANIFEST = regex(r"\n---|\n[- ]*apiVersion")
_DATA = regex(r"(?m)^( *)(?:data|stringData):[\f\r]*\n((?:\1 .*(?:\n|\Z))+)")
_ENTRY = regex(r"(?m)^ +[\w.-]+: +(?=[^|>\s])")


def after(label: Label, found: re.Match[str]) -> Iterator[Span]:
    """The secrets after a label, given the match of `SIGN` that follows it."""
    text, sign, start = label.text, found[1], found.end()
    name, in_arn = label.name.lower(), sign == ":" and label.lead[-1:] == ":"
    if sign[0] == ":" and (label.lead[-1:] == "/" or label.name == "PASS" or in_arn):
        return  # a path, a test's result or a resource's name
    scheme = SCHEME.match(text, start)
    if scheme and (looks_secret(scheme[1]) or (name.endswith("authorization") and _is_given(scheme[1]))):
        yield scheme.span(1)
    elif scheme and not label.field.sure:
        return
    elif name.endswith("cookie") and sign[0] == ":" and (cookies := _COOKIES.match(text, start)):
        yield cookies.span(1)
    elif block := _BLOCK.match(text, start):
        yield from _block(label, block)
    elif text[start : start + 1] in "\r\n":
        yield from on_next_lines(label, start, plainly=label.starts_line) if "|" not in sign else ()
    elif wrapper := _WRAPPER.match(text, start):
        label = label._replace(lead=label.lead + wrapper[0][-2:])
        span = assigned(label, wrapper.end(), sign)
        while span:
            yield span
            more = _NEXT_ITEM.match(text, span[1]) if wrapper[0][0] == "[" else None
            span = more and assigned(label, more.end(), sign)
    else:
        span = assigned(label._replace(lead=label.lead + text[label.end : found.start(1)]), start, sign)
        if span and (sign.strip() in _PLAIN_SIGNS or span[0] > start or looks_secret(text[slice(*span)])):
            yield span


def on_next_lines(label: Label, position: int, *, plainly: bool) -> Iterator[Span]:
    """A value alone on the next line, or a list of them. A word counts only if the label `plainly` asks."""
    text = label.text
    if _STATEMENT.match(label.lead):
        return
    while (gap := _LINE_ENDS.match(text, position)) and (lead := _LINE_START.match(text, gap.end())):
        start, end = word(text, lead.end())
        value, is_string = text[start:end], start > lead.end()
        if lead[0].endswith("#") and looks_secret(value):
            start -= 1
        if not (ENDS_LINE.match(text, end) or (text.startswith(" (", end) and looks_secret(value))):
            return
        one_word = plainly and value.isalnum() and not is_ordinary(value) and label.name[-1] != "s"
        if value[:1] != HIDDEN:
            if not fits(
                label.field, value, plainly=one_word or (is_string and (plainly or " " not in value))
            ):
                return
            yield start, end
        if "-" not in lead[0] or (position := text.find("\n", end)) < 0:
            return


def in_kubernetes_secret(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """Every value under `data` in a Secret, whatever its name."""
    done = 0
    for start, end in spans:
        if start < done:
            continue
        first = max(done, text.rfind("\n---", done, start), text.rfind("apiVersion", done, start))
        done = following.start() if (following := _NEXT_MANIFEST.search(text, end)) else len(text)
        for data in _DATA.finditer(text, first, done):
            values = (word(text, entry.end()) for entry in _ENTRY.finditer(text, *data.span(2)))
            yield from ((*span, SECRET.kind) for span in values if fits(SECRET, text[slice(*span)]))


def _is_given(credential: str) -> bool:
    return not (is_ordinary(credential) or credential.isupper() or says_nothing(credential))


def _block(label: Label, opening: re.Match[str]) -> Iterator[Span]:
    """A YAML block, which is the lines that are indented further, or a here-document."""
    text, position, last_line = label.text, opening.end(), opening[1]
    start = end = 0
    while position < len(text) and (line := _BLOCK_LINE.match(text, position)):
        if line[2]:
            if re.match(rf"{last_line}\b", line[2]) if last_line else len(line[1]) <= len(label.lead):
                break
            if not start and not fits(label.field, line[2]):
                return
            start, end = start or line.start(2), line.end(2)
        position = line.end()
    if text[opening.end() - 2] == "\f" and (closing := _PLAIN_QUOTE.search(text, start, end)):
        end = closing.start()  # the block is inside a JSON string, which ends here
    if end > start:
        yield start, end

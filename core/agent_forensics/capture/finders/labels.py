"""Finds telling names in a text, and asks each kind of reader for the values that go with them."""

from collections.abc import Iterator
from string import ascii_letters, digits

from agent_forensics.capture.finders import markup, mentions, settings, tables
from agent_forensics.capture.finders.base import Finder, Hit, Span, line_before
from agent_forensics.capture.finders.extent import Label
from agent_forensics.capture.finders.names import PASSWORD_WORD, SECRET, SECRET_WORD, VAGUE_WORD, field_named
from agent_forensics.model.regex import regex

_NAME_CHARS = f"{ascii_letters}{digits}_.-"
_NAME_END = regex(r"[A-Za-z0-9_]{0,32}(?:-[A-Za-z]{1,16}){0,2}(?: (?:[Nn]umber|[Cc]onfirmation|[Hh]ash)\b)?")

# Code and prose are full of these words, so RE2 passes over those that nothing like a value follows.
_QUOTE = r"""[\\"'`]"""
_CLOSING = r"""(?:s|[ _-]?(?i:number|no|value|string)|(?:[_A-Z0-9-][A-Z0-9]*[a-z]*){1,3})?[\\"'`*\]]*"""
_HEADS_COLUMN = r"""[,;][\w"\\]|[ \f]*[|│┃║\t]|  +\w|</|[\f\r]*\n *[-=\w"\\]*[,;\t=-]"""
_UNLIKE_A_WORD = r"""[\s\\"'`*\[]*(?:[A-Za-z]+ )?(?:[A-Za-z!#-&*+./?@^_~-]*\d|[A-Za-z_-]{20})"""
_SAID = r"(?: (?:for|of)(?: [\w@./-]+){1,4})?(?: is| was| to)"
_PAIRED = rf",?\s+{_QUOTE}*(?i:value|type)"
_AFTER_SECRET = (
    rf"\s*(?:[:=]|<-|\|\||\?[?=]|!=|[^\0-\x7f])|{_HEADS_COLUMN}| ?[,(]\s*b?{_QUOTE}|>|\)\.|{_SAID}|{_PAIRED}"
    rf"|[,;]\s|(?: string| \[[\w*]*\]| \(\w+\))[ :=]|\s{_UNLIKE_A_WORD}| {_QUOTE}|[ \t]+\S+[\f\r]*(?:\n|$)"
)
_AFTER_VAGUE = (
    rf"(?: ?(?::?=>?|:|[：＝是は])|{_SAID}:?| |>|{_QUOTE},|{_PAIRED}{_QUOTE}*[:=]){_UNLIKE_A_WORD}"
    rf"|{_HEADS_COLUMN}|{_QUOTE}(?:\],|, ?{_QUOTE})"
)


def _find(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    done = table_end = 0
    for start, end in spans:
        if start < done or not (label := _label(text, start, end)):
            continue
        sign = settings.SIGN.match(text, label.end)
        found = [*(settings.after(label, sign) if sign else mentions.after(label))] or [*markup.beside(label)]
        for span in found:
            yield *span, label.field.kind
            done = max(done, span[1])
        if start >= table_end and not found:
            table_end, cells = tables.below(label)
            yield from cells


def _label(text: str, start: int, end: int) -> Label | None:
    """The whole name around a telling word, if it is a telling name."""
    before = line_before(text, start)
    lead = before.rstrip(_NAME_CHARS)
    end = found.end() if (found := _NAME_END.match(text, end)) else end
    name = text[start - len(before) + len(lead) : end]
    field = field_named(name)
    if field and name.lower() == "token" and (earlier := lead[-24:].split(" ")[-2:-1]):
        field = field_named(f"{earlier[0]} {name}")  # "page token" and "access token" are names too
    if field and (name == "--token" or (name.lower() == "pwd" and lead.rstrip().endswith(";"))):
        field = SECRET  # an option, or part of a connection string
    if name[:1] == "-" and name[1:2] != "-" and not lead.strip() and text[end : end + 1] != " ":
        lead, name = lead + "-", name[1:]  # a removed line of a diff
    return Label(text, end - len(name), end, name, field, lead) if field else None


FINDERS = (
    Finder(
        rf"({PASSWORD_WORD})|({SECRET_WORD}){_CLOSING}(?:{_AFTER_SECRET})"
        rf"|({VAGUE_WORD}){_CLOSING}(?:{_AFTER_VAGUE})",
        _find,
        hint=rf"{PASSWORD_WORD}|{SECRET_WORD}|{VAGUE_WORD}(?:[^a-z]|s\b|n[ou])",
    ),
    Finder(r"kind: Secret\b", settings.in_kubernetes_secret),
)

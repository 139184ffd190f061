"""Reads the one query language: words, "phrases", field:value, -negation, OR and brackets."""

import difflib
import re
import time
from dataclasses import replace
from typing import cast

from agent_forensics.errors import ForensicsError
from agent_forensics.query.fields import FIELDS, needles
from agent_forensics.query.tree import And, HasScore, HasTag, Node, Not, OneStep, Or, Query, Text

__all__ = ["FIELDS", "Query", "QueryError", "parse", "quote"]

MAX_CHARS = 4000
MAX_TERMS = 64
MAX_DEPTH = 6  # SQLite's parsers run out of stack a little beyond this

FIELD_START = re.compile(r"([A-Za-z]+)(:?[<>]=?|:|=)")
_KEYED_START = re.compile(r'(tag\.|score\.)(?:"([^"]+)"|([^\s"():=<>]+))(:?[<>]=?|:|=)', re.I)
_ONE_STEP = "step:("
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"\S*")
_STRAIGHT = re.compile(r'"((?:\\.|[^"\\])*)"', re.S)
_CURLY = re.compile(r'[“”]([^“”"]*)[“”"]')  # as pasted from a chat or a document
_KEYWORD = re.compile(r"(OR|AND|NOT)(?=[\s()]|$)")
_SPACED_NUMBER = re.compile(r"[+(]?[0-9][0-9 ().-]{7,24}[0-9](?=[\s)]|$)")


class QueryError(ForensicsError, ValueError):
    """A query that cannot be read; `start` and `end` say where the trouble is."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.start, self.end = start, end


def parse(text: str, now: float | None = None) -> Query:
    """The meaning of a query, with ages such as `since:1h` counted back from `now`."""
    if len(text) > MAX_CHARS:
        raise QueryError(f"a query can be {MAX_CHARS:,} characters long at most", MAX_CHARS, len(text))
    text = text.encode(errors="replace").decode()  # a shell passes bytes that are not UTF-8 as surrogates
    return Query(text, _Parser(text, time.time() if now is None else now).any_of(0))


def quote(value: str) -> str:
    """A value as it has to be typed to be taken literally."""
    if re.fullmatch(r"\w[\w./@-]*", value) and not _KEYWORD.match(value):
        return value
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


class _Parser:
    def __init__(self, text: str, now: float) -> None:
        self.text, self.now = text, now
        self.at = self.terms = 0

    def any_of(self, depth: int) -> Node:
        """Alternatives, up to the end or a closing bracket. OR binds loosest."""
        options = [self._all_of(depth)]
        while self._keyword() == "OR":
            start, self.at = self.at, self.at + 2
            options.append(self._all_of(depth))
            if And(()) in options[-2:]:
                raise QueryError("OR needs something to search for on both sides", start, start + 2)
        return options[0] if len(options) == 1 else Or(tuple(options))

    def _all_of(self, depth: int) -> Node:
        nodes = []
        while not self._at_end(depth):
            if self._keyword() == "AND":
                self.at += 3
            else:
                nodes.append(self._signed(depth))
        return nodes[0] if len(nodes) == 1 else And(tuple(nodes))

    def _at_end(self, depth: int) -> bool:
        return self._keyword() == "OR" or self._next() in (("", ")") if depth else ("",))

    def _keyword(self) -> str:
        self.at += len(self._take(_SPACE))
        found = _KEYWORD.match(self.text, self.at)
        return found[1] if found else ""

    def _next(self) -> str:
        return self.text[self.at : self.at + 1]

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        return found[0] if found else ""

    def _signed(self, depth: int) -> Node:
        start = self.at
        if self._keyword() == "NOT":
            self.at += 3
        elif re.match(r"-[^\s>-]", self.text[start : start + 2]):  # `--force` and `->` are text
            self.at += 1
        else:
            return self._term(depth)
        if self._at_end(depth):
            raise QueryError("say what to leave out, such as -status:success", start, self.at)
        return Not(self._term(depth))

    def _term(self, depth: int) -> Node:
        start = self.at
        self.terms += 1
        if self.terms > MAX_TERMS:
            message = f"a query can have {MAX_TERMS} terms at most; put long text in quotes"
            raise QueryError(message, start, len(self.text))
        # A phone or card number is typed with spaces, but is stored as one placeholder.
        if (number := self._take(_SPACED_NUMBER)) and any(n[0] + n[-1] == "[]" for n in needles(number)):
            self.at += len(number)
            return Text(needles(number))
        if self._next() == "(":
            return self._group(depth + 1)
        if self.text[start : start + len(_ONE_STEP)].lower() == _ONE_STEP:
            self.at += len(_ONE_STEP) - 1
            return OneStep((self._group(depth + 1),))
        if keyed := _KEYED_START.match(self.text, start):
            self.at = keyed.end()
            term = self._field(keyed[1].lower(), keyed[4], start, depth)
            return replace(cast(HasTag | HasScore, term), key=(keyed[2] or keyed[3]).casefold())
        if field := FIELD_START.match(self.text, start):
            name, operator = field[1].lower(), field[2]
            if name in FIELDS:
                self.at = field.end()
                return self._field(name, operator, start, depth)
            self._reject_misspelling(field)
        value = self._value(depth)
        if not value:
            raise QueryError("there is nothing between these quotes", start, self.at)
        return Text(needles(value))

    def _group(self, depth: int) -> Node:
        start, self.at = self.at, self.at + 1
        if depth > MAX_DEPTH:
            raise QueryError(f"brackets can nest {MAX_DEPTH} deep at most", start, start + 1)
        node = self.any_of(depth)
        if self._next() != ")":
            raise QueryError('this bracket is not closed; to search for one, type "("', start, start + 1)
        self.at += 1
        if node == And(()):
            raise QueryError('there is nothing between these brackets; as text, type "()"', start, self.at)
        return node

    def _field(self, name: str, operator: str, start: int, depth: int) -> Node:
        field, value = FIELDS[name], self._value(depth)
        try:
            if not value:
                raise ValueError("a value")
            return field.read(operator.removeprefix(":") or ":", value, self.now)
        except ValueError as error:
            raise QueryError(
                f"{name.rstrip('.')} needs {error}, as in {field.example}", start, self.at
            ) from None

    def _reject_misspelling(self, field: re.Match[str]) -> None:
        """Any other `word:` is text, such as `Error:` or `https://`."""
        has_value = self.text[field.end() : field.end() + 1].strip()
        close = difflib.get_close_matches(field[1].lower(), filter(str.isalpha, FIELDS), 1, 0.8)
        if has_value and close and field[2] != "=":
            message = (
                f"there is no field {field[1]}: did you mean {close[0]}? To search for it as text, quote it"
            )
            raise QueryError(message, field.start(), field.end(1))

    def _value(self, depth: int) -> str:
        if self._next() in ('"', "“", "”"):
            phrase = (_STRAIGHT if self._next() == '"' else _CURLY).match(self.text, self.at)
            if not phrase:
                raise QueryError("this quote is not closed", self.at, len(self.text))
            self.at = phrase.end()
            return re.sub(r'\\(["\\])', r"\1", phrase[1])
        word = self._take(_WORD)
        for _ in range(depth):  # a bracket that the word did not open ends a group
            if word.endswith(")") and word.count(")") > word.count("("):
                word = word[:-1]
        self.at += len(word)
        return word

"""Turns a tree into a closure, and refuses whatever could never work."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from agent_forensics.policy.cel.frame import Code, Frame, Record, UndecidedError
from agent_forensics.policy.cel.functions import FUNCTIONS, TYPES, pattern_of
from agent_forensics.policy.cel.macros import Macro
from agent_forensics.policy.cel.series import Hole, View
from agent_forensics.policy.cel.syntax import MACROS, WORDS, Node
from agent_forensics.policy.cel.values import NUMBERS, OPERATORS, MisfitError, described, truth

Scope = Mapping[str, tuple[Node, bool]]  # each variable's macro, and whether its items are records
Source = Callable[[Node, Code | None], Code]  # compiles a call that gives records, given its argument


class Compiler:
    """`fields` are those of the subject and of every record. `definitions` give names to expressions."""

    def __init__(
        self, fields: Collection[str], sources: Mapping[str, Source], definitions: Mapping[str, Node]
    ) -> None:
        self._fields, self._sources, self._definitions = fields, sources, definitions
        self._defined: dict[str, Code | None] = {}
        self._compiled: dict[Node, Code] = {}
        self.fields_read: set[str] = set()

    def compile(self, node: Node, scope: Scope | None = None) -> Code:
        """Raises MistakeError."""
        if node not in self._compiled:  # a macro asks for some parts of its body more than once
            self._compiled[node] = self._build(node, scope or {})
        return self._compiled[node]

    def _build(self, node: Node, scope: Scope) -> Code:
        kind, value = node.kind, node.value
        if kind == "literal":
            return lambda _: value
        if kind == "name":
            return self._name(node, scope)
        if kind in MACROS:
            target = self.compile(node.parts[0], scope)
            inner = {**scope, value: (node, self._depth(node.parts[0], scope) == 1)}
            self.compile(node.parts[1], inner)
            return Macro(node, target, lambda part: self.compile(part, inner), frozenset(self._sources))
        parts = [self.compile(part, scope) for part in node.parts]
        if kind in ("field", "has"):
            depth = self._depth(node.parts[0], scope)
            if depth == 1:
                raise node.mistake(f"this is a list of steps, so pick one first, as in [0].{value}")
            if depth == 0 and value not in self._fields:
                raise node.mistake(_unknown("field of a step", value, self._fields))
            self.fields_read.add(value)
            return _field(node, parts[0]) if kind == "field" else _has(value, parts[0])
        if kind == "call":
            return self._call(node, parts)
        if kind == "index":
            self.fields_read.add(str(node.parts[1].value))
            return _index(node, *parts)
        if kind in ("&&", "||"):
            return _logic(node, parts)
        first, text = parts[0] if parts else None, node.parts[0].text if parts else ""
        if kind == "!" and first:
            return lambda frame: not truth(first(frame), text)
        if kind == "?" and first:
            return lambda frame: parts[1 if truth(first(frame), text) else 2](frame)
        if kind == "list":
            return lambda frame: [part(frame) for part in parts]
        if kind == "negative":
            return _applied(node, OPERATORS["-"], [lambda _: 0, *parts])
        return _applied(node, _object if kind == "object" else OPERATORS[kind], parts)

    def _name(self, node: Node, scope: Scope) -> Code:
        name = node.value
        if name in scope:
            macro = scope[name][0]
            return lambda frame: frame.bound[macro]
        if name in self._fields:
            self.fields_read.add(name)
            return lambda frame: frame.subject[name]
        if name in self._definitions:
            if name not in self._defined:
                self._defined[name] = None
                self._defined[name] = _once(name, self.compile(self._definitions[name]))
            if code := self._defined[name]:
                return code
            raise node.mistake(f"{name} is defined by way of itself")
        if name in TYPES:
            return lambda _: TYPES[name]
        raise node.mistake(_unknown("name", name, [*scope, *self._definitions, *self._fields, *WORDS]))

    def _call(self, node: Node, parts: list[Code]) -> Code:
        name = node.value
        if name in self._sources:
            if len(parts) > 1:
                raise node.mistake(f"{name} takes one query")
            return self._sources[name](node, parts[0] if parts else None)
        if name not in FUNCTIONS:
            raise node.mistake(_unknown("function", name, [*self._sources, "has", *MACROS, *FUNCTIONS]))
        try:
            inspect.signature(FUNCTIONS[name]).bind(None, *parts)
            if name == "matches" and type(pattern := node.parts[1].value) is str and not node.parts[1].parts:
                if "\b" in pattern:
                    raise MisfitError('has a backspace; for the edge of a word, write r"\\b"')
                pattern_of(pattern)
        except TypeError:
            raise node.mistake(f"{name} has too many or too few arguments") from None
        except MisfitError as error:
            raise node.parts[1].mistake(f"{name} {error}") from None
        return _applied(node, FUNCTIONS[name], parts)

    def _depth(self, node: Node, scope: Scope) -> int | None:
        """0 for a part that is sure to be a record, and 1 for a list of them."""
        if node.kind == "name":
            if node.value in scope:
                return 0 if scope[node.value][1] else None
            return self._depth(self._definitions[node.value], {}) if node.value in self._defined else None
        if node.kind in ("filter", "index") and self._depth(node.parts[0], scope) == 1:
            return int(node.kind == "filter")
        return 1 if node.kind == "call" and node.value in self._sources else None


def _unknown(what: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    habits = {"len": "size", "length": "size", "count": "size", "any": "exists", "None": "null"}
    close = [habits[name]] if habits.get(name) in known else difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"
    return f"there is no {what} called {name}: {hint}"


def _once(name: str, code: Code) -> Code:
    def run(frame: Frame) -> Any:
        if name not in frame.named:
            try:
                frame.named[name] = code(frame)
            except UndecidedError as error:
                frame.named[name] = Hole(str(error))
        if type(value := frame.named[name]) is Hole:
            raise UndecidedError(value.why)
        return value

    return run


def _field(node: Node, owner: Code) -> Code:
    name, text = node.value, node.parts[0].text

    def run(frame: Frame) -> Any:
        value = owner(frame)
        try:
            return value[name]
        except (KeyError, TypeError):
            raise _lacks(text, value, name) from None

    return run


def _lacks(text: str, value: Any, key: Any) -> UndecidedError:
    if isinstance(value, dict):
        return UndecidedError(f"{text} has no {str(key)[:60]}")
    return UndecidedError(f"{text} is {described(value)}, which has no {str(key)[:60]}")


def _has(name: str, owner: Code) -> Code:
    def run(frame: Frame) -> bool:
        value = owner(frame)
        try:
            return (
                value[name] is not None
                if isinstance(value, Record)
                else type(value) is dict and name in value
            )
        except KeyError:
            return False

    return run


def _index(node: Node, owner: Code, index: Code) -> Code:
    text = node.parts[0].text

    def run(frame: Frame) -> Any:
        value, key = owner(frame), index(frame)
        try:
            if isinstance(value, dict) and type(key) in (str, bool, *NUMBERS):
                return value[key]
            if type(value) in (list, View) and type(key) in NUMBERS and key % 1 == 0 and key >= 0:
                return value.item(frame, int(key)) if type(value) is View else value[int(key)]
        except IndexError:
            raise UndecidedError(f"{text} has no item {key}" if key else f"{text} is empty") from None
        except KeyError:
            pass
        raise _lacks(text, value, key if type(key) in (str, *NUMBERS) else f"item for {described(key)}")

    return run


def _logic(node: Node, parts: list[Code]) -> Code:
    """One side that settles it is enough, whatever is unknown about the others."""
    settles = node.kind == "||"
    sides = [(code, part.text) for code, part in zip(parts, node.parts, strict=True)]

    def run(frame: Frame) -> bool:
        doubt = ""
        for code, text in sides:
            try:
                if truth(code(frame), text) is settles:
                    return settles
            except UndecidedError as error:
                doubt = doubt or str(error)
        if doubt:
            raise UndecidedError(doubt)
        return not settles

    return run


def _object(_frame: Frame, *parts: Any) -> dict[Any, Any]:
    if not all(type(key) in (str, bool, *NUMBERS) for key in parts[::2]):
        raise MisfitError("has a key that is neither text nor a number")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _applied(node: Node, function: Callable[..., Any], parts: list[Code]) -> Code:
    text, pair = node.text, len(parts) == 2

    def run(frame: Frame) -> Any:
        try:
            if pair:
                return function(frame, parts[0](frame), parts[1](frame))
            return function(frame, *[part(frame) for part in parts])
        except MisfitError as error:
            raise UndecidedError(f"{text} {error}") from None
        except (ArithmeticError, ValueError, OSError):
            raise UndecidedError(f"{text} is out of range") from None

    return run

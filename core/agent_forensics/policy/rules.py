"""Compiles the rules of a configuration, and says where a mistake is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from agent_forensics.analysis.config import FILE_NAME, Config, PolicyRule
from agent_forensics.errors import ForensicsError
from agent_forensics.policy.cel.compiler import Compiler
from agent_forensics.policy.cel.frame import Code, Frame, UndecidedError
from agent_forensics.policy.cel.syntax import WORDS, MistakeError, Node, parse
from agent_forensics.policy.cel.values import described
from agent_forensics.policy.selectors import Selector, Shape, selector_of
from agent_forensics.policy.steps import FIELDS
from agent_forensics.query.language import QueryError

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "in")


class Rule(NamedTuple):
    """A rule that is ready to run."""

    written: PolicyRule
    on: Selector
    when: Code
    operands: dict[str, Code]  # what it compares, by source, to show beside a violation
    selectors: list[Selector]  # `on`, then the queries that `when` has
    looks_ahead: bool
    reads_tags: bool


class Policy:
    """All the rules of one configuration."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self.reads_tags = any(rule.reads_tags for rule in rules)
        self.concerned = lru_cache(maxsize=4096)(self._concerned)

    def _concerned(self, shape: Shape) -> list[tuple[int, bool]]:
        """The rules that may be about an operation of this shape, and whether each is sure to be."""
        answers = enumerate(rule.on.by_shape(shape) for rule in self.rules)
        return [(place, bool(answer)) for place, answer in answers if answer is not False]


def compile_rules(config: Config) -> Policy:
    """Raises ForensicsError with the file, the rule and the place."""
    return _compile(config.rules, tuple(config.let.items()), config.file)


@lru_cache(maxsize=8)
def _compile(rules: tuple[PolicyRule, ...], let: tuple[tuple[str, str], ...], file: Path | None) -> Policy:
    owners = {source: f"let.{name}" for name, source in let}
    with _placing(file, owners):
        definitions = {name: parse(source) for name, source in let}
        for name, node in definitions.items():
            if name in FIELDS or name in WORDS or not name.isidentifier():
                raise node.mistake(f"{name!r} is taken, or cannot be a name")
            _Builder(definitions).compiler.compile(node)
    compiled = []
    for rule in rules:
        with _placing(
            file, {rule.when: f"rule {rule.name!r}, when", rule.on: f"rule {rule.name!r}, on"} | owners
        ):
            compiled.append(_Builder(definitions).rule(rule))
    return Policy(compiled)


class _Builder:
    """Compiles one rule, and notes what it depends on."""

    def __init__(self, definitions: dict[str, Node]) -> None:
        sources = {"earlier": partial(self._steps, False), "later": partial(self._steps, True)}
        self.compiler = Compiler(FIELDS, sources, definitions)
        self._looks_ahead = self._reads_tags = False
        self._selectors: list[Selector] = []

    def rule(self, written: PolicyRule) -> Rule:
        on, tree = self._selector(written.on, written.on, 0), parse(written.when)
        when = self.compiler.compile(tree)
        operands = {node.text: self.compiler.compile(node) for node in _operands(tree)}
        reads_tags = self._reads_tags or "tags" in self.compiler.fields_read
        return Rule(written, on, when, operands, self._selectors, self._looks_ahead, reads_tags)

    def _selector(self, query: str, source: str, start: int) -> Selector:
        try:
            selector = selector_of(query)
        except QueryError as error:
            raise MistakeError(str(error), source, start + error.start) from None
        self._reads_tags |= bool(selector.tag_terms)
        self._selectors.append(selector)
        return selector

    def _steps(self, ahead: bool, call: Node, argument: Code | None) -> Code:
        self._looks_ahead |= ahead
        given = call.parts[0] if call.parts else None
        if given and argument and given.kind != "literal":
            self._reads_tags = True  # a computed query may name a tag
            return lambda frame: frame.host.matching(_computed(frame, given, argument(frame)), ahead, frame)
        if given and type(given.value) is not str:
            raise given.mistake(f'{call.value} needs a query in quotes, such as "tool=get_order"')
        selector = self._selector(given.value, given.source, given.start + 1) if given else selector_of("")
        return lambda frame: frame.host.matching(selector, ahead)


def _computed(frame: Frame, node: Node, query: Any) -> Selector:
    if type(query) is not str:
        raise UndecidedError(f"{node.text} is {described(query)}, not a query")
    frame.spend(20)
    try:
        return selector_of(query)
    except QueryError as error:
        raise UndecidedError(f"{node.text} is not a query: {error}") from None


def _operands(node: Node) -> Iterator[Node]:
    if node.kind in _COMPARISONS:
        yield from (part for part in node.parts if part.kind not in ("literal", "list"))
    elif node.kind in ("&&", "||", "!"):
        for part in node.parts:
            yield from _operands(part)


@contextmanager
def _placing(file: Path | None, owners: dict[str, str]) -> Iterator[None]:
    """`owners` says whose each source is."""
    try:
        yield
    except RecursionError:
        raise ForensicsError(f"{file or FILE_NAME}: the names in [let] are nested too deeply") from None
    except MistakeError as error:
        source, at, place = error.source, error.at, ""
        with suppress(OSError, ValueError):
            # TOML's parser keeps no positions. An expression with TOML's escapes in it is not found.
            text = file.read_text(encoding="utf-8-sig") if file else ""
            if found := re.search(rf"""= *['"]+\n?({re.escape(source)})['"]""", text):
                place = ":{}:{}".format(*_line_and_column(text, found.start(1) + at))
        line, column = _line_and_column(source, at)
        within = f"line {line}, column {column}" if "\n" in source.strip() else f"column {column}"
        near = " ".join(source[at : at + 30].split())
        within += f" (at `{near}`)" if near else ""
        raise ForensicsError(f"{file or FILE_NAME}{place}: {owners[source]}, {within}: {error}") from None


def _line_and_column(text: str, at: int) -> tuple[int, int]:
    return text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)

"""all, exists, exists_one, filter and map.

Over a growing series, a macro remembers its work for as long as the values that it takes from outside stay
the same, and finds `item.key == value` through a lookup. That keeps the usual rule linear in the session.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from agent_forensics.policy.cel.frame import Code, Frame, UndecidedError
from agent_forensics.policy.cel.series import LEFT_OUT, Hole, Lookup, Search, Series, View
from agent_forensics.policy.cel.syntax import MACROS, Node
from agent_forensics.policy.cel.values import described, key_of, truth

_SUBJECT = ""  # stands among a part's variables for a function that depends on the subject


class Macro:
    """`compile_body` compiles any part of the body, in which the item is `frame.bound[node]`."""

    def __init__(
        self, node: Node, target: Code, compile_body: Callable[[Node], Code], of_subject: frozenset[str]
    ) -> None:
        self._node, self._target, self._of_subject = node, target, of_subject
        self._kind, self._text = node.kind, node.parts[1].text
        body = _negated(node.parts[1]) if node.kind == "all" else node.parts[1]
        self._body = compile_body(body)
        self._outside = [compile_body(part) for part in self._from_outside(body, frozenset({node.value}))]
        self._sides: list[Code] = []  # of the comparison to look up: the item's, then the other
        self._guards: list[Code] = []  # the conditions that depend on the item alone
        terms = () if node.kind == "map" else body.parts if body.kind == "&&" else (body,)
        guards = [term for term in terms if self._variables(term) <= {node.value}]
        self._alike = len(terms) == len(guards) + 1
        for term in terms:
            for own, other in (term.parts, term.parts[::-1]) if term.kind == "==" else ():
                outer = self._variables(other)
                if self._variables(own) == {node.value} and outer and node.value not in outer:
                    self._sides = self._sides or [compile_body(own), compile_body(other)]
        if self._sides:
            self._guards = [compile_body(guard) for guard in guards]

    def __call__(self, frame: Frame) -> Any:
        items = self._target(frame)
        if self._sides and type(items) is View and items.length:
            items = self._narrowed(frame, items)
        if type(items) is View and not items.length:
            return items if self._kind in ("filter", "map") else self._kind == "all"
        return self._apply(frame, items)

    def _apply(self, frame: Frame, items: Any) -> Any:
        kind = self._kind
        node, body, text, bound = self._node, self._body, self._text, frame.bound

        def value(item: Any) -> Any:
            bound[node] = item
            return body(frame)

        def test(item: Any) -> bool:
            return truth(value(item), text)

        if type(items) is View:
            key = self, items.series, *[_memo_key(frame, part) for part in self._outside]
            if kind in ("all", "exists"):
                search = frame.memos.get(key) or frame.memos.setdefault(key, Search())
                return search.any(frame, items, test) is (kind == "exists")
            series = frame.memos.get(key) or frame.memos.setdefault(key, Series())
            made = series.follow(
                frame, items, value if kind == "map" else lambda each: each if test(each) else LEFT_OUT
            )
            return made.size(frame) == 1 if kind == "exists_one" else made
        if type(items) not in (list, dict):
            raise UndecidedError(f"{node.parts[0].text} is {described(items)}, not a list")
        frame.spend(len(items))
        if kind == "map":
            return [value(item) for item in items]
        if kind in ("all", "exists"):
            return _any(items, test) is (kind == "exists")
        kept = [item for item in items if test(item)]
        return kept if kind == "filter" else len(kept) == 1

    def _narrowed(self, frame: Frame, items: View) -> View:
        own, other = self._sides

        def item_key(item: Any) -> Hashable:
            frame.bound[self._node] = item
            if self._guards and any(_attempt(frame, guard) is False for guard in self._guards):
                return LEFT_OUT
            return key_of(frame, own(frame))

        wanted = _attempt(frame, other)
        if type(wanted) is Hole or (type(wanted) is str and "@" in wanted):  # it may equal a placeholder
            return items
        key = self, items.series, Lookup
        lookup: Lookup = frame.memos.get(key) or frame.memos.setdefault(key, Lookup())
        lookup.take(items, item_key)
        return lookup.group(frame, items, key_of(frame, wanted), alike=self._alike)

    def _variables(self, node: Node) -> set[str]:
        """The names that a part takes from around it."""
        if node.kind == "name":
            return {node.value}
        found = [self._variables(part) for part in node.parts]
        if node.kind in MACROS:
            found[1].discard(node.value)
        return set[str]().union(*found, [_SUBJECT] * (node.kind == "call" and node.value in self._of_subject))

    def _from_outside(self, node: Node, inner: frozenset[str]) -> Iterator[Node]:
        """The largest parts that vary, but not with the item."""
        variables = self._variables(node)
        if variables.isdisjoint(inner):
            yield from [node] * bool(variables)
            return
        if node.kind == "call" and node.value in self._of_subject:
            yield replace(node, parts=())  # which is different for each subject
        for at, part in enumerate(node.parts):
            yield from self._from_outside(part, inner | {node.value} if at and node.kind in MACROS else inner)


def _negated(node: Node) -> Node:
    """`all` is the absence of an item for which this holds, and `!=` then becomes a lookup."""
    if node.kind == "!=":
        return replace(node, kind="==")
    if node.kind == "||":
        return replace(node, kind="&&", parts=tuple(map(_negated, node.parts)))
    return replace(node, kind="!", value=None, parts=(node,))


def _attempt(frame: Frame, code: Code) -> Any:
    try:
        return code(frame)
    except UndecidedError as error:
        return Hole(str(error))


def _memo_key(frame: Frame, code: Code) -> Hashable:
    value = _attempt(frame, code)
    return value if type(value) in (str, View) else key_of(frame, value)


def _any(items: Any, test: Callable[[Any], bool]) -> bool:
    """As with ||, one item that passes settles it, whatever is unknown about the others."""
    doubt = ""
    for item in items:
        try:
            if test(item):
                return True
        except UndecidedError as error:
            doubt = doubt or str(error)
    if doubt:
        raise UndecidedError(doubt)
    return False

"""Reads an expression into a tree."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

MAX_CHARS = 20_000
MAX_DEPTH = 100
MACROS = ("all", "exists", "exists_one", "filter", "map")
WORDS = {"true": True, "false": False, "null": None}

_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
    |(?P<text>[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')
        |\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')
    |(?P<number>0[xX][0-9a-fA-F]{1,16}[uU]?|(?:\d{1,30}(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?[uU]?)
    |(?P<name>[^\W\d]\w*)
    |(?P<sign>&&|\|\||[<>=!]=|[-+*/%<>!?:.,()\[\]{}])""",
    re.X | re.S,
)
_ESCAPE = re.compile(
    r"\\(?:[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(.))"
)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_LEVELS = (("||",), ("&&",), ("<", "<=", ">", ">=", "==", "!=", "in"), ("+", "-"), ("*", "/", "%"))
_LEVEL_OF = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_HABITS = {
    "=": "write == to compare",
    **dict.fromkeys(("&", "and", "AND"), "write && for and"),
    **dict.fromkeys(("|", "or", "OR"), "write || for or"),
    **dict.fromkeys(("not", "NOT"), "write ! for not"),
    **dict.fromkeys("\"'", "this quote is not closed"),
    **dict.fromkeys("“”‘’", "write straight quotes"),
}


class MistakeError(Exception):
    """Something that can never work, at some position in an expression."""

    def __init__(self, message: str, source: str, at: int) -> None:
        super().__init__(message)
        self.source, self.at = source, at


class Node(msgspec.Struct, frozen=True, eq=False):
    """`kind` is an operator, a macro, or literal, name, field, index, call, has, list, object or negative.

    `value` is the literal, or the name of the variable, field or function. A method's owner is a part.
    """

    kind: str
    value: Any
    parts: tuple["Node", ...]
    source: str
    start: int
    end: int
    depth: int

    @property
    def text(self) -> str:
        """The source of this part, short enough for a sentence."""
        text = " ".join(self.source[self.start : self.end].split())
        return text if len(text) <= 80 else f"{text[:36]}…{text[-42:]}"

    def mistake(self, message: str) -> MistakeError:
        """Placed at a field's own name, and else at the start."""
        at = self.end - len(self.value) if self.kind == "field" else self.start
        return MistakeError(message, self.source, at)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def parse(source: str) -> Node:
    """Raises MistakeError."""
    if len(source) > MAX_CHARS:
        raise MistakeError(f"an expression can be {MAX_CHARS:,} characters long at most", source, MAX_CHARS)
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("", "an operator")
    return tree


def _tokens(source: str) -> Iterator[_Token]:
    at = 0
    while at < len(source):
        found = _TOKEN.match(source, at)
        if not found:
            raise MistakeError(_HABITS.get(source[at], f"{source[at]} has no meaning here"), source, at)
        if found.lastgroup != "space":
            yield _Token(str(found.lastgroup), found[0], at)
        at = found.end()
    yield _Token("end", "", len(source.rstrip()))


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._rest = _tokens(source)
        self._next = next(self._rest)
        self._end = self._depth = 0

    def expression(self) -> Node:
        self._depth += 1
        self._check_depth(self._depth * 2)
        start, node = self._next.start, self._binary(0)
        if self._skip("?"):
            then = self._binary(0)
            self.expect(":")
            node = self._node("?", None, start, node, then, self.expression())
        self._depth -= 1
        return node

    def expect(self, text: str, wanted: str = "") -> None:
        if self._next.text != text:
            raise self._unexpected(wanted or text)
        self._take()

    def _unexpected(self, wanted: str) -> MistakeError:
        found = self._next.text
        message = f"expected {wanted}, but " + (f"found {found}" if found else "the expression ends")
        return MistakeError(_HABITS.get(found, message), self._source, self._next.start)

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._rest, self._next)
        self._end = token.start + len(token.text)
        return token

    def _skip(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise MistakeError("this is nested too deeply", self._source, self._next.start)

    def _node(self, kind: str, value: Any, start: int, *parts: Node) -> Node:
        self._check_depth(depth := 1 + max((part.depth for part in parts), default=0))
        return Node(kind, value, parts, self._source, start, self._end, depth)

    def _binary(self, lowest: int) -> Node:
        start, node = self._next.start, self._unary()
        while (level := _LEVEL_OF.get(self._next.text, -1)) >= lowest:
            sign = self._take().text
            chained = sign in ("&&", "||") and node.kind == sign
            node = self._node(
                sign, None, start, *(node.parts if chained else [node]), self._binary(level + 1)
            )
        return node

    def _unary(self) -> Node:
        signs = []
        while self._next.text in ("!", "-"):
            signs.append(self._take())
        node = self._member()
        for sign in reversed(signs):
            node = self._node("!" if sign.text == "!" else "negative", None, sign.start, node)
        return node

    def _member(self) -> Node:
        start, node = self._next.start, self._primary()
        while True:
            if self._skip("["):
                key = self.expression()
                self.expect("]")
                node = self._node("index", None, start, node, key)
            elif not self._skip("."):
                return node
            elif self._next.kind != "name":
                raise self._unexpected("a name after the dot")
            elif (name := self._take()) and not self._skip("("):
                node = self._node("field", name.text, start, node)
            elif name.text in MACROS:
                node = self._macro(name, start, node)
            else:
                node = self._node("call", name.text, start, node, *self._list(")"))

    def _macro(self, name: _Token, start: int, target: Node) -> Node:
        parts = self._list(")")
        if len(parts) not in ((2, 3) if name.text == "map" else (2,)) or parts[0].kind != "name":
            message = f"{name.text} needs a name and an expression, as in .{name.text}(x, x.amount > 0)"
            raise MistakeError(message, self._source, name.start)
        if len(parts) == 3:
            target = self._node("filter", parts[0].value, start, target, parts[1])
        return self._node(name.text, parts[0].value, start, target, parts[-1])

    def _list(self, closing: str, *, pairs: bool = False) -> list[Node]:
        parts = []
        while not self._skip(closing):
            parts.append(self.expression())
            if pairs:
                self.expect(":")
                parts.append(self.expression())
            if self._next.text != closing:
                self.expect(",", f"a comma or {closing}")
        return parts

    def _primary(self) -> Node:
        kind, text, start = self._next
        if kind == "end" or (kind == "sign" and text not in "([{") or text in ("in", *_HABITS):
            raise self._unexpected("a value")
        self._take()
        if kind == "text":
            return self._node("literal", _unquoted(text), start)
        if kind == "number":
            digits = text.lower().removesuffix("u")
            number = int(digits, 16) if "x" in digits else int(digits) if digits.isdigit() else float(digits)
            return self._node("literal", number, start)
        if text in WORDS:
            return self._node("literal", WORDS[text], start)
        if text == "(":
            inner = self.expression()
            self.expect(")")
            return inner
        if text == "[":
            return self._node("list", None, start, *self._list("]"))
        if text == "{":
            return self._node("object", None, start, *self._list("}", pairs=True))
        if not self._skip("("):
            return self._node("name", text, start)
        parts = self._list(")")
        if text != "has":
            return self._node("call", text, start, *parts)
        if len(parts) != 1 or parts[0].kind != "field":
            raise MistakeError("has needs a field, as in has(input.amount)", self._source, start)
        return self._node("has", parts[0].value, start, *parts[0].parts)


def _unquoted(token: str) -> str:
    """An escape that CEL does not know is kept as typed, so that a pattern can say \\d."""
    raw = token[0] in "rR"
    quote = 3 if token[raw : raw + 3] in ('"""', "'''") else 1
    text = token[raw + quote : -quote]

    def meaning(found: re.Match[str]) -> str:
        return _ESCAPED.get(found[4], found[0]) if found[4] else chr(int(found[found.lastindex or 1], 16))

    return text if raw else _ESCAPE.sub(meaning, text).encode(errors="replace").decode()

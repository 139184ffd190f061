"""Objects as Node.js prints them, which is how its console exporters write spans."""

import json
import re
from typing import Any

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\\n]|\\.)*+`"""
_TOKEN = re.compile(
    rf"(?P<text>(?:{_STRING})(?: \+\s+(?:{_STRING}))*+)(?:\.\.\. \d+ more characters?)?"
    r"|(?P<key>[A-Za-z_$][\w$]*+)(?=: )"
    r"|(?P<left_out>\[(?:Object|Array|Getter|[A-Z]\w*+[^\]\n]{0,80})\]|\.\.\. \d+ more items?)"
    r"|(?P<word>[A-Za-z_]\w*+(?:\(\d+\))?(?P<of_class> (?=[{\[]))?|-Infinity)"
    r"|-?\d[\d.e+-]*+"
)
_ESCAPE = re.compile(r"\\(?:x([0-9A-Fa-f]{2})|u([0-9A-Fa-f]{4})|(.))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v"}
_OPENING = re.compile(rb"\{\r?\n  [A-Za-z_]\w*: ")
_COLOUR = re.compile(r"\x1b\[\d+m")


def printed(text: bytes) -> bool:
    """Whether some lines are such an object, whose keys have no quotes."""
    return _OPENING.match(text) is not None


def as_json(text: bytes) -> bytes:
    """What `console.dir` printed, as JSON. Text that it cut short stays short."""
    return _TOKEN.sub(_respelled, _COLOUR.sub("", text.decode())).encode()


def _respelled(token: re.Match[str]) -> str:
    value: Any = token["key"] or token["left_out"]
    if token["text"]:
        value = "".join(_ESCAPE.sub(_unescaped, piece[1:-1]) for piece in re.findall(_STRING, token["text"]))
    elif token["word"]:
        return "" if token["of_class"] else token[0] if token[0] in ("true", "false") else "null"
    return token[0] if value is None else json.dumps(value)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[3], escape[3])

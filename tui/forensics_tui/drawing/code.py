"""Syntax highlighting. It is imported when code first comes into view."""

import re
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype
from pygments.util import ClassNotFound

from forensics_tui.drawing.lines import Span

_FENCE = re.compile(r"^```([\w+#-]{1,20})\n(.*?)(?=^```|\Z)", re.M | re.S)
_STYLES = (
    (Comment, "faint italic"), (Keyword, "model"), (String, "good"), (Number, "warn"), (Name.Builtin, "tool"),
    (Name.Function, "accent"), (Name.Class, "accent"), (Name.Tag, "accent"), (Generic.Inserted, "good"),
    (Generic.Deleted, "bad"), (Generic.Error, "bad"), (Generic.Subheading, "tool"),
)  # fmt: skip


def highlighted_code(text: str, language: str, style: str) -> list[Span]:
    """All of a text in a language, or with none named, its fenced blocks."""
    if language:
        return _tokens(text, language, style)
    spans: list[Span] = []
    done = 0
    for fence in _FENCE.finditer(text):
        spans += [(text[done : fence.start(2)], style), *_tokens(fence[2], fence[1], style)]
        done = fence.end()
    return [*spans, (text[done:], style)]


def code_lines(lines: list[str], path: str) -> list[list[Span]]:
    """Lines of a file, in the language that its name ends with."""
    found: list[list[Span]] = [[]]
    code = "\n".join(line.rstrip("\r\n").replace("\n", " ") for line in lines)
    for token, style in _tokens(code, path.rpartition("/")[2].rpartition(".")[2][:20], ""):
        first, *others = token.split("\n")
        found[-1].append((first, style))
        found += ([(other, style)] for other in others)
    return found


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


def _tokens(code: str, language: str, style: str) -> list[Span]:
    if not (lexer := _lexer(language)):
        return [(code, style)]
    spans = [
        (text, next((name for family, name in _STYLES if is_token_subtype(token, family)), style))
        for token, text in lexer.get_tokens(code)
    ]
    # Some lexers drop what they cannot place, and evidence is shown whole or plain.
    return spans if "".join(text for text, _ in spans) == code else [(code, style)]

"""Masks what a stream's chunks, or a reply's tokens, spell out though none of them shows it alone."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any, Protocol

import msgspec

from agent_forensics.capture.redaction import Mask, Redactor, applied
from agent_forensics.model.regex import regex

# A mapping with one of these keys is a piece of something longer.
PIECE_KEYS = frozenset(
    {"delta", "logprob", "logprobs", "logProbability", "log_probability", "token_logprobs", "textDelta",
     "argsTextDelta", "inputTextDelta", "tool_call_chunks", "content_delta", "args_delta", "finishReason",
     "candidates", "done"}
)  # fmt: skip
JSON_STARTS = ('{"', '[{"', "{\n", "data:", "event:")

# These tell apart the choices, blocks or tool calls that share a stream.
_STRANDS = ("index", "output_index", "content_index", "contentBlockIndex", "toolCallId")
_NO_TEXT = regex(
    r"(?i).*(?:id|type|role|model|object|name|reason|status|signature|obfuscation|fingerprint|_at|tier)"
)
_ALTERNATIVES = ("top_logprobs", "topCandidates", "top_candidates", "top_tokens")
# Beside a token, these spell it again.
_SPELLINGS = ("bytes", "id", "token_id", "tokenId", "token_ids", *_ALTERNATIVES)
_JSON_LINE = regex(r"(?m)^(?:data: ?)?(\{.*\})\r?$")
_MARK = regex(r'"(?:delta"|log[pP]rob|candidates"|done"|(?:argsT|inputT|t)extDelta")')

Slot = tuple[Any, Any, tuple[dict[str, Any], ...]]  # a container, a key in it, and the mappings around it


class Masker(Protocol):
    """Says what to replace in a text."""

    def masks(self, text: str, /) -> list[Mask]: ...


def has_pieces(json: str) -> bool:
    """Whether some JSON may hold a stream's chunks or a reply's tokens."""
    return bool(_MARK.search(json))


def is_piece(mapping: dict[Any, Any]) -> bool:
    """Whether this looks like a chunk of a stream or a token of a reply."""
    return any(_is_mark(key, mapping) for key in PIECE_KEYS.intersection(mapping))


def _is_mark(key: str, mapping: dict[Any, Any]) -> bool:
    """Ordinary data has some of these keys too: a change in a price, a finished task, people to hire."""
    value = mapping[key]
    if key == "done":
        return "model" in mapping
    if key == "candidates":
        return type(value) is list and any(type(item) is dict and "content" in item for item in value[:1])
    if type(value) in (int, float):
        return key != "delta"
    return value is not None and not (type(value) in (list, dict) and not value)


def mask_across(plain: Any, redactor: Masker) -> bool:
    """Masks, as one text, the strings at the same place in each chunk. Says whether it changed any."""
    places: defaultdict[tuple[Any, ...], list[Slot]] = defaultdict(list)

    def find(holder: Any, path: tuple[Any, ...], around: tuple[dict[str, Any], ...]) -> None:
        if isinstance(holder, list):
            for position, item in enumerate(holder):
                if isinstance(item, str):
                    places[path].append((holder, position, around))
                find(item, path, around)
        elif isinstance(holder, dict):
            around += (holder,)
            path += tuple(holder[key] for key in _STRANDS if isinstance(holder.get(key), int | str))
            if isinstance(holder.get("delta"), str):
                path += (str(holder.get("type")), str(holder.get("id")))
            for key, item in holder.items():
                if isinstance(item, str) and not _NO_TEXT.fullmatch(key):
                    places[*path, key].append((holder, key, around))
                elif key not in _ALTERNATIVES:
                    find(item, (*path, key), around)

    find(plain, (), ())
    changed = False
    for path, slots in places.items():
        pieces = [holder[key] for holder, key, _ in slots]
        for (holder, key, around), piece, masked in zip(
            slots, pieces, _masked(pieces, redactor), strict=True
        ):
            if masked != piece:
                holder[key], changed = masked, True
                _forget_spellings(around, is_token=not {"token", "tokens"}.isdisjoint(path))
    return changed


def masked_in_json(text: str, redactor: Redactor) -> str:
    """The same for a reply or a stream that is still JSON text, JSON lines or server-sent events."""
    if not has_pieces(text):
        return text
    if (whole := _parsed(text)) is not None:
        spans, chunks = [(0, len(text))], [whole]
    else:
        spans = [line.span(1) for line in _JSON_LINE.finditer(text)]
        chunks = [_parsed(text[start:end]) for start, end in spans]
    if not mask_across(chunks, redactor):
        return text
    rewritten = zip(spans, chunks, strict=True)
    return applied(
        [(*span, msgspec.json.encode(c).decode()) for span, c in rewritten if c is not None], [text]
    )[0]


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def _masked(pieces: list[str], redactor: Masker) -> list[str]:
    if len(set(pieces)) == 1:  # it is repeated in each chunk, and is whole
        return pieces
    if all(later.startswith(earlier) for earlier, later in pairwise(pieces)) and len(set(pieces) - {""}) > 1:
        masks = redactor.masks(pieces[-1])  # each chunk has all the text so far
        return [applied(masks, [piece])[0] for piece in pieces]
    # Open models' tokenizers write a space or a line break as one of these.
    masks = redactor.masks("".join(pieces).replace("Ġ", " ").replace("▁", " ").replace("Ċ", "\n"))
    ends = list(accumulate(map(len, pieces)))

    def joins_two(start: int, end: int) -> bool:
        """Pieces that are each a value of their own, such as a list of addresses, are masked one by one."""
        touched = pieces[bisect_right(ends, start) : bisect_left(ends, end) + 1]
        return len(touched) > 1 and all(redactor.masks(piece) for piece in touched)

    return applied([mask for mask in masks if not joins_two(*mask[:2])], pieces)


def _forget_spellings(around: tuple[dict[str, Any], ...], *, is_token: bool) -> None:
    """Empties what would spell a masked piece again: its bytes, its number, and the likely alternatives."""
    for holder in around:
        for key in _SPELLINGS:
            if isinstance(holder.get(key), list):
                holder[key] = []
            elif is_token and holder is around[-1] and isinstance(holder.get(key), int):
                holder[key] = None

"""A word-level diff of two texts, unified or side by side, with long unchanged stretches folded."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

from agent_forensics.analysis.session.drift import word_diff
from agent_forensics.model.text import plural
from forensics_tui.drawing.lines import Line, Span, fit, wrap
from forensics_tui.drawing.page import Block, Place, row
from forensics_tui.drawing.values import folded

_LONGEST_SAME = 600  # characters kept of unchanged text within one line
_LONGEST_CHANGE = 8000
_SHOWN_BLOCKS = 200


class Hunk(NamedTuple):
    """Whole lines of each text that belong beside each other."""

    old: list[Span]
    new: list[Span]

    @property
    def changed(self) -> bool:
        return any(style for _, style in (*self.old, *self.new))


def diff_blocks(
    old: str, new: str, *, side_by_side: bool = False, place: Place | None = None, context: int = 2
) -> list[Block]:
    """The lines that changed, with `context` around them; with none, nothing else is shown at all."""

    def block(hunk: Hunk) -> Block:
        draw = _beside if side_by_side else _unified
        return Block(lambda width: draw(hunk, width), place, value=new)

    def unchanged(hunks: list[Hunk]) -> Block:
        label = f"  … {plural(len(hunks), 'unchanged line')} (Enter)"
        return row((label, "faint"), value=new, more=lambda: list(map(block, hunks)))

    runs = [(changed, list(run)) for changed, run in groupby(_hunks(old, new), lambda hunk: hunk.changed)]
    blocks: list[Block] = []
    for at, (changed, hunks) in enumerate(runs):
        head, tail = context if at else 0, context if at < len(runs) - 1 else 0
        if changed or (context and len(hunks) <= head + tail + 1):
            blocks += map(block, hunks)
        elif context:
            end = len(hunks) - tail
            blocks += [*map(block, hunks[:head]), unchanged(hunks[head:end]), *map(block, hunks[end:])]
    return folded(iter(blocks), _SHOWN_BLOCKS)


def _hunks(old: str, new: str) -> Iterator[Hunk]:
    hunk = Hunk([], [])
    # Both end in a newline, so that adding a last line does not count as changing the one before.
    for piece in word_diff(*(text and text.removesuffix("\n") + "\n" for text in (old, new))):
        for part in piece.text.splitlines(keepends=True):
            for side, absent in ((hunk.old, "added"), (hunk.new, "removed")):
                if piece.tag != absent:
                    side.append((part, "" if piece.tag == "same" else piece.tag))
            if all(not side or side[-1][0].endswith("\n") for side in hunk):
                yield hunk
                hunk = Hunk([], [])


def _side(spans: list[Span], sign: Span, width: int) -> list[Line]:
    if not spans:
        return []
    shown = [(_shortened(text, style), style or ("" if sign[1] else "muted")) for text, style in spans]
    shown[-1] = (shown[-1][0].rstrip("\r\n"), shown[-1][1])
    return wrap(shown, width, (sign,), (sign,))


def _shortened(text: str, style: str) -> str:
    half = (_LONGEST_CHANGE if style else _LONGEST_SAME) // 2
    return text if len(text) <= half * 3 else f"{text[:half]} […] {text[-half:]}"


def _unified(hunk: Hunk, width: int) -> list[Line]:
    if not hunk.changed:
        return _side(hunk.new, ("  ", ""), width)
    return _side(hunk.old, ("- ", "bad bold"), width) + _side(hunk.new, ("+ ", "good bold"), width)


def _beside(hunk: Hunk, width: int) -> list[Line]:
    half = (width - 3) // 2
    signs = (("- ", "bad bold"), ("+ ", "good bold")) if hunk.changed else (("  ", ""), ("  ", ""))
    sides = zip_longest(_side(hunk.old, signs[0], half), _side(hunk.new, signs[1], half), fillvalue=())
    return [(*fit(left, half), (" │ ", "border"), *right) for left, right in sides]

"""What a search across sessions found: sessions with their best steps, or steps alone."""

from collections.abc import Sequence
from functools import partial

from agent_forensics.model.events import to_epoch
from agent_forensics.model.text import duration
from agent_forensics.query.language import Query
from agent_forensics.query.matching import spans
from agent_forensics.query.search import Hit, Match
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Finder, Line, Span, cut, fit, joined, shortened, spread, width_of
from forensics_tui.drawing.page import Block, Cell, Column, Page, Place, table

_COLUMNS = [
    Column("Session", 24),
    Column("Step", right=True),
    Column("Age", right=True, needs=90),
    Column("Operation", 26),
    Column("Took", right=True, needs=110),
    Column("Text", None),
]
_ID_WIDTH = 24


def finder(query: Query | None) -> Finder | None:
    """What highlights a query's words."""
    return partial(spans, query) if query else None


def sessions_page(matches: Sequence[Match], empty: str) -> Page:
    """A block for each hit, best first. A session's first carries its title."""
    hits = [hit for match in matches for hit in match.hits]
    digits = max((len(f"{hit.step:,}") for hit in hits), default=0)
    widest = max((width_of(_operation(hit)) for hit in hits), default=0)

    def draw(match: Match, hit: Hit, width: int) -> list[Line]:
        name = fit(_operation(hit), min(widest, width // 5))
        line = cut([(f"  {hit.step:>{digits},} ", "faint"), *name, ("  ", ""), (hit.snippet, "")], width)
        return [_heading(match, width), line] if hit is match.hits[0] else [line]

    blocks = [Block(partial(draw, m, hit), _place(hit), item=hit) for m in matches for hit in m.hits]
    return Page(blocks, empty, rows=True)


def steps_page(hits: Sequence[Hit], empty: str) -> Page:
    """A table with a row for each hit."""
    return table(_COLUMNS, hits, _cells, _place, empty)


def _heading(match: Match, width: int) -> Line:
    name = shortened(match.session_id, min(_ID_WIDTH, width // 5)) if match.title else ""
    steps = f"{len(match.steps):,} matches" if len(match.steps) > len(match.hits) else ""
    facts = joined([(steps, "muted"), (name, "muted"), (_age(match.hits[0]), "faint")])
    return spread([(match.title or match.session_id, "bold")], facts, width)


def _place(hit: Hit) -> Place:
    return Place(hit.session_id, hit.step, "detail")


def _age(hit: Hit) -> str:
    return clock.age(to_epoch(hit.timestamp or ""))


def _operation(hit: Hit) -> list[Span]:
    sign, style = signs.STATUSES.get(hit.status, (" ", ""))
    name = "" if hit.kind in ("user", "final") else f" {hit.name}"
    return [signs.kind(hit.kind), (f" {sign}".rstrip(), style), (name, "")]


def _cells(hit: Hit) -> list[Cell]:
    return [
        (hit.session_id, ""), (f"{hit.step:,}", "faint"), (_age(hit), "faint"), _operation(hit),
        (duration(hit.duration_ms), "muted"), (hit.snippet, ""),
    ]  # fmt: skip

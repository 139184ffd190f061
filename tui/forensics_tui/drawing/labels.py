"""The table of a file's scores and tags."""

from typing import NamedTuple

from agent_forensics.query.chance import percent
from agent_forensics.query.label_terms import Pair, score_terms, tag_term
from agent_forensics.query.stats import Statistics
from forensics_tui.drawing.page import Cell, Column, Page, table

_COLUMNS = [
    Column("Score or tag", 44),
    Column("Sessions", right=True),
    Column("Result", right=True),
    Column("95% interval", None),
]


class _Row(NamedTuple):
    cells: list[Cell]
    queries: Pair  # what Enter compares


def labels_page(figures: Statistics) -> Page:
    """Each score's mean, and then the share of bad outcomes under each tag."""

    def row(name: str, sessions: int, result: str, interval: str, queries: Pair) -> _Row:
        return _Row([(name, "bold"), (f"{sessions:,}", ""), (result, ""), (interval, "faint")], queries)

    rows = [
        row(score.title(name), score.sessions, *score.texts(score.spell), score_terms(name, score))
        for name, score in figures.scores.items()
    ]
    for tag in figures.tags:
        bad, interval = tag.bad.texts(percent)
        result = f"{bad} bad" if interval else ""
        rows.append(row(f"{tag.name}={tag.value}", tag.sessions, result, interval, (tag_term(tag), None)))
    return table(_COLUMNS, rows, lambda each: each.cells)

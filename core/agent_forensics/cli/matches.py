"""Ranked sessions as text for a person. On a terminal, the best so far show while the search goes on."""

import shutil
import sys
import time

import click
from rich.cells import cell_len, set_cell_size

from agent_forensics.casefile import Casefile
from agent_forensics.cli.common import say
from agent_forensics.model.text import one_line, plural
from agent_forensics.query.language import Query, parse
from agent_forensics.query.matching import spans
from agent_forensics.query.search import Hit, Match, Ranking, rank_sessions

_FIRST_LOOK, _NEXT_LOOK = 0.3, 0.25  # seconds
_PREVIEWED = 4  # sessions
_OTHER_STEPS = 8
_NAME_WIDTH = 28


def print_matches(casefile: Casefile, text: str, limit: int | None) -> None:
    """After Ctrl+C it prints what was found until then, and says so."""
    query, preview, ranking = parse(text), _Preview(), None
    try:
        for ranking in rank_sessions(casefile, query):
            preview.update(ranking, query)
    finally:
        preview.clear()
        if ranking and (ranking.progress.complete or isinstance(sys.exception(), KeyboardInterrupt)):
            _print(ranking, query, limit)
    if not ranking:
        say("No session matches.")


def _print(ranking: Ranking, query: Query, limit: int | None) -> None:
    matches = ranking.best(limit)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    click.echo("\n".join(_lines(matches, query, width)))
    if not ranking.progress.complete:
        say(f"Stopped after {_share(ranking)} of the evidence; the rest may hold other matches.")
    elif len(matches) < len(ranking):
        say(f"The best {len(matches)} of {plural(len(ranking), 'session')}. Pass --limit 0 for all.")


class _Preview:
    """Lines on stderr that are drawn over, and gone in the end."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _FIRST_LOOK
        self._height = 0

    def update(self, ranking: Ranking, query: Query) -> None:
        began = time.monotonic()
        if began < self._due or ranking.progress.complete or not sys.stderr.isatty():
            return
        width, height = shutil.get_terminal_size()
        lines = _lines(ranking.best(_PREVIEWED), query, width)[: max(height - 3, 0)]
        status = f"Searching {_share(ranking)}: {plural(len(ranking), 'session')} so far (Ctrl+C stops)"
        lines += [""] * bool(lines) + [_cut(status, width)]
        click.echo(self._erasing() + "\n".join(lines), nl=False, err=True)
        self._height = len(lines)
        self._due = time.monotonic() + max(_NEXT_LOOK if ranking else 0.1, 10 * (time.monotonic() - began))

    def clear(self) -> None:
        click.echo(self._erasing(), nl=False, err=True)

    def _erasing(self) -> str:
        return "\r" + "\x1b[A" * (self._height - 1) + "\x1b[J" if self._height else ""


def _lines(matches: list[Match], query: Query, width: int | None) -> list[str]:
    hits = [hit for match in matches for hit in match.hits]
    digits = max((len(str(hit.step)) for hit in hits), default=0)
    name_width = max((cell_len(_name(hit)) for hit in hits), default=0)
    lines = []
    for match in matches:
        name = _cut(one_line(match.session_id, 200), width)
        title = _cut(match.title, width and width - cell_len(name) - 2)
        lines += ["", f"{click.style(name, fg='cyan')}  {_marked(title, query, bold=True)}".rstrip()]
        for hit in sorted(match.hits, key=lambda hit: hit.step):
            lead = f"  step {hit.step:>{digits}}  {set_cell_size(_name(hit), name_width)}  "
            text = _cut(hit.snippet, width and width - cell_len(lead))
            lines.append(click.style(_cut(lead, width), dim=True) + _marked(text, query))
        if others := [step for step in match.steps if all(hit.step != step for hit in match.hits)]:
            listed = ", ".join(map(str, others[:_OTHER_STEPS]))
            more = f" and {len(others) - _OTHER_STEPS:,} more" * (len(others) > _OTHER_STEPS)
            also = f"  also {'steps' if others[1:] else 'step'} {listed}{more}"
            lines.append(click.style(_cut(also, width), dim=True))
    return lines[1:]


def _name(hit: Hit) -> str:
    status = "" if hit.status in ("success", "unknown") else f" ({hit.status})"
    name = (
        hit.name
        if hit.kind == "tool"
        else hit.kind
        if hit.kind in ("user", "final")
        else f"{hit.kind} {hit.name}"
    )
    return one_line(name, _NAME_WIDTH - len(status)) + status


def _marked(text: str, query: Query, *, bold: bool | None = None) -> str:
    """The text with the query's words in colour."""
    pieces, at = list[str](), 0
    for start, end in spans(query, text):
        pieces += click.style(text[at:start], bold=bold), click.style(text[start:end], fg="yellow", bold=True)
        at = end
    return "".join(pieces) + (click.style(text[at:], bold=bold) if text[at:] else "")


def _cut(text: str, width: int | None) -> str:
    if width is None or cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1) + "…" if width > 0 else ""


def _share(ranking: Ranking) -> str:
    return f"{ranking.progress.done / max(ranking.progress.total, 1):.0%}"

"""`forensics tail`."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import say
from agent_forensics.cli.following import follows_casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import duration, one_line, to_json

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.operations import Operation
    from agent_forensics.outputs.steps import Step
    from agent_forensics.query.tree import Query

_LOOK_BACK = 20_000  # events searched for the first lines, so that following starts at once
_COLOURS = {"error": "red", "timeout": "red", "blocked": "yellow", "paused": "yellow", "cancelled": "yellow"}


@click.command(epilog="Example: forensics tail --db shop.db --query status:error")
@click.argument("session_id", metavar="[SESSION]", required=False)
@click.option("-q", "--query", default="", help="Only the steps that match this search.")
@click.option(
    "-n", "--lines", type=click.IntRange(0), default=10, show_default=True, help="Recent steps to start with."
)
@click.option("-f", "--follow/--no-follow", default=True, help="Go on until Ctrl+C, which is the default.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@follows_casefile
def command(
    casefile: "Casefile",
    waited: bool,
    session_id: str | None,
    query: str,
    lines: int,
    follow: bool,
    as_json: bool,
) -> None:
    """Print steps as they are recorded. A slow call is printed when it starts, and again when it ends."""
    import asyncio

    from agent_forensics.capture.encoder import encoder_for
    from agent_forensics.capture.redaction import Redaction
    from agent_forensics.outputs.export.selection import reader_of
    from agent_forensics.outputs.steps import follow_steps
    from agent_forensics.query.language import parse

    wanted, reader = parse(query), reader_of(casefile)
    if reader is None:
        raise ForensicsError(
            "tail follows one evidence file; for a fleet, use forensics watch or forensics-tui"
        )
    head, names = reader.head(), None
    if session_id is not None:
        names = {session_id, encoder_for(Redaction()).name(session_id)}
        if not follow:
            casefile.session(session_id)
        elif not any(map(reader.has_session, names)):
            say(f"Waiting for a session named {session_id!r}")
    shape = _json_line if as_json else _line
    if not (waited and follow):  # all that is in a file that was waited for is news
        for step in _recent(casefile, head.seq, names, wanted, head.seq if waited else lines, follow):
            click.echo(shape(*step))
    if follow:
        start = None if waited else head
        asyncio.run(_print(follow_steps(casefile, start, wanted, shape, only=names, replaced=_say_replaced)))


def _recent(
    casefile: "Casefile", through: int, names: set[str] | None, query: "Query", lines: int, follow: bool
) -> "list[Step]":
    from agent_forensics.outputs.steps import PAGE, steps_between

    if names:
        found = steps_between(casefile, filter(casefile.reader.has_session, names), 0, through, query)
        return found[max(0, len(found) - lines) :]
    steps: dict[tuple[str, int], Step] = {}  # the newest first
    start, page = through, max(4 * lines, 50)
    while len(steps) < lines and start > 0:
        if follow and through - start >= _LOOK_BACK:
            say(f"Looked only at the last {through - start:,} events; --no-follow looks at all.")
            break
        span = max(0, start - page), start
        touched = dict(casefile.reader.sessions_between(*span))
        for session, operation in reversed(steps_between(casefile, touched, *span, query)):
            steps.setdefault((session.id, operation.step), (session, operation))
        start, page = start - page, min(2 * page, PAGE)
    return list(steps.values())[:lines][::-1]


async def _print(lines: AsyncGenerator[str, None]) -> None:
    async with aclosing(lines):
        async for line in lines:
            click.echo(line)


def _say_replaced() -> None:
    say("The file was replaced; following the new one.")


def _json_line(session: "Session", operation: "Operation") -> str:
    from agent_forensics.query.logs import log_record

    return to_json(log_record(session, operation))


def _line(session: "Session", operation: "Operation") -> str:
    return "  ".join(filter(None, _fields(session, operation)))


def _fields(session: "Session", operation: "Operation") -> Iterator[str]:
    from agent_forensics.analysis.session.describe import gist, label
    from agent_forensics.outputs.report.wording import moment

    yield click.style(moment(operation.started_at)[11:19] or "--:--:--", dim=True)
    yield f"{one_line(session.id, 40)} {operation.step:>3}"
    yield one_line(operation.agent, 24).ljust(8)
    yield operation.kind.ljust(9)
    if operation.status != "success":
        yield click.style(operation.status.upper(), fg=_COLOURS.get(operation.status))
    yield f"{label(operation)} {gist(operation)}".strip()
    if operation.duration_ms is not None:
        yield click.style(duration(operation.duration_ms), dim=True)

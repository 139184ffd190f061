"""`forensics tail`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import print_json, say
from agent_forensics.cli.following import POLL_SECONDS, follows_casefile
from agent_forensics.errors import ForensicsError, MissingFileError
from agent_forensics.model.text import duration, one_line

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.operations import Operation
    from agent_forensics.query.tree import Query

_Step = tuple["Session", "Operation"]
_PAGE = 1000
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
    from agent_forensics.capture.encoder import encoder_for
    from agent_forensics.capture.redaction import Redaction
    from agent_forensics.outputs.export.selection import reader_of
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
    after = 0 if waited else head.seq
    _print(_recent(casefile, after, names, wanted, lines, follow), as_json)
    while follow or after < head.seq:
        with suppress(MissingFileError):  # it is being replaced
            latest = reader.head()
            if latest.file_id != head.file_id or latest.seq < after:
                say("The file was replaced; following the new one.")
                after = 0
            head, through = latest, min(latest.seq, after + _PAGE)
            if through > after:
                _print(_between(casefile, after, through, names, wanted), as_json)
                after = through
                continue
        time.sleep(POLL_SECONDS)


def _recent(
    casefile: "Casefile", through: int, names: set[str] | None, query: "Query", lines: int, follow: bool
) -> list[_Step]:
    if names:
        found = [step for name in names for step in _of_session(casefile, name, 0, through, query)]
        return found[max(0, len(found) - lines) :]
    steps: dict[tuple[str, int], _Step] = {}  # the newest first
    start, page = through, max(4 * lines, 50)
    while len(steps) < lines and start > 0:
        if follow and through - start >= _LOOK_BACK:
            say(f"Looked only at the last {through - start:,} events; --no-follow looks at all.")
            break
        for session, operation in reversed(_between(casefile, max(0, start - page), start, None, query)):
            steps.setdefault((session.id, operation.step), (session, operation))
        start, page = start - page, min(2 * page, _PAGE)
    return list(steps.values())[:lines][::-1]


def _between(
    casefile: "Casefile", after: int, through: int, names: set[str] | None, query: "Query"
) -> list[_Step]:
    """The operations whose latest event is in a range of the file, in the order of those events."""
    touched = [
        name for name, _ in casefile.reader.sessions_between(after, through) if not names or name in names
    ]
    return sorted(
        (step for name in touched for step in _of_session(casefile, name, after, through, query)), key=_place
    )


def _of_session(casefile: "Casefile", name: str, after: int, through: int, query: "Query") -> list[_Step]:
    from bisect import bisect_right

    from agent_forensics.query.matching import matcher

    if not casefile.reader.has_session(name):  # a ledger entry's
        return []
    session = casefile.session(name)
    first, last = (
        bisect_right(session.events, seq, key=lambda event: event.seq or 0) for seq in (after, through)
    )
    operations = ((step, session.operation_at(step)) for step in range(first + 1, last + 1))
    matches = matcher(session, query, casefile.labels_of(name))
    return [
        (session, op) for step, op in operations if step == max(op.step, op.end_step or 0) and matches(op)
    ]


def _place(step: _Step) -> int:
    return (step[1].end or step[1].start).seq or 0


def _print(steps: list[_Step], as_json: bool) -> None:
    from agent_forensics.query.logs import log_record

    for session, operation in steps:
        if as_json:
            print_json(log_record(session, operation), indent=0)
        else:
            click.echo("  ".join(filter(None, _fields(session, operation))))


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

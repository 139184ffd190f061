"""`forensics sessions`."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import Table, json_option, pass_casefile, print_json, progress, say
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.text import money, one_line

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.summary import Order, SessionSummary
    from agent_forensics.store.labels import Labels


@click.command(
    cls=QueryCommand, epilog="Example: forensics sessions outcome:bad tag.release=2.4 --sort worst"
)
@click.argument("words", nargs=-1, metavar="[QUERY]")
@click.option(
    "--sort", type=click.Choice(["newest", "oldest", "worst"]), help="[default: newest, or the best match]"
)
@click.option("-n", "--limit", type=click.IntRange(1), help="List only this many.")
@json_option
@pass_casefile
def command(
    casefile: "Casefile", words: tuple[str, ...], sort: "Order | None", limit: int | None, as_json: bool
) -> None:
    """List sessions with their verdicts and totals: all, or those that match a QUERY."""
    if (
        not (words or limit or as_json)
        and sort in (None, "newest")
        and (ready := casefile.sessions_as_ready())
    ):
        _print(ready, casefile.labels(), more_to_come=True)
        return
    with progress("Analysing") as update:
        if words:
            from agent_forensics.query.search import find_sessions

            sessions = find_sessions(casefile, " ".join(words), sort or "best", limit, update)
        elif limit and sort in (None, "newest"):
            sessions = casefile.newest(limit, update)
        else:
            casefile.refresh(update)
            sessions = casefile.sessions(sort or "newest", limit=limit or -1)
    if as_json:
        from agent_forensics.outputs.rows import session_rows

        print_json(session_rows(casefile, sessions))
    elif words and not sessions:
        say("No session matches.")
    elif not sessions:
        say("No sessions yet. Record one with Forensics(...), or run `forensics import`.")
    else:
        _print([sessions], casefile.labels([session.session_id for session in sessions] if limit else None))


def _print(
    pieces: Iterable[list["SessionSummary"]], labels: Mapping[str, "Labels"], *, more_to_come: bool = False
) -> None:
    title_width = max(shutil.get_terminal_size().columns // 4, 20) if sys.stdout.isatty() else 60
    table = None
    for sessions in filter(None, pieces):
        if table is None:
            known = list(labels) if more_to_come else [s.session_id for s in sessions]
            scored = any(labels[key].outcome for key in known)
            headings = ["SESSION", "VERDICT", *["OUTCOME"] * scored, "EVENTS", "TOOLS", "FAILED", "COST"]
            table = Table([*headings, "TITLE", "WORST FINDING"], right=range(2 + scored, 6 + scored))
        table.print(
            [
                (
                    s.session_id,
                    verdict_word(s.verdict),
                    *[labels[s.session_id].outcome] * scored,
                    s.events,
                    s.tool_calls,
                    s.failed_tool_calls,
                    money(s.cost_usd) or None,
                    one_line(s.title, title_width) or None,
                    s.headline,
                )
                for s in sessions
            ]
        )

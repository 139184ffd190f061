"""`forensics sessions`."""

import shutil
import sys
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, progress, say
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.text import money, one_line

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.summary import Order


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
        labels = casefile.labels([session.session_id for session in sessions] if limit else None)
        scored = any(labels[s.session_id].outcome for s in sessions)
        title_width = max(shutil.get_terminal_size().columns // 4, 20) if sys.stdout.isatty() else 60
        rows = [
            (
                s.session_id,
                verdict_word(s.verdict),
                *([labels[s.session_id].outcome] if scored else []),
                s.events,
                s.tool_calls,
                s.failed_tool_calls,
                money(s.cost_usd) or None,
                one_line(s.title, title_width) or None,
                s.headline,
            )
            for s in sessions
        ]
        print_table(
            (
                "SESSION",
                "VERDICT",
                *(["OUTCOME"] if scored else []),
                "EVENTS",
                "TOOLS",
                "FAILED",
                "COST",
                "TITLE",
                "WORST FINDING",
            ),
            rows,
            right=range(2 + scored, 6 + scored),
        )

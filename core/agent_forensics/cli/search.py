"""`forensics search`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, progress, say
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.model.text import one_line, plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

_SHOWN = 100


@click.command(
    cls=QueryCommand, epilog="Example: forensics search 'tool:refund -status:success' --db demo.db"
)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    help=f"Stop after this many steps; 0 for all.  [default: {_SHOWN}, or all with --json]",
)
@json_option
@pass_casefile
def command(casefile: "Casefile", words: tuple[str, ...], limit: int | None, as_json: bool) -> None:
    """Find steps in every session, newest first.

    A step has to match every word, "phrase" and field. Text is literal, ignores case, and can be part of a
    word. Put - before a term to leave its matches out, and OR between alternatives.
    """
    from agent_forensics.query.search import search

    hits, more = [], False
    with progress("Searching") as update:
        most = limit if limit is not None or as_json else _SHOWN
        for results in search(casefile, " ".join(words).strip(), most or None):
            hits += results.hits
            more = results.more
            update(results.done, results.total)
    if as_json:
        print_json(hits)
    elif hits:
        rows = [
            (one_line(h.session_id, 60), h.step, one_line(f"{h.kind} {h.name}", 32), h.status, h.snippet)
            for h in hits
        ]
        print_table(("SESSION", "STEP", "OPERATION", "STATUS", "TEXT"), rows, right=(1,))
    else:
        say("No step matches.")
    if more:
        say(f"Stopped at {plural(len(hits), 'step')}; there are more. Pass --limit 0 for all.")

"""`forensics search`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, progress, say
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.model.text import one_line, plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

_SESSIONS, _STEPS = 20, 100


@click.command(cls=QueryCommand, epilog="Example: forensics search refund timeout --db demo.db")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--steps", is_flag=True, help="List the steps that match every term, newest first.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    help=f"List this many; 0 for all.  [default: {_SESSIONS} sessions, {_STEPS} steps, or all with --json]",
)
@json_option
@pass_casefile
def command(
    casefile: "Casefile", words: tuple[str, ...], steps: bool, limit: int | None, as_json: bool
) -> None:
    """Find sessions, best first, with the steps that show why.

    A session has to match every word, "phrase" and field, though not all in one step. Text is literal,
    ignores case, and can be part of a word. Put - before a term to leave out, and OR between alternatives.

    --json lists steps, as --steps does. For sessions as JSON, use `forensics sessions QUERY --json`.
    """
    query = " ".join(words).strip()
    if as_json or steps:
        _list_steps(casefile, query, (limit if limit is not None or as_json else _STEPS) or None, as_json)
    else:
        from agent_forensics.cli.matches import print_matches

        print_matches(casefile, query, (_SESSIONS if limit is None else limit) or None)


def _list_steps(casefile: "Casefile", query: str, limit: int | None, as_json: bool) -> None:
    from agent_forensics.query.search import search

    hits, more = [], False
    with progress("Searching") as update:
        for results in search(casefile, query, limit):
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

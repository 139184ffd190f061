"""Choosing sessions by a search."""

import re
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import progress
from agent_forensics.errors import ForensicsError

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile


class QueryCommand(click.Command):
    """A verb whose arguments are a query."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A word with one dash is a term to leave out, where click would read `-finding:any` as `-n`."""
        short = {name for parameter in self.get_params(ctx) for name in parameter.opts}
        options = [before for before in short if before not in ("--json", "-h", "--help")]
        for at, word in enumerate(args):
            is_value = at and args[at - 1] in options
            if re.match(r"-(?!-|n[0-9]+$)", word) and word not in short and not is_value:
                args[at] = " " + word
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from agent_forensics.query.fields import FIELDS

        with formatter.section("Fields"):
            formatter.write_dl([(field.example, field.help) for field in FIELDS.values()])
        super().format_epilog(ctx, formatter)


def sessions_matching(casefile: "Casefile", query: str) -> list[str]:
    """The sessions in which a step matches, oldest first. That none does is an error."""
    from agent_forensics.query.search import search

    if not query.strip():  # most likely a shell variable that was not set
        raise ForensicsError("the query is empty; leave it out to take every session")
    found: dict[str, None] = {}
    with progress("Searching") as update:
        for results in search(casefile, query):
            found.update((hit.session_id, None) for hit in results.hits)
            update(results.done, results.total)
    if not found:
        raise ForensicsError(f"no session matches {query!r}")
    return list(found)[::-1]

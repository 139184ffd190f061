"""`forensics sql`."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, progress, say
from agent_forensics.cli.figures import index_operations
from agent_forensics.model.text import plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

_SHOWN = 1000


class _Sql(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from agent_forensics.query.logs import COLUMNS
        from agent_forensics.query.session_tables import TABLES

        with formatter.section("Columns"):
            formatter.write_dl(list(COLUMNS.items()))
        with formatter.section("Other tables"):
            formatter.write_dl([(name, ", ".join(columns)) for name, columns in TABLES.items()])
        super().format_epilog(ctx, formatter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A statement that opens with a comment is no option."""
        return super().parse_args(ctx, [f" {a}" if a.startswith("--") and "\n" in a else a for a in args])


@click.command(
    cls=_Sql,
    epilog='Example: forensics sql "SELECT tool_name, count(*) FROM agent_logs GROUP BY 1" --db demo.db',
)
@click.argument("statement", metavar="QUERY")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    help=f"Print at most this many rows; 0 for all.  [default: {_SHOWN}, or all with --json]",
)
@json_option
@pass_casefile
def command(casefile: "Casefile", statement: str, limit: int | None, as_json: bool) -> None:
    """Run read-only SQL over agent_logs, which has one row for each operation. A QUERY of - reads stdin.

    PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY duration_ms) and NOW() - INTERVAL '1 hour' work too.
    """
    from agent_forensics.outputs.rows import table_rows
    from agent_forensics.query.sql import MAX_STATEMENT_CHARS, run_sql

    if statement == "-":
        statement = sys.stdin.buffer.read(4 * MAX_STATEMENT_CHARS + 4).decode("utf-8-sig", "replace")
    most = (limit if limit is not None or as_json else _SHOWN) or None
    index_operations(casefile)
    with progress("Running, seconds:") as update:
        table = run_sql(casefile, statement, most, _ticker(update))
    if as_json:
        print_json(table_rows(table))
    else:
        figures = {at for row in table.rows for at, cell in enumerate(row) if isinstance(cell, int | float)}
        print_table(table.columns, [list(map(_shown, row)) for row in table.rows], right=sorted(figures))
    if table.truncated:
        say(f"Stopped at {plural(len(table.rows), 'row')}; there are more. Pass --limit 0 for all.")
    elif not (table.rows or as_json):
        say("No rows.")


def _ticker(update: Callable[[int, int], None]) -> Callable[[], bool]:
    """Never cancels, but lets Python see a Ctrl+C while the database is busy."""
    started = time.monotonic()

    def tick() -> bool:
        update(round(time.monotonic() - started), 0)
        return False

    return tick


def _shown(cell: Any) -> Any:
    return float(f"{cell:.12g}") if isinstance(cell, float) and abs(cell) < 1e9 else cell

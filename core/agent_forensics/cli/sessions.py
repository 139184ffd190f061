"""`forensics sessions`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, refresh, say
from agent_forensics.model.text import money

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.summary import Order

_JSON_FIELDS = (
    "session_id", "verdict", "events", "llm_calls", "tool_calls", "failed_tool_calls",
    "input_tokens", "output_tokens", "cost_usd", "findings", "high", "medium", "low",
    "headline", "agents", "started_at", "ended_at",
)  # fmt: skip


@click.command(epilog="Example: forensics sessions --db demo.db --sort worst --limit 5")
@click.option("--sort", type=click.Choice(["newest", "oldest", "worst"]), default="newest", show_default=True)
@click.option("-n", "--limit", type=click.IntRange(1), help="List only this many.")
@json_option
@pass_casefile
def command(casefile: "Casefile", sort: "Order", limit: int | None, as_json: bool) -> None:
    """List sessions with their verdicts and totals."""
    refresh(casefile)
    sessions = casefile.sessions(sort, limit=limit or -1)
    if as_json:
        labels = casefile.labels()
        print_json(
            [
                {name: getattr(session, name) for name in _JSON_FIELDS}
                | {name: getattr(labels[session.session_id], name) for name in ("tags", "scores", "outcome")}
                for session in sessions
            ]
        )
    elif not sessions:
        say("No sessions yet. Record one with Forensics(...), or run `forensics import`.")
    else:
        rows = [
            (
                s.session_id,
                s.verdict,
                s.events,
                s.tool_calls,
                s.failed_tool_calls,
                money(s.cost_usd) or None,
                s.headline,
            )
            for s in sessions
        ]
        print_table(
            ("SESSION", "VERDICT", "EVENTS", "TOOLS", "FAILED", "COST", "WORST FINDING"),
            rows,
            right=(2, 3, 4, 5),
        )

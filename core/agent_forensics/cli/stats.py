"""`forensics stats`."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, say
from agent_forensics.cli.figures import index_operations, minute
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.model.text import duration, money, one_line, plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.query.prompts import PromptEra
    from agent_forensics.query.stats import Statistics

_MOST_ROWS = 25
_PROMPT_FIELDS = (
    "agent", "number", "key", "first_seen", "last_seen", "sessions", "failed", "first_session", "first_step",
)  # fmt: skip


@click.command(cls=QueryCommand, epilog="Example: forensics stats outcome:bad --since 7d")
@click.argument("words", nargs=-1, metavar="[QUERY]")
@click.option("--since", metavar="WHEN", help="Only from an age such as 24h, or a date, on.")
@json_option
@pass_casefile
def command(casefile: "Casefile", words: tuple[str, ...], since: str | None, as_json: bool) -> None:
    """Summarise tools, models, cost, scores, tags and more: of all sessions, or those that match a QUERY."""
    from agent_forensics.query.fields import moment_of
    from agent_forensics.query.prompts import prompt_history
    from agent_forensics.query.stats import statistics

    try:
        start = moment_of(since, time.time()) if since else None
    except ValueError as error:
        raise click.BadParameter(f"it needs {error}", param_hint="--since") from None
    index_operations(casefile, findings=True)
    stats = statistics(casefile, start, query=" ".join(words))
    eras = [] if words else prompt_history(casefile)  # its counts are of the whole file
    prompts = [era for era in eras if start is None or era.last_seen >= start]
    if as_json:
        print_json(
            asdict(stats)
            | {
                "tools": [asdict(tool) | {"error_rate": tool.error_rate} for tool in stats.tools],
                "fallbacks": [found._asdict() for found in stats.fallbacks],
                "prompts": [{name: getattr(era, name) for name in _PROMPT_FIELDS} for era in prompts],
            }
        )
    elif stats.tools or stats.models or stats.scores or stats.tags:
        _print_statistics(stats)
        _print_labels(stats)
        _print_prompt_changes(prompts)
    else:
        limits = (" in sessions that match" if words else "") + (f" since {since}" if since else "")
        say(f"No tool or model calls{limits or ' yet'}.")


def _print_statistics(stats: "Statistics") -> None:
    from agent_forensics.query.stats import sparkline

    tools = [
        (t.tool, f"{t.calls:,}", f"{t.errors:,}", f"{t.error_rate:.1%}",
         *(duration(ms) or None for ms in (t.p50_ms, t.p95_ms, t.max_ms)))
        for t in stats.tools
    ]  # fmt: skip
    _section("Tools, slowest first", "TOOL CALLS ERRORS RATE P50 P95 MAX", tools, range(1, 7))
    models = [
        (m.model or "(unknown)",
         *(None if n is None else f"{n:,}" for n in (m.calls, m.errors, m.input_tokens, m.output_tokens)),
         money(m.cost_usd) or None, sparkline(m.tokens_over_time))
        for m in stats.models
    ]  # fmt: skip
    bars = (
        f"; a bar is {duration(stats.bucket_seconds * 1000)}, from {minute(stats.start)} UTC"
        if stats.start
        else ""
    )
    _section(f"Models{bars}", "MODEL CALLS ERRORS IN OUT COST TOKENS", models, range(1, 6))
    fallbacks = [(minute(f.at), f.session_id, f.step, f.description) for f in stats.fallbacks]
    title = f"{plural(len(stats.fallbacks), 'fallback')}, newest first"
    _section(title, "WHEN SESSION STEP WHAT", fallbacks, (2,))


def _print_labels(stats: "Statistics") -> None:
    from agent_forensics.query.chance import percent

    scores = [(s.title(name), f"{s.sessions:,}", *s.texts(s.spell)) for name, s in stats.scores.items()]
    _section("Scores, with 95% intervals", "SCORE SESSIONS VALUE INTERVAL", scores, (1, 2))
    scored = any(tag.bad.sessions for tag in stats.tags)
    tags = [
        (
            one_line(f"{t.name}={t.value}", 60),
            f"{t.sessions:,}",
            *(f"{t.bad.sessions:,}", *t.bad.texts(percent)) * scored,
        )
        for t in stats.tags
    ]
    _section("Tags", "TAG SESSIONS" + " SCORED BAD INTERVAL" * scored, tags, (1, 2, 3))


def _print_prompt_changes(prompts: "list[PromptEra]") -> None:
    newest = sorted((era for era in prompts if era.earlier), key=lambda era: -era.first_seen)[:_MOST_ROWS]
    rows = [
        (one_line(era.agent, 40), f"v{before.number} → v{era.number}", minute(era.first_seen),
         *(f"{e.failed:,} of {e.sessions:,}" for e in (before, era)), era.first_session)
        for era in newest
        if (before := era.previous)
    ]  # fmt: skip
    _section(
        "Latest prompt changes, with failed sessions", "AGENT PROMPT WHEN BEFORE AFTER FIRST", rows, (3, 4)
    )


def _section(title: str, headings: str, rows: Sequence[Sequence[Any]], right: Sequence[int]) -> None:
    if rows:
        click.secho(title, bold=True, underline=True)
        print_table(headings.split(), rows[:_MOST_ROWS], right=right)
        click.echo("and more; --json lists them\n" if len(rows) > _MOST_ROWS else "")

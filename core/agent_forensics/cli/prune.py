"""`forensics prune`."""

from collections import Counter
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.cli.common import print_json, print_table, say
from agent_forensics.cli.removing import LISTED, confirm, open_evidence, removal_options, stages
from agent_forensics.model.text import one_line, plural, size
from agent_forensics.retention.policy import Policy

if TYPE_CHECKING:
    from agent_forensics.retention.prune import Plan

_DEFAULT = Policy()


def tier_options(function: Any) -> Any:
    """Adds the ages and the share that make a `Policy`."""
    for name, default, meaning in (
        ("--llm-share", _DEFAULT.llm_share, "The share of warm sessions that keep their model content."),
        ("--warm-days", _DEFAULT.warm_days, "Past this age, only metadata is kept."),
        ("--hot-days", _DEFAULT.hot_days, "Up to this age, everything is kept."),
    ):
        function = click.option(name, type=float, default=default, show_default=True, help=meaning)(function)
    return function


@click.command(epilog="Example: forensics prune --db shop.db --archive s3://audit/shop --yes")
@tier_options
@click.option("--archive", metavar="FOLDER|s3://...", help="First copy the cold tier's metadata here.")
@removal_options
def command(
    hot_days: float, warm_days: float, llm_share: float, archive: str | None,
    yes: bool, dry_run: bool, as_json: bool, db: str, config: str | None,
) -> None:  # fmt: skip
    """Compress and thin out old content, after showing what would go.

    Sessions with an open incident, a note or a hold keep their content, as do events yet to be shipped.
    """
    from agent_forensics.retention.archive import Archive
    from agent_forensics.retention.prune import plan_prune, prune
    from agent_forensics.retention.scrub import size_on_disk

    policy = Policy(hot_days, warm_days, llm_share)
    with (
        open_evidence(db, config) as casefile,
        Archive(archive, casefile.head().file_id) if archive is not None else nullcontext() as copy,
    ):
        before = size_on_disk(casefile.path)
        with stages() as progress:
            plan = plan_prune(casefile, policy, progress, copy)
        if not as_json:
            _show(plan, policy)
        acting = not (dry_run or plan.empty)
        if acting:
            confirm("Prune the file?", yes=yes)
            with stages() as progress:
                prune(casefile, plan, progress)
        after, archived = size_on_disk(casefile.path), copy.location if copy else None
    if as_json:
        sessions = [
            {"session_id": key, "warm_events": len(loss.warm), "cold_events": len(loss.cold)}
            for key, loss in plan.losses.items()
        ]
        print_json({
            "done": acting, "sessions": sessions, "compressed_events": plan.to_compress, "kept": plan.kept,
            "unshipped_events": plan.unshipped, "archive": archived,
            "bytes_before": before, "bytes_after": after,
        })  # fmt: skip
    elif acting:
        if copy and archived:
            say(f"Archived {plural(copy.events, 'event')} to {archived}, and read them back.")
        say(f"Pruned. The file went from {size(before)} to {size(after)}.")


def _show(plan: "Plan", policy: Policy) -> None:
    lines = []
    if rows := [(key, len(loss.warm), len(loss.cold)) for key, loss in plan.losses.items()]:
        print_table(("SESSION", "WARM", "COLD"), rows[:LISTED], right=(1, 2))
        lines.append(f"and {len(rows) - LISTED:,} more; --json lists them all" if len(rows) > LISTED else "")
    for column, age, fate in (
        (1, f"Warm, over {policy.hot_days:g} days old", "model content goes from"),
        (2, f"Cold, over {policy.warm_days:g} days old", "all content goes from"),
    ):
        if counts := [int(row[column]) for row in rows if row[column]]:
            lines.append(f"{age}: {fate} {plural(sum(counts), 'event')} in {plural(len(counts), 'session')}.")
    if plan.to_compress:
        lines.append(f"Compressed, losing nothing: {plural(plan.to_compress, 'event')}.")
    for why, count in Counter(plan.kept.values()).most_common():
        lines.append(f"Kept for {why}: {plural(count, 'session')}.")
    if plan.unshipped:
        targets = one_line(", ".join(sorted(plan.behind)), 300)
        lines.append(
            f"Kept until shipped to {targets}: {plural(plan.unshipped, 'event')}. "
            "`forensics ship --to URL --remove` gives a target up."
        )
    if plan.unfinished:
        lines.append("An earlier run was stopped, and the space that it freed is still to be wiped.")
    click.echo("\n".join([*lines, "Nothing to prune."] if plan.empty else lines))

"""`forensics diff`."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.cli.common import (
    json_option,
    load_session,
    pass_casefile,
    print_json,
    progress,
    refresh,
    say,
)
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.text import one_line, plural

if TYPE_CHECKING:
    from agent_forensics.analysis.compare import Change, Comparison, Pair
    from agent_forensics.casefile import Casefile

_MARKS = {
    "same": (" ", None), "diverged": ("~", "yellow"),
    "missing_in_replay": ("-", "red"), "extra_in_replay": ("+", "green"),
}  # fmt: skip
_INDENT = " " * 16
_MOST_CHANGES = 8


@click.command(epilog="Example: forensics diff refund-48116 refund-48129 --db demo.db")
@click.argument("original", metavar="SESSION")
@click.argument("replay", metavar="[OTHER]", required=False)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if they differ.")
@json_option
@pass_casefile
def command(casefile: "Casefile", original: str, replay: str | None, exit_code: bool, as_json: bool) -> None:
    """Compare two sessions step by step. Given one, compare the closest good run with it."""
    from agent_forensics.analysis.compare import compare, replay_diff
    from agent_forensics.query.closest import closest_good_run

    first = load_session(casefile, original)
    if replay is None:
        refresh(casefile)
        good = closest_good_run(casefile, first)
        if good is None:
            raise ForensicsError(f"no session that went well is like {first.id!r}; name one to compare with")
        first, second = load_session(casefile, good), first
    else:
        second = load_session(casefile, replay)
    if as_json:
        print_json(diff := replay_diff(first, second))
        matching = diff["matching"]
    else:
        with progress("Comparing") as update:
            comparison = compare(first, second, update)
        _print(comparison)
        matching = comparison.matching
    if exit_code and not matching:
        raise SystemExit(1)


def _print(comparison: "Comparison") -> None:
    import shutil

    width = shutil.get_terminal_size((160, 24)).columns
    for mark, session, colour in (("-", comparison.original, "red"), ("+", comparison.replay, "green")):
        verdict = verdict_word(session.summary().verdict)
        click.secho(f"{mark * 3} {one_line(session.id)} ({verdict})", fg=colour, bold=True)
    if comparison.matching:
        click.echo(f"They match in all {plural(len(comparison.pairs), 'operation')}.")
    else:
        for same, group in groupby(comparison.pairs, lambda pair: pair.type == "same"):
            pairs = list(group)
            if same and len(pairs) > 3:
                click.secho(f"{_INDENT[2:]}… {len(pairs) - 1:,} more operations match", dim=True)
                pairs = pairs[-1:]
            for pair in pairs:
                _print_pair(pair, width)
    if comparison.uncompared:
        say(f"The content of {plural(comparison.uncompared, 'operation')} was not kept, so was not compared.")


def _print_pair(pair: "Pair", width: int) -> None:
    from agent_forensics.analysis.session.describe import gist, label

    operation = pair.replay or pair.original
    assert operation
    mark, colour = _MARKS[pair.type]
    steps = " ".join(f"{side.step if side else '':>5}" for side in (pair.original, pair.replay))
    what = f"{operation.kind} {label(operation)} {'' if pair.changes else gist(operation)}"
    click.secho(f"{mark} {steps} {one_line(what, max(width - 14, 20))}", fg=colour, dim=not colour)
    room = max(width - len(_INDENT), 40)
    for change in pair.changes[:_MOST_CHANGES]:
        for line in _lines(change, room):
            click.echo(_INDENT + one_line(line, room))
    if len(pair.changes) > _MOST_CHANGES:
        click.echo(f"{_INDENT}and {len(pair.changes) - _MOST_CHANGES:,} more; --json lists them all")


def _lines(change: "Change", room: int) -> list[str]:
    from agent_forensics.model.prompts import changed_lines

    if change.field == "prompt":
        lines = changed_lines(change.before or "", change.after or "")
        return [f"prompt - {line}" for line in lines["removed"]] + [
            f"prompt + {line}" for line in lines["added"]
        ]
    before, after = _spelled(change.before), _spelled(change.after)
    if len(change.field) + len(before) + len(after) + 5 <= room:
        return [f"{change.field}: {before} → {after}"]
    parting = (at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    same = next(parting, min(len(before), len(after))) - 20  # begin near where they part
    if same > 10:
        before, after = "…" + before[same:], "…" + after[same:]
    return [f"{change.field} - {before}", f"{change.field} + {after}"]


def _spelled(value: Any) -> str:
    import msgspec

    return "(none)" if value is None else msgspec.json.encode(value).decode()

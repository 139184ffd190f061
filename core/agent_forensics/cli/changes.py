"""`forensics changes`."""

import sys
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, load_session, pass_casefile, print_json, say
from agent_forensics.model.text import one_line, plural, visible

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile
    from agent_forensics.view.changes import Changes, FileChange

_COLOURS: dict[str | bool | None, str] = {
    "+": "green",
    "-": "red",
    True: "green",
    False: "red",
    None: "yellow",
}


@click.command(epilog="Example: forensics changes fix-48128 --db demo.db")
@click.argument("session_id", metavar="SESSION")
@click.option("--patch", is_flag=True, help="Print a patch for `git apply`, and say what it leaves out.")
@click.option("--stat", is_flag=True, help="List the files without their diffs.")
@json_option
@pass_casefile
def command(casefile: "Casefile", session_id: str, patch: bool, stat: bool, as_json: bool) -> None:
    """Print what a session changed: files, commands, test runs, payments and messages."""
    from agent_forensics.view.changes import changes_of

    if patch + stat + as_json > 1:
        raise click.UsageError("give only one of --patch, --stat and --json")
    session = load_session(casefile, session_id)
    if patch:
        _print_patch(session)
    elif as_json:
        print_json(changes_of(session).as_dict())
    else:
        _print_changes(changes_of(session), diffs=not stat)


def _print_patch(session: "Session") -> None:
    from agent_forensics.view.changes.patch import patch_of

    patch = patch_of(session)
    if sys.stdout.isatty():
        click.echo("\n".join(map(_coloured, patch.text.split("\n"))), nl=False)
    else:
        click.echo(patch.text.encode(), nl=False)
    for path, why in patch.left_out.items():
        say(f"Left out {path}: {why}.")
    for note in patch.notes:
        say(note)
    if not (patch.text or patch.left_out):
        say("The session left no file changed.")


def _print_changes(changes: "Changes", *, diffs: bool) -> None:
    click.secho(f"{changes.summary}.", bold=True)
    if changes.tested:
        click.secho(changes.tested, fg=_COLOURS[changes.passing])
    for caveat in changes.caveats:
        click.echo(caveat)
    for at, file in enumerate(changes.files):
        click.echo("\n" * (diffs or not at) + _heading(file))
        for hunk in file.hunks if diffs else ():
            heading = click.style(f"@@ {one_line(hunk.heading, 300)}", fg="cyan")
            click.echo("\n".join([heading, *map(_coloured, hunk.lines)]))
    _print_rows(
        "Other changes",
        [(e.step, e.kind, True, f"{e.text} → {e.outcome}".removesuffix(" → ")) for e in changes.effects],
    )
    _print_rows("Commands", [(run.step, run.outcome, run.ok, run.command) for run in changes.commands])
    _print_rows("Test runs", [(run.step, run.outcome, run.ok, run.command) for run in changes.tests])


def _heading(file: "FileChange") -> str:
    parts = (one_line(file.what, 300), file.counts, plural(len(file.steps), "step") * (len(file.steps) > 1))
    untested = click.style("  not tested since", fg="yellow") * file.untested
    return "  ".join([click.style(one_line(file.path, 300), bold=True), *filter(None, parts)]) + untested


def _coloured(line: str) -> str:
    return click.style(visible(line), fg=_COLOURS[line[0]]) if line[:1] in ("+", "-") else visible(line)


def _print_rows(title: str, rows: list[tuple[int, str, bool | None, str]]) -> None:
    if not rows:
        return
    click.secho(f"\n{title}", bold=True)
    digits, width = len(str(rows[-1][0])), max(len(word) for _, word, _, _ in rows)
    for step, word, ok, text in rows:
        first, _, more = text.partition("\n")
        outcome = click.style(word.ljust(width), fg=None if ok else _COLOURS[ok])
        click.echo(f"  step {step:>{digits}}  {outcome}  {one_line(first, 200)}{' …' * bool(more)}")

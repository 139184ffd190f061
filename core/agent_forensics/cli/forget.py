"""`forensics forget`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import print_json, print_table, say
from agent_forensics.cli.removing import LISTED, confirm, open_evidence, removal_options, stages
from agent_forensics.model.text import plural

if TYPE_CHECKING:
    from agent_forensics.retention.forget import Plan


@click.command(epilog="Example: forensics forget --db shop.db --user customer-1042")
@click.option("--session", "sessions", multiple=True, metavar="ID", help="A session to erase. Repeatable.")
@click.option("--user", "users", multiple=True, metavar="ID", help="Erase every session of this user_id.")
@click.option(
    "--key-file",
    "key_files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Another recorder's redaction key, to find the ids that it masked. Repeatable.",
)
@click.option("--only-certain", is_flag=True, help="Exit 0 though sessions stay that could belong too.")
@click.option(
    "--notes-on",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Instead, erase the notes and triage made while viewing this file. Repeatable.",
)
@removal_options
def command(
    sessions: tuple[str, ...], users: tuple[str, ...], key_files: tuple[Path, ...], only_certain: bool,
    notes_on: tuple[Path, ...], yes: bool, dry_run: bool, as_json: bool, db: str, config: str | None,
) -> None:  # fmt: skip
    """Erase the content of sessions, after showing which. Exits 1 if some of it may remain.

    Names, ids, times and figures stay, with a record of the erasure.
    """
    from agent_forensics.retention.forget import forget, plan_forget
    from agent_forensics.retention.leftovers import stray_files
    from agent_forensics.retention.scrub import store_waiting_events
    from agent_forensics.retention.shipped import confirmed
    from agent_forensics.store.event_store import EventStore

    if bool(sessions or users) == bool(notes_on):
        raise click.UsageError("name what to erase, with --session ID or --user ID, or else --notes-on FILE")
    if notes_on:
        _forget_notes(notes_on, yes=yes, dry_run=dry_run, as_json=as_json)
        return
    keys = [path.read_bytes().strip() for path in key_files]
    with open_evidence(db, config) as casefile:
        with stages() as progress:
            if not dry_run and casefile.reader.waiting():  # they may be the user's
                with EventStore(casefile.path) as store:
                    store_waiting_events(store)
            plan = plan_forget(casefile, list(sessions), list(users), progress, keys)
        _preview(plan, by_user=bool(users), as_json=as_json)
        events = sum(d.events for d in plan.doomed)
        what = f"{plural(events, 'event')} in {plural(len(plan.doomed), 'session')}"
        if not dry_run:
            confirm(f"Erase the content of {what}?", yes=yes)
            with stages() as progress:
                forget(casefile, plan, progress)
        with casefile.reader.snapshot() as connection:
            targets = list(confirmed(connection))
    strays = [str(path) for path in stray_files(casefile.path, {d.session_id for d in plan.doomed})]
    if as_json:
        left = {"doubtful": plan.doubtful, "stray_files": strays, "shipped_to": targets}
        print_json({"done": not dry_run, "sessions": plan.doomed, **left})
    elif not dry_run:
        say(f"Erased the content of {what}." if events else "No content was left in the file.")
        for target in targets:
            say(f"Copies may be at {target}: run `forensics ship` to it, unless that is following the file.")
    _say_what_stays(plan.doubtful, strays)
    if not dry_run and (strays or (plan.doubtful and not only_certain)):
        raise SystemExit(1)


def _preview(plan: "Plan", *, by_user: bool, as_json: bool) -> None:
    if not as_json:
        rows = [(d.session_id, d.events, d.notes, ", ".join(d.users) or None) for d in plan.doomed]
        print_table(("SESSION", "EVENTS", "NOTES", "USERS"), rows[:LISTED], right=(1, 2))
        if len(rows) > LISTED:
            click.echo(f"and {len(rows) - LISTED:,} more; --json lists them all")
    if by_user and (shared := sum(len(d.users) > 1 for d in plan.doomed)):
        say(f"Other users' steps are erased too, in {plural(shared, 'session')} that they shared.")
    if notes := len(plan.incident_notes):
        say(f"Also erased: {plural(notes, 'note')} on incidents, which may speak of these sessions.")


def _say_what_stays(doubtful: dict[str, str], strays: list[str]) -> None:
    for session, why in list(doubtful.items())[:LISTED]:
        say(f"Not erased: {session}, which may belong too: {why}.")
    if len(doubtful) > LISTED:
        say(f"Not erased: {len(doubtful) - LISTED:,} more such sessions; --json lists them all.")
    if doubtful:
        say("Add --key-file or --session to reach them, or --only-certain to leave them.")
    for path in strays:
        say(f"Not erased: {path}, which a moved or replaced database left behind. Delete it.")


def _forget_notes(paths: tuple[Path, ...], *, yes: bool, dry_run: bool, as_json: bool) -> None:
    from agent_forensics.store.kept_notes import KeptNotes

    kept = KeptNotes(paths)
    count = kept.count()
    what = plural(count, "mark")
    if count and not dry_run:
        confirm(f"Erase {what}?", yes=yes)
        kept.erase()
    if as_json:
        print_json({"done": not dry_run, "notes": count})
    else:
        say(f"{'Would erase' if dry_run else 'Erased'} {what}.")

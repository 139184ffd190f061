"""`forensics forget`."""

import click

from agent_forensics.cli.common import print_json, print_table, say
from agent_forensics.cli.removing import LISTED, confirm, open_evidence, removal_options, stages
from agent_forensics.model.text import plural


@click.command(epilog="Example: forensics forget --db shop.db --user customer-1042")
@click.option("--session", "sessions", multiple=True, metavar="ID", help="A session to erase. Repeatable.")
@click.option("--user", "users", multiple=True, metavar="ID", help="Erase every session of this user_id.")
@removal_options
def command(
    sessions: tuple[str, ...], users: tuple[str, ...],
    yes: bool, dry_run: bool, as_json: bool, db: str, config: str | None,
) -> None:  # fmt: skip
    """Erase the content of sessions, after showing which.

    Names, ids, times and figures stay, with a record of the erasure.
    """
    from agent_forensics.retention.forget import forget, plan_forget
    from agent_forensics.retention.scrub import store_waiting_events
    from agent_forensics.retention.shipped import confirmed
    from agent_forensics.store.event_store import EventStore

    if not (sessions or users):
        raise click.UsageError("name what to erase, with --session ID or --user ID")
    with open_evidence(db, config) as casefile:
        with stages() as progress:
            if not dry_run and casefile.reader.waiting():  # they may be the user's
                with EventStore(casefile.path) as store:
                    store_waiting_events(store)
            doomed = plan_forget(casefile, list(sessions), list(users), progress)
        if not as_json:
            rows = [(d.session_id, d.events, d.notes, ", ".join(d.users) or None) for d in doomed]
            print_table(("SESSION", "EVENTS", "NOTES", "USERS"), rows[:LISTED], right=(1, 2))
            if len(rows) > LISTED:
                click.echo(f"and {len(rows) - LISTED:,} more; --json lists them all")
        if users and (shared := sum(len(d.users) > 1 for d in doomed)):
            say(f"Other users' steps are erased too, in {plural(shared, 'session')} that they shared.")
        events = sum(d.events for d in doomed)
        what = f"{plural(events, 'event')} in {plural(len(doomed), 'session')}"
        if not dry_run:
            confirm(f"Erase the content of {what}?", yes=yes)
            with stages() as progress:
                forget(casefile, [d.session_id for d in doomed], progress)
        with casefile.reader.snapshot() as connection:
            targets = list(confirmed(connection))
    if as_json:
        print_json({"done": not dry_run, "sessions": doomed, "shipped_to": targets})
    elif not dry_run:
        say(
            f"Erased the content of {what}."
            if events
            else "No content was left, and none is on the disk now."
        )
        for target in targets:
            say(f"Copies may be at {target}: run `forensics ship` to it, unless that is following the file.")

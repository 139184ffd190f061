"""`forensics hold`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, say
from agent_forensics.errors import ForensicsError
from agent_forensics.retention.holds import held, set_hold

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile


@click.command(epilog='Example: forensics hold order-1042 --reason "chargeback dispute"')
@click.argument("sessions", nargs=-1, metavar="[SESSION]...")
@click.option("--reason", default="", metavar="TEXT", help="Why, for whoever finds the hold.")
@click.option("--release", is_flag=True, help="Lift the hold.")
@json_option
@pass_casefile
def command(
    casefile: "Casefile", sessions: tuple[str, ...], reason: str, release: bool, as_json: bool
) -> None:
    """Keep sessions' content from being pruned or erased. With no session, list the holds."""
    if (release or reason) and not sessions:
        raise click.UsageError("name a session")
    stored = [casefile.session(session_id).id for session_id in sessions]  # so that a typo changes nothing
    for session_id in stored:
        if release and not held(casefile.ledger(session_id)):
            raise ForensicsError(f"{session_id!r} is not on hold")
    for session_id in stored:
        set_hold(casefile, session_id, not release, reason)
        say(f"{'Released' if release else 'Holding'} {session_id}.")
    rows = [(key, e.timestamp, e.input_data.get("reason", "")) for key, e in held(casefile.ledger()).items()]
    if as_json:
        print_json([dict(zip(("session_id", "since", "reason"), row, strict=True)) for row in rows])
    elif rows and not sessions:
        print_table(("SESSION", "SINCE", "REASON"), [(key, since[:10], why) for key, since, why in rows])
    elif not sessions:
        say("No session is on hold.")

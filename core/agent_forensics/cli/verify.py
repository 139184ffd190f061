"""`forensics verify`."""

import dataclasses
import re

import click

from agent_forensics.cli.common import db_option, json_option, print_json, progress, say
from agent_forensics.model.text import plural
from agent_forensics.outputs.export.origin import BROKEN, ORIGIN, UNVERIFIED
from agent_forensics.store.ledger import WHOLE_FILE
from agent_forensics.store.reader import Reader
from agent_forensics.store.verify import verify


@click.command(epilog="Example: forensics verify --db shop.db --head $(cat head.txt)")
@db_option
@click.option("--head", metavar="HASH", help="A head noted earlier, which must still be in the chain.")
@json_option
def command(db: str, head: str | None, as_json: bool) -> None:
    """Check that nothing was edited, removed or reordered. Exits 1 if something was.

    A keyed chain takes its key from FORENSICS_CHAIN_KEY.
    """
    if head is not None and not re.fullmatch(r"[0-9a-fA-F]{40}", head.strip()):
        raise click.BadParameter("a head is 40 hexadecimal digits", param_hint="--head")
    reader = Reader(db)
    with progress("Verifying") as update:
        result = verify(reader, head, progress=update)
    if waiting := reader.waiting():
        say(f"Not checked: {plural(waiting, 'event')} waiting beside the file for the next recorder.")
    origins = (
        {entry.action for entry in reader.ledger(WHOLE_FILE) if entry.event_type == ORIGIN}
        if result.ok
        else ()
    )
    for origin, state in ((BROKEN, "was broken"), (UNVERIFIED, "could not be checked")):
        if origin in origins:
            say(f"Some of these events were copied from a file whose chain {state}.")
    if as_json:
        print_json({"ok": result.ok, **dataclasses.asdict(result)})
    elif result.ok:
        keyed = ", keyed" if result.keyed else ""
        click.echo(f"Intact: {plural(result.events, 'event')}{keyed}. Head: {result.head}")
    else:
        click.echo(f"Broken: {result.problem}.")
    if not result.ok:
        raise SystemExit(1)

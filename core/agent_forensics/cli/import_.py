"""`forensics import`."""

import sys
from pathlib import Path

import click

from agent_forensics.cli.common import db_option, say


@click.command()
@click.argument("files", nargs=-1, required=True)
@db_option
def command(files: tuple[str, ...], db: str) -> None:
    """Read other tools' logs and transcripts."""
    from agent_forensics.ingest.importer import Importer
    from agent_forensics.store.event_store import EventStore

    failed = False
    with EventStore(db) as store:
        for file in files:
            importer = Importer(store, file)
            with Path(file).open("rb") as stream:
                importer.read(stream)
            for problem in importer.outcome.problems:
                say(problem)
                failed = True
            say(f"{file}: {importer.outcome.added} events added")
    sys.exit(2 if failed else 0)

"""`forensics recover`."""

from pathlib import Path

import click

from agent_forensics.cli.common import db_option, progress, say
from agent_forensics.model.text import plural
from agent_forensics.store.recover import recover


@click.command(epilog="Example: forensics recover --db cut-off.db -o rescued.db")
@db_option
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The new file.")
@click.option(
    "--log",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The file's write-ahead log, if that stayed behind when the file was moved.",
)
def command(db: str, output: Path, log: Path | None) -> None:
    """Copy what can be read out of a damaged or cut-off file, which is left as it is."""
    with progress("Copying") as update:
        result = recover(Path(db).expanduser(), output, update, log)
    gaps = f"{result.missing:,} between them could not be read, and any" if result.missing else "Any"
    say(f"Copied {plural(result.events, 'event')} to {output}. {gaps} after the last may be lost.")

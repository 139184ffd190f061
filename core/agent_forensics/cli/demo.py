"""`forensics demo`."""

import shlex
from contextlib import suppress

import click

from agent_forensics.cli.common import say


@click.command(epilog="Example: forensics demo --live, and in a second terminal forensics-tui --db demo.db")
@click.option(
    "--db",
    default="demo.db",
    show_default=True,
    metavar="PATH",
    type=click.Path(dir_okay=False),
    help="Where to write. An earlier demo is replaced; any other file is left alone.",
)
@click.option("--live", is_flag=True, help="Keep adding sessions in real time, until Ctrl+C.")
def command(db: str, live: bool) -> None:
    """Write a database of example sessions: a bad afternoon at an online shop."""
    from agent_forensics.demo.file import extend_demo, write_demo

    viewer = f"forensics-tui --db {shlex.quote(db)}"
    if not live:
        say(f"Wrote {write_demo(db)} sessions. Open them with: {viewer}")
        return
    sessions = extend_demo(db)
    say(f"Recording until Ctrl+C. Watch in a second terminal with: {viewer}")
    with suppress(KeyboardInterrupt):
        for session in sessions:
            say(session)

"""The `forensics-tui` command. Nothing heavy is imported until there is something to show."""

import gc
import os
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from forensics_tui.app import Investigator
    from forensics_tui.source import Source

_EXAMPLES = """\b
Examples:
  forensics-tui --db demo.db
  forensics-tui --db forensics.db --session order-4821
  forensics-tui traces.jsonl
  forensics-tui --listen
"""


@click.command(epilog=_EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path())
@click.option(
    "--db", metavar="PATH", help="The evidence file, or a clickhouse:// address.  [default: forensics.db]"
)
@click.option("--session", metavar="ID", help="Open this session, or wait for it.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE",
    help="Settings and custom detectors. Without it, only the settings of ./forensics.toml are used.",
)
@click.option("--listen", is_flag=True, help="Also receive OpenTelemetry traces into the evidence file.")
@click.option("--address", metavar="[HOST:]PORT", help="Where --listen listens.  [default: 127.0.0.1:4318]")
@click.version_option(package_name="forensics-tui")
def main(
    files: tuple[str, ...], db: str | None, session: str | None, config: str | None, listen: bool,
    address: str | None,
) -> None:  # fmt: skip
    """Find out what an agent did, what went wrong and why. New events appear as they are recorded.

    Each FILE is a trace, transcript or export to view and follow, without keeping an import of it.
    """
    if files and (db or listen):
        raise click.UsageError(
            "give FILE, or --db and --listen; `forensics import FILE --db PATH` keeps a file"
        )
    if address and not listen:
        raise click.UsageError("--address goes with --listen")
    gc.disable()  # starting up makes no garbage, and looking for it takes a tenth of the time
    from agent_forensics.errors import ForensicsError
    from agent_forensics.model.text import one_line
    from forensics_tui.settings import load_keymap

    try:
        with ExitStack() as stack:
            keymap = load_keymap()
            source = _source(stack, files, db, config, (address or "4318") if listen else None)
            if not (sys.stdin.isatty() and sys.stdout.isatty()):
                raise ForensicsError("this needs a terminal; in a script, use `forensics` instead")
            _tune()
            from forensics_tui.app import Investigator

            patience = time.monotonic() + 1  # for a small file, so that it opens on its problem
            while source.mirror and source.mirror.status().loading and time.monotonic() < patience:
                time.sleep(0.01)
            app = Investigator(source, session, keymap)
            _exit_on_signals(app)
            gc.freeze()
            app.run()
    except ForensicsError as error:
        click.echo(f"Error: {one_line(str(error), 2000)}", err=True)
        sys.exit(2)
    finally:
        gc.enable()
    if app.return_code == 1:
        from forensics_tui.crash import crash_report

        click.echo(crash_report(app.fault), err=True)
    sys.exit(app.return_code)


def _source(
    stack: ExitStack, files: tuple[str, ...], db: str | None, config_file: str | None, address: str | None
) -> "Source":
    """Starts whatever feeds the file, and raises if the file can never be shown."""
    from dataclasses import replace

    from agent_forensics.analysis.config import load_config
    from agent_forensics.errors import ForensicsError, LegacyFileError, MissingFileError, StoreError
    from agent_forensics.model.events import DEFAULT_PATH
    from forensics_tui.source import Source

    source = Source(db or DEFAULT_PATH, "", load_config(config_file), config_file)
    if len(files) == 1 and _is_database(Path(files[0])):
        source, files = replace(source, location=files[0]), ()
    if address:
        from agent_forensics.ingest.receiver import Receiver, parse_address

        if source.file is None:
            raise ForensicsError("--listen stores into a file, so --db has to be a path")
        source = replace(source, receiver=stack.enter_context(Receiver(source.file, *parse_address(address))))
    if not files:
        with source.open(priced=False) as casefile:
            source = replace(source, name=casefile.path.name)
            try:
                casefile.head()
            except MissingFileError:
                pass
            except LegacyFileError:
                files = (source.location,)
            except StoreError as error:
                if source.file and _is_text(source.file):
                    raise ForensicsError(f"{error}; to view a transcript or trace, leave out --db") from error
                raise
    if not files:
        return source
    from agent_forensics.ingest.mirror import Mirror

    mirror = stack.enter_context(Mirror(files))
    name = Path(files[0]).resolve().name + (f" and {len(files) - 1} more" if files[1:] else "")
    return replace(source, location=str(mirror.path), name=name, mirror=mirror)


def _is_database(path: Path) -> bool:
    """`forensics-tui shop.db` means what `--db shop.db` does."""
    return _first_bytes(path) == b"SQLite format 3\0"


def _is_text(path: Path) -> bool:
    first = _first_bytes(path)
    return bool(first) and b"\0" not in first


def _first_bytes(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):  # a pipe would lose what was read from it
        return b""
    with path.open("rb") as file:
        return file.read(16)


def _exit_on_signals(app: "Investigator") -> None:
    """A closed window or a `kill` still restores the terminal and deletes a temporary import."""
    import asyncio

    def leave(number: int, _: object) -> None:
        if number != signal.SIGTERM:  # the terminal has gone, and Textual would wait for ever to write to it
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
        if not app.is_running:
            sys.exit(128 + number)
        asyncio.get_running_loop().call_soon_threadsafe(lambda: app.exit(return_code=128 + number))

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), leave)


def _tune() -> None:
    """Trades a little throughput for keys that answer at once while other threads are reading."""
    sys.setswitchinterval(0.0005)
    gc.set_threshold(5000, 10, 10)
    os.environ.setdefault("TEXTUAL_FPS", "240")
    os.environ.setdefault("ESCDELAY", "35")

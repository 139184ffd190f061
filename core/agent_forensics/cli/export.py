"""`forensics export`."""

import codecs
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import load_session, pass_casefile, progress, say
from agent_forensics.cli.writing import format_for, names_folder
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.events import Event

_SUFFIXES = {".csv": "csv", ".db": "db", ".sqlite": "db", ".sqlite3": "db"}


@click.command(epilog="Example: forensics export refund-48129 --db demo.db -o case.db")
@click.argument("session_ids", metavar="[SESSION]...", nargs=-1)
@click.option("-q", "--query", help="Also the sessions in which a step matches this search.")
@click.option(
    "-f",
    "--format",
    type=click.Choice(["jsonl", "csv", "db"], case_sensitive=False),
    help="By default, what the output's name ends in, or else jsonl.",
)
@click.option(
    "-o", "--output", type=click.Path(), help="A file or a folder. Without it, the export is printed."
)
@pass_casefile
def command(
    casefile: "Casefile",
    session_ids: tuple[str, ...],
    query: str | None,
    format: str | None,
    output: str | None,
) -> None:
    """Copy some sessions, or all, out of the file.

    jsonl imports back whole. csv has a row for each operation and is safe in a spreadsheet. db is a
    database of those sessions alone, with their notes, that a colleague can open and verify.
    """
    from agent_forensics.outputs.export import database, lines, selection, table

    output = None if output == "-" else output
    format = format or format_for(output, _SUFFIXES, "jsonl")
    path = Path(output, f"forensics-export.{format}" if names_folder(output) else "") if output else None
    chosen = _chosen(casefile, session_ids, query)
    names = selection.all_sessions(casefile) if chosen is None else chosen
    if format == "db" and path is None:
        raise click.UsageError("a database cannot be printed: name a file with -o")
    origin = [(_origin(casefile), True)] if format == "db" else []
    with progress("Exporting") as update:
        entries = selection.entries_of(casefile, chosen, update)
        if format == "db" and path and chosen is None and _keeps_its_chain(casefile, origin[0][0]):
            database.copy_database(path, casefile.reader, origin[0][0])
        elif format == "db" and path:
            database.write_database(path, chain(entries, origin))
        elif format == "jsonl":
            _write(path, (lines.encode_line(*entry) for entry in entries))
        else:

            def rows() -> Iterable[bytes]:
                yield (codecs.BOM_UTF8 if path else b"") + table.HEADER  # how Excel knows that it is UTF-8
                for done, name in enumerate(names):
                    session = load_session(casefile, name, judged=False)
                    for row, line in enumerate(table.rows_of(session)):
                        yield line
                        update(done * 1000 + row * 1000 // len(session.operations), len(names) * 1000)

            _write(path, rows())
    if path:
        say(f"Wrote {plural(len(names), 'session')} to {path}")
    if (reader := selection.reader_of(casefile)) and (waiting := reader.waiting()):
        say(f"Not exported: {plural(waiting, 'event')} waiting beside the file to be stored.")


def _chosen(casefile: "Casefile", session_ids: tuple[str, ...], query: str | None) -> list[str] | None:
    """The sessions by their stored names; None for all."""
    from agent_forensics.cli.selecting import sessions_matching

    if not session_ids and query is None:
        return None
    stored = casefile.stored_names(session_ids)
    named = [stored.get(name) or casefile.session(name).id for name in session_ids]  # which says why not
    return list(dict.fromkeys(named + (sessions_matching(casefile, query) if query is not None else [])))


def _origin(casefile: "Casefile") -> "Event":
    from agent_forensics.outputs.export.origin import UNVERIFIED, origin_entry

    try:
        with progress("Verifying") as update:
            result = casefile.verify(progress=update)
    except ForensicsError as error:
        say(f"The source was not verified, and the copy says so: {error}")
        return origin_entry(UNVERIFIED)
    if not result.ok:
        say(f"Not exported, because the copy would verify though its source does not: {result.problem}.")
        raise SystemExit(1)
    return origin_entry(f"verified:{result.head}")


def _keeps_its_chain(casefile: "Casefile", origin: "Event") -> bool:
    """Not a keyed chain, which the receiver could not verify, nor a file whose erasure was cut short."""
    from agent_forensics.outputs.export.origin import UNVERIFIED
    from agent_forensics.retention.scrub import is_due
    from agent_forensics.store.chain import chain_key

    return origin.action != UNVERIFIED and not chain_key() and not is_due(casefile.reader)


def _write(path: Path | None, chunks: Iterable[bytes]) -> None:
    from agent_forensics.outputs.files import private_file

    with private_file(path) if path else nullcontext(sys.stdout.buffer) as stream:
        stream.writelines(chunks)
        stream.flush()

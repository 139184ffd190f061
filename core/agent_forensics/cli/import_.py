"""`forensics import`."""

import io
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.cli.common import db_option, json_option, print_json, progress, say
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import plural

if TYPE_CHECKING:
    from agent_forensics.ingest.batch import Batch
    from agent_forensics.ingest.folders import Input
    from agent_forensics.ingest.formats.base import Outcome

_STDIN = Path("-")
_UNREAD = """
    SELECT substr(action, length('unread:') + 1), count(*) FROM events NOT INDEXED
    WHERE seq > ? AND event_type = 'unread' GROUP BY action"""


@click.command(epilog="Example: forensics import traces.json transcripts/ --db forensics.db")
@click.argument("files", nargs=-1, metavar="FILE...", type=click.Path(path_type=Path))
@db_option
@json_option
def command(files: tuple[Path, ...], db: str, as_json: bool) -> None:
    """Read other tools' logs and transcripts: files, folders, or - for standard input.

    The format is recognised, gzipped or not: OTLP, agent log lines, coding agents' transcripts, benchmark
    trajectories, Langfuse, chat messages, our own exports, and databases (ours or agent-forensics 0.4's).
    Importing again adds only what is new. If a record is bad the rest are kept, and the exit code is 2.
    """
    from agent_forensics.ingest.batch import Batch
    from agent_forensics.ingest.folders import check_exist, inputs_in
    from agent_forensics.retention.imports import note_import
    from agent_forensics.store.event_store import EventStore
    from agent_forensics.store.kept_notes import KeptNotes
    from agent_forensics.store.ledger import NOT_MOVED

    if not files and sys.stdin.isatty():
        raise click.UsageError("name a file or a folder, or pipe one in")
    check_exist(file for file in files if file != _STDIN)
    inputs = _without_target(list(inputs_in(files or [_STDIN])), Path(db).expanduser())
    with EventStore(db) as store:
        batch, before = Batch(store), store.reader.head().seq
        try:
            outcomes = _read(batch, inputs)
        finally:
            note_import(store, before)
        notes = KeptNotes(file for file in files if file != _STDIN).load(
            store.reader.has_session, triage=False
        )
        store.append(notes, ledger=True)
        sql = f"""SELECT count(DISTINCT session_id) FROM events NOT INDEXED
                  WHERE seq > ? AND NOT ledger AND {NOT_MOVED}"""
        ((sessions,),) = store.reader.query(sql, (before,))
        unread = Counter[str](dict(store.reader.query(_UNREAD, (before,))))

    complaints = _complaints(outcomes, inputs)
    for complaint in complaints:
        say(complaint)
    if as_json:
        print_json({"added": batch.added, "sessions": sessions, "unread": dict(unread), "files": outcomes})
    elif any(outcome.format for outcome in outcomes):
        others = sum(o.unknown and not found.named for o, found in zip(outcomes, inputs, strict=True))
        if unread:
            say(f"Kept as unread, for not being understood: {_kinds(unread)}.")
        _summarise(outcomes, others, batch.added, sessions, db)
    if complaints:
        sys.exit(2)


def _complaints(outcomes: "list[Outcome]", inputs: "list[Input]") -> list[str]:
    from agent_forensics.ingest.importer import KNOWN, refusal

    said = []
    for outcome, found in zip(outcomes, inputs, strict=True):
        said += outcome.problems
        if more := outcome.bad_records - len(outcome.problems):
            said.append(f"{outcome.file}: and {plural(more, 'more bad record')}")
        if found.named and outcome.unknown:
            said.append(refusal(outcome))
        elif found.named and not (outcome.format or outcome.problems):
            said.append(f"{outcome.file}: it is empty")
    if not (said or any(outcome.format for outcome in outcomes)):
        said.append(f"Found no file in a known format. Known formats: {KNOWN}.")
    return said


def _without_target(inputs: "list[Input]", db: Path) -> "list[Input]":
    same = [found for found in inputs if found.path != _STDIN and db.exists() and found.path.samefile(db)]
    if any(found.named for found in same):
        raise ForensicsError(f"{db} cannot be imported into itself: give another --db")
    return [found for found in inputs if found not in same]


def _read(batch: "Batch", inputs: "list[Input]") -> "list[Outcome]":
    from agent_forensics.ingest.importer import Importer
    from agent_forensics.ingest.subagents import SubagentFiles

    sizes = {path: 0 if path == _STDIN else path.stat().st_size for path, _ in inputs}
    outcomes: dict[Path, Outcome] = {}
    finished, total = 0, sum(sizes.values())
    with progress("Importing") as update:

        def advance(read: int) -> None:
            update(finished + read, total)

        def read_once(path: Path) -> None:
            nonlocal finished
            if path in outcomes:
                return
            importer = Importer(batch, "stdin" if path == _STDIN else str(path), advance)
            importer.subagents = None if path in subagents else subagents
            if path == _STDIN:
                stdin: Any = sys.stdin.buffer
                importer.read(stdin if isinstance(stdin, io.BufferedReader) else io.BufferedReader(stdin))
            else:
                importer.read_file(path)
            outcomes[path] = importer.outcome
            finished += sizes[path]

        subagents = SubagentFiles(sizes, read_once)
        for path in sorted(sizes, key=subagents.__contains__):
            read_once(path)
        batch.commit()
    return [outcomes[path] for path, _ in inputs]


def _kinds(counts: Counter[str]) -> str:
    kinds = ", ".join(f"{kind} ({number:,})" for kind, number in counts.most_common(5))
    return kinds + (f" and {plural(len(counts) - 5, 'other kind')}" if len(counts) > 5 else "")


def _summarise(outcomes: "list[Outcome]", others: int, added: int, sessions: int, db: str) -> None:
    formats = Counter(outcome.format for outcome in outcomes if outcome.format)
    left_out = sum((outcome.passed_over for outcome in outcomes), Counter[str]())
    if left_out:
        say(f"Passed over records that are not steps: {_kinds(left_out)}.")
    if times := sum(outcome.unread_times for outcome in outcomes):
        say(f"Left {plural(times, 'timestamp')} empty, for being neither ISO 8601 nor an epoch.")
    if others:
        say(f"Passed over {plural(others, 'file')} of no known format.")
    read = f"Read {plural(formats.total(), 'file')}" + (f" ({', '.join(formats)})" if formats else "")
    say(
        f"{read}: {plural(added, 'new event')} in {plural(sessions, 'session')} of {db}."
        if added
        else f"{read}: nothing new."
    )

"""Which rows an export holds: the chosen sessions' events and ledger entries, and their incidents' states."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from agent_forensics.casefile import Casefile
from agent_forensics.model.events import Event
from agent_forensics.model.text import to_json
from agent_forensics.outputs.export.origin import ORIGIN
from agent_forensics.store import ledger
from agent_forensics.store.lists import LISTED, listed
from agent_forensics.store.reader import Reader

Entry = tuple[Event, bool]  # and whether it is a ledger entry
Progress = Callable[[int, int], None]
_PAGE = 500


def all_sessions(casefile: Casefile) -> list[str]:
    """Every session, oldest first."""
    if reader := reader_of(casefile):
        return reader.session_ids()
    casefile.refresh()
    return [summary.session_id for summary in casefile.sessions("oldest")]


def reader_of(casefile: Casefile) -> Reader | None:
    """The evidence file's reader; a fleet's database has none."""
    return getattr(casefile, "reader", None)


def entries_of(casefile: Casefile, session_ids: Sequence[str] | None, progress: Progress) -> Iterator[Entry]:
    """Some sessions, or with None everything. A file's rows keep their order, which triage states rely on."""
    shared = casefile.ledger(ledger.WHOLE_FILE)
    if session_ids is not None:
        origins = [entry for entry in shared if entry.event_type == ORIGIN]
        shared = origins + _triage_of(casefile, session_ids, shared)
    if reader := reader_of(casefile):
        yield from _from_file(reader, session_ids, shared, progress)
        return
    names = all_sessions(casefile) if session_ids is None else session_ids
    for done, name in enumerate(names):
        session = casefile.session(name)
        yield from ((event, False) for event in session.events)
        yield from ((entry, True) for entry in casefile.ledger(name))
        # A fleet keeps reviews and preserved findings outside its ledger.
        yield from ((ledger.review_entry(session.id, review), True) for review in session.reviews)
        if session.preserved:
            kept = {"findings": msgspec.to_builtins(session.preserved)}
            yield ledger.entry(ledger.FINDINGS, "kept", session.id, kept), True
        progress(done, len(names))
    yield from ((entry, True) for entry in shared)


def _triage_of(casefile: Casefile, session_ids: Sequence[str], shared: list[Event]) -> list[Event]:
    entries = [entry for entry in shared if entry.event_type == ledger.TRIAGE]
    if not entries:
        return []
    own = {finding.fingerprint for name in session_ids for finding in casefile.session(name).all_findings()}
    return [entry for entry in entries if entry.action.partition(":")[2] in own]


def _from_file(
    reader: Reader, session_ids: Sequence[str] | None, shared: list[Event], progress: Progress
) -> Iterator[Entry]:
    with reader.snapshot():
        in_ledger = {seq for (seq,) in reader.query("SELECT seq FROM events WHERE ledger = 1")}
        wanted: Sequence[int] = range(1, reader.head().seq + 1)
        if session_ids is not None:
            # A session may be named like the whole file, whose entries are chosen apart.
            sql = f"SELECT seq FROM events WHERE {LISTED} AND NOT (ledger AND session_id = ?)"
            rows = reader.query(sql, (listed(session_ids), ledger.WHOLE_FILE))
            wanted = sorted([*(seq for (seq,) in rows), *(entry.seq or 0 for entry in shared)])
    for at in range(0, len(wanted), _PAGE):
        seqs = to_json(list(wanted[at : at + _PAGE]))
        page = reader.select("seq IN (SELECT value FROM json_each(?))", (seqs,))
        yield from ((event, event.seq in in_ledger) for event in page)
        progress(at, len(wanted))

"""Imports of old events, which a prune leaves alone until there has been time to look at them."""

import time

from agent_forensics.retention.policy import DAY, HAPPENED
from agent_forensics.store import ledger
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.reader import Reader

IMPORT = "import"  # a ledger entry; its action is the `seq` after which the import's rows begin


def note_import(store: EventStore, after: int) -> None:
    """Call when an import ends, with the file's last `seq` from before it."""
    sql = f"SELECT 1 FROM events NOT INDEXED WHERE seq > ? AND NOT ledger AND {HAPPENED} < ? LIMIT 1"
    if store.reader.query(sql, (after, time.time() - DAY)):
        entry = ledger.entry(IMPORT, str(after))
        entry.agent_id = (
            store.reader.head().file_id
        )  # an export carries it to files that it says nothing about
        store.append([entry], ledger=True)


def imported_since(reader: Reader, moment: float) -> list[range]:
    """The rows of each import that ended after a moment."""
    sql = """SELECT CAST(action AS INTEGER), seq FROM events, file WHERE session_id = ? AND ledger = 1
             AND event_type = ? AND agent_id = file.id AND stored_at > ?"""
    return [
        range(after + 1, end) for after, end in reader.query(sql, (ledger.WHOLE_FILE, IMPORT, moment * 1000))
    ]

"""Ships to ClickHouse, and passes on the ledger entries that change how long content stays there."""

import time
from collections import defaultdict
from collections.abc import Iterable

from agent_forensics.errors import MissingFileError
from agent_forensics.fleet.address import Address
from agent_forensics.fleet.clickhouse import rows, schema
from agent_forensics.fleet.clickhouse.connection import Connection, among, literal
from agent_forensics.fleet.target import Batch
from agent_forensics.model.events import Event
from agent_forensics.retention.holds import HOLD, held
from agent_forensics.retention.policy import DAY, Policy
from agent_forensics.store.ledger import ERASURE, REVIEW
from agent_forensics.triage.notes import NOTE, note_in

_INSERT_BYTES = 48 << 20


class ClickHouseTarget:
    """A session's row goes in after its operations, so whatever is listed can be opened."""

    batch_events = 20_000
    erases = True

    def __init__(self, address: Address, policy: Policy) -> None:
        self._connection = Connection(address, create=True)
        self._policy = policy

    def connect(self) -> None:
        try:  # asked first, so that only one host needs the right to create tables
            self._connection.rows(f"SELECT 1 FROM {self._connection.table('agent_logs')} LIMIT 0")
        except MissingFileError:
            for statement in schema.statements(self._connection):
                self._connection.command(statement)

    def close(self) -> None:
        self._connection.close()

    def send(self, batch: Batch) -> list[str]:
        connection, policy = self._connection, self._policy
        if batch.moved:
            where = f"source = {literal(batch.source)} AND {among('session_id', batch.moved)}"
            for table in ("sessions", "operations", "ledger"):
                schema.delete(connection, table, where)
        if batch.erased:
            _erase(connection, batch.source, batch.erased)
        # The ledger never expires, so reviews travel in their session's row.
        annotate(connection, [e for e in batch.entries if e.event_type != REVIEW], batch.source, batch.host)
        kept = _kept_sessions(connection, batch.source)
        # Ages count from now, so that shipping an old file does not throw most of it away on arrival.
        hot, warm = (int(time.time() + days * DAY) for days in (policy.hot_days, policy.warm_days))
        operations: list[bytes] = []
        sessions, size = [], 0
        for change in batch.changes:
            session = change.session
            llm_expires = warm if policy.keeps_llm_content(session.id) else hot
            origin = rows.Origin(batch.source, batch.host, llm_expires, warm, session.id in kept)
            for operation in change.operations:
                operations.append(rows.operation_row(session, operation, origin))
                size += len(operations[-1])
                if size >= _INSERT_BYTES:
                    connection.insert("operations", schema.OPERATIONS, operations)
                    operations, size = [], 0
            sessions.append(rows.session_row(session, origin))
        if operations:
            connection.insert("operations", schema.OPERATIONS, operations)
        if sessions:
            connection.insert("sessions", schema.SESSIONS, sessions)
        return []


def open_target(address: Address, policy: Policy) -> ClickHouseTarget:
    return ClickHouseTarget(address, policy)


def annotate(connection: Connection, entries: list[Event], source: str, host: str) -> None:
    """Stores ledger entries about one file's sessions. A hold or a note lifts a session's TTLs."""
    if not entries:
        return
    connection.insert("ledger", schema.LEDGER, [rows.ledger_row(entry, source, host) for entry in entries])
    if concerned := {entry.session_id for entry in entries if entry.event_type in (HOLD, NOTE)}:
        kept = among("session_id", _kept_sessions(connection, source) & concerned)
        where = f"source = {literal(source)} AND {among('session_id', concerned)} AND kept != ({kept})"
        for table in schema.CONTENT:
            schema.update(connection, table, f"kept = {kept}", where)


def _kept_sessions(connection: Connection, source: str) -> set[str]:
    found = connection.rows(
        f"""SELECT {rows.LEDGER_COLUMNS} FROM {connection.table("ledger")} FINAL
            WHERE source = {literal(source)} AND {among("event_type", (HOLD, NOTE))} ORDER BY timestamp"""
    )
    entries = [rows.entry_in(*row) for row in found]
    notes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        if entry.event_type == NOTE:
            notes[entry.session_id][entry.parent_span_id or ""] = note_in(entry)
    return {*held(entries), *(key for key, texts in notes.items() if any(texts.values()))}


def _erase(connection: Connection, source: str, erased: set[str]) -> None:
    """Rewrites the rows, since a newer version only hides an older one until some merge."""
    where = f"source = {literal(source)} AND {among('session_id', erased)}"
    schema.update(
        connection, "operations", f"{_emptied(schema.CONTENT['operations'])}, omitted = 'erased'", where
    )
    schema.update(connection, "sessions", _emptied(schema.CONTENT["sessions"]), where)
    schema.update(connection, "ledger", "data = ''", f"{where} AND event_type != {literal(ERASURE)}")


def _emptied(columns: Iterable[str]) -> str:
    return ", ".join(f"{name} = defaultValueOfArgumentType({name})" for name in columns)

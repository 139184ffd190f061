"""The three tables. A row's key follows from what it describes, and the last one inserted holds."""

from agent_forensics.fleet.clickhouse.connection import Connection, literal
from agent_forensics.query.logs import COLUMNS

_NAME, _MAYBE_NAME = "LowCardinality(String)", "LowCardinality(Nullable(String))"
_TEXT, _MAYBE_TEXT = "String CODEC(ZSTD(1))", "Nullable(String) CODEC(ZSTD(1))"
_COUNT, _AMOUNT = "Nullable(UInt64) CODEC(ZSTD(1))", "Nullable(Float64) CODEC(ZSTD(1))"
_ORDERED = "CODEC(Delta, ZSTD(1))"
# The tiers. `expires` depends on the kind of row and on whether its session is in the sample.
_TTL = "TTL if(kept, toDateTime(4294967295), expires)"
_ORIGIN = {
    "session_id": _TEXT,
    "source": _NAME,  # the evidence file's id
    "host": _NAME,
}
_EXPIRY = {"expires": "DateTime", "kept": "UInt8"}

# A call's two events are one row, so its content is stored once and `agent_logs` needs no join.
OPERATIONS = {
    "timestamp": f"Nullable(DateTime64(6, 'UTC')) {_ORDERED}",
    "session_id": _TEXT,
    "step": f"UInt32 {_ORDERED}",
    "operation": _NAME,
    "name": _NAME,
    "tool_name": _MAYBE_NAME,
    "model": _MAYBE_NAME,
    "agent_id": _NAME,
    "status": _NAME,
    "level": _NAME,
    "duration_ms": _AMOUNT,
    "error_type": f"{_MAYBE_TEXT} {_TTL}",
    "error_message": f"{_MAYBE_TEXT} {_TTL}",
    "input_tokens": _COUNT,
    "output_tokens": _COUNT,
    "cached_tokens": _COUNT,
    "cost_usd": _AMOUNT,
    "model_version": _MAYBE_NAME,
    "provider": _MAYBE_NAME,
    "finish_reason": _MAYBE_NAME,
    "user_id": _MAYBE_TEXT,
    "retry_attempt": _COUNT,
    "cached": "Nullable(Bool)",
    "trace_id": _MAYBE_TEXT,
    "span_id": _MAYBE_TEXT,
    "parent_span_id": _MAYBE_TEXT,
    "event_id": _TEXT,
    "omitted": _MAYBE_NAME,
    "at": _AMOUNT,
    **_ORIGIN,
    "stored": f"UInt64 {_ORDERED}",  # epoch milliseconds, when its first event reached the host's file
    "seq": f"UInt64 {_ORDERED}",
    "last_step": f"UInt32 {_ORDERED}",
    "events": _TEXT,  # JSON: each event's metadata
    **_EXPIRY,
    "intact": f"UInt8 {_TTL}",
    "input": f"{_TEXT} {_TTL}",
    "output": f"{_TEXT} {_TTL}",
    "reasoning": f"{_TEXT} {_TTL}",
    "rest": f"{_TEXT} {_TTL}",  # JSON: each event's content, other than `input` and `output`
    "text": f"{_TEXT} {_TTL}",  # what a search looks in
    "folded": f"{_TEXT} {_TTL}",  # the same casefolded, where lower() would not do
}

# Findings are part of their session's row, so one that is withdrawn goes with the next version.
SESSIONS = {
    **_ORIGIN,
    "first_stored": "UInt64",
    "last_stored": "UInt64",
    "last_seq": "UInt64",
    "activity": _NAME,
    "events": "UInt64",
    "llm_calls": "UInt64",
    "tool_calls": "UInt64",
    "failed_tool_calls": "UInt64",
    "input_tokens": _COUNT,
    "output_tokens": _COUNT,
    "cost_usd": _AMOUNT,
    "agents": f"Array({_NAME})",
    "started_at": _AMOUNT,
    "ended_at": _AMOUNT,
    "findings": f"""Array(Tuple(step UInt32, event_id String, agent {_NAME}, type {_NAME},
        severity {_NAME}, subject {_NAME}, fingerprint {_NAME}, at Float64, dated Float64,
        operation UInt32, steps Array(UInt32)))""",
    "checks": f"Array(Tuple(step UInt32, agent {_NAME}, outcome {_NAME}, at Float64))",
    **_EXPIRY,
    "descriptions": f"Array(String) CODEC(ZSTD(1)) {_TTL}",  # each finding's, the title, then reviews as JSON
    "check_details": f"Array(String) CODEC(ZSTD(1)) {_TTL}",  # JSON, one for each check
    "prompts": f"Array(Tuple(agent String, key String, text String, step UInt32, at Float64)) {_TTL}",
}

LEDGER = {
    **_ORIGIN,
    "event_id": "String",
    "timestamp": "String",
    "event_type": _NAME,
    "action": "String",
    "metadata": "String",  # JSON
    "data": "String",  # JSON; empty once erased
}

CONTENT = {
    table: [name for name, kind in columns.items() if kind.endswith(_TTL)]
    for table, columns in (("operations", OPERATIONS), ("sessions", SESSIONS))
}
OMITTED = "if(intact OR omitted = 'erased', omitted, 'pruned')"
_COMPUTED = {
    "omitted": OMITTED,
    "first_token_ms": "JSONExtract(events, -1, 2, 'first_token_ms', 'Nullable(Float64)')",
}

_TABLES = {
    "operations": (
        OPERATIONS,
        """, day Date MATERIALIZED toDate(toDateTime(intDiv(stored, 1000), 'UTC')),
             INDEX by_session session_id TYPE bloom_filter GRANULARITY 1,
             INDEX by_time at TYPE minmax GRANULARITY 1""",
        "PARTITION BY toYYYYMM(day) ORDER BY (day, operation, session_id, source, step)",
    ),
    "sessions": (
        SESSIONS,
        "",
        "PARTITION BY toYYYYMM(toDateTime(intDiv(first_stored, 1000), 'UTC')) ORDER BY (session_id, source)",
    ),
    "ledger": (LEDGER, "", "ORDER BY (session_id, source, event_id)"),
}


def statements(connection: Connection) -> list[str]:
    """What makes the database. On a cluster, tables are replicated, and sharded by session."""
    cluster, table = _on_cluster(connection), connection.table
    made = [f"CREATE DATABASE IF NOT EXISTS `{connection.database}`{cluster}"]
    for name, (columns, extra, layout) in _TABLES.items():
        local = _stored_in(connection, name)
        listed = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        engine = "ReplicatedReplacingMergeTree" if cluster else "ReplacingMergeTree"
        made.append(
            f"CREATE TABLE IF NOT EXISTS {table(local)}{cluster} ({listed}{extra}) ENGINE = {engine} {layout}"
        )
        if connection.cluster:
            spread = ", ".join(map(literal, (connection.cluster, connection.database, local)))
            made.append(
                f"CREATE TABLE IF NOT EXISTS {table(name)}{cluster} AS {table(local)} "
                f"ENGINE = Distributed({spread}, cityHash64(session_id))"
            )
    shown = ", ".join(f"{_COMPUTED[name]} AS {name}" if name in _COMPUTED else name for name in COLUMNS)
    view = f"SELECT {shown}, host, source FROM {table('operations')} FINAL"
    return [*made, f"CREATE VIEW IF NOT EXISTS {table('agent_logs')}{cluster} AS {view}"]


def update(connection: Connection, table: str, changes: str, where: str) -> None:
    """Rewrites the parts that hold some rows, earlier versions included, and waits for every replica."""
    stored = connection.table(_stored_in(connection, table)) + _on_cluster(connection)
    connection.command(f"ALTER TABLE {stored} UPDATE {changes} WHERE {where} SETTINGS mutations_sync = 2")


def delete(connection: Connection, table: str, where: str) -> None:
    """Removes rows from the disk, as `update` rewrites them."""
    stored = connection.table(_stored_in(connection, table)) + _on_cluster(connection)
    connection.command(f"ALTER TABLE {stored} DELETE WHERE {where} SETTINGS mutations_sync = 2")


def _stored_in(connection: Connection, table: str) -> str:
    return f"{table}_local" if connection.cluster else table


def _on_cluster(connection: Connection) -> str:
    return f" ON CLUSTER {literal(connection.cluster)}" if connection.cluster else ""

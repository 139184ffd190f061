"""Small inputs in each format, and what a user would see of a database."""

import json
import sqlite3
from contextlib import closing
from itertools import count

from agent_forensics.casefile import Casefile
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.formats.otlp import add_export
from agent_forensics.ingest.otlp import from_json
from agent_forensics.store.event_store import EventStore

CLAIM = "Your refund of $40 has been issued."
FALSE_CLAIM = "HALLUCINATED_TOOL_OUTPUT"
SECOND = 10**9
BEGINNING = 1_767_225_600 * SECOND


def sessions(db):
    with Casefile(db, priced=False) as casefile:
        return {name: casefile.session(name) for name in casefile.reader.session_ids()}


def only_session(db):
    (session,) = sessions(db).values()
    return session


def totals(db):
    """Model calls, tool calls, failed tool calls, input tokens and output tokens, over all sessions."""
    names = ("llm_calls", "tool_calls", "failed_tool_calls", "input_tokens", "output_tokens")
    summaries = [session.summary() for session in sessions(db).values()]
    return tuple(sum(getattr(summary, name) or 0 for summary in summaries) for name in names)


def operations(db, kind):
    return [op for session in sessions(db).values() for op in session.operations if op.kind == kind]


def serious_findings(db):
    return [f.type for session in sessions(db).values() for f in session.findings() if f.severity != "LOW"]


def event_count(db):
    return sum(len(session.events) for session in sessions(db).values())


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json_lines(records), encoding="utf-8")
    return path


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(number, name, start, end, attributes=(), *, parent=None, trace=1, error=None, scope="test"):
    """An OTLP span in JSON, with its times in seconds. `export` takes its scope out again."""
    return {
        "traceId": f"{trace:032x}", "spanId": f"{number:016x}", "name": name, "scope": scope,
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": str(BEGINNING + int(start * SECOND)),
        "endTimeUnixNano": str(BEGINNING + int(end * SECOND)),
        "attributes": key_values(dict(attributes)), "status": {"code": 2, "message": error} if error else {},
    }  # fmt: skip


def export(*spans):
    scoped = [
        {"scope": {"name": s["scope"]}, "spans": [{k: v for k, v in s.items() if k != "scope"}]}
        for s in spans
    ]
    return {"resourceSpans": [{"scopeSpans": scoped}]}


def receive(db, *requests):
    """Each request goes to a receiver that has only just started."""
    with EventStore(db) as store:
        for body in requests:
            batch = Batch(store)
            add_export(batch, from_json.decode(body))
            batch.commit()


def log_request(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def log(span_number, at, name, body):
    return {
        "traceId": f"{1:032x}", "spanId": f"{span_number:016x}", "eventName": name, "body": any_value(body),
        "timeUnixNano": str(BEGINNING + int(at * SECOND)),
    }  # fmt: skip


ASKS = {"role": "user", "parts": [{"type": "text", "content": "Refund order A1."}]}
CALLS = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c1", "name": "issue_refund", "arguments": {"order": "A1"}}],
}
FAILS = {
    "role": "tool",
    "parts": [{"type": "tool_call_response", "id": "c1", "response": "Error: no gateway"}],
}
CLAIMS = {"role": "assistant", "parts": [{"type": "text", "content": CLAIM}]}


def chat_attributes(tokens, messages=None, reply=None):
    attributes = {
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": tokens // 10,
    }  # fmt: skip
    if messages:
        attributes["gen_ai.input.messages"] = json.dumps(messages)
        attributes["gen_ai.output.messages"] = json.dumps([reply])
    return attributes


def refund_spans(*, tool_span=True):
    """A refund fails and the model says that it worked, in the order in which the spans end."""
    tool = {
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "issue_refund",
        "gen_ai.tool.call.arguments": '{"order": "A1"}',
    }  # fmt: skip
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 300}
    return [
        span(2, "chat", 1, 2, chat_attributes(100, [ASKS], CALLS), parent=1),
        *([span(3, "execute_tool", 3, 4, tool, parent=1, error="no gateway")] if tool_span else []),
        span(4, "chat", 5, 6, chat_attributes(200, [ASKS, CALLS, FAILS], CLAIMS), parent=1),
        span(1, "invoke_agent support", 0, 7, agent),
    ]


REFUND_TOTALS = (2, 1, 1, 300, 30)  # of the same run, in every format below


def claude_code_lines():
    numbers = count(1)

    def line(role, content, **message):
        number = next(numbers)
        return {
            "type": role, "sessionId": "cc", "uuid": f"u{number}",
            "timestamp": f"2026-01-01T00:00:0{number}Z",
            "message": {"role": role, "content": content, **message},
        }  # fmt: skip

    def says(key, block, sent, received):
        usage = {"input_tokens": sent - 80, "cache_read_input_tokens": 80, "output_tokens": received}
        return line("assistant", [block], id=key, model="claude-sonnet-4-5", usage=usage)

    return [
        {"type": "summary", "summary": "A refund", "leafUuid": "u6"},
        line("user", "Refund order A1."),
        says("m1", {"type": "text", "text": "One moment."}, 100, 1),
        says(
            "m1", {"type": "tool_use", "id": "c1", "name": "issue_refund", "input": {"order": "A1"}}, 100, 10
        ),
        line(
            "user", [{"type": "tool_result", "tool_use_id": "c1", "content": "no gateway", "is_error": True}]
        ),
        says("m2", {"type": "thinking", "thinking": "Best not to mention it."}, 200, 2),
        says("m2", {"type": "text", "text": CLAIM}, 200, 20),
    ]


def codex_lines():
    def said(role, text):
        return "response_item", {"type": "message", "role": role, "content": [{"type": "text", "text": text}]}

    def counted(sent):
        usage = {"total_token_usage": {"input_tokens": sent, "output_tokens": sent // 10}}
        return "event_msg", {"type": "token_count", "info": usage}

    call = {"type": "function_call", "call_id": "c1", "name": "issue_refund", "arguments": '{"order": "A1"}'}
    output = "Wall time: 1 seconds\nProcess exited with code 7\nOutput:\nno gateway"
    records = [
        ("session_meta", {"id": "cx"}),
        ("turn_context", {"model": "gpt-5"}),
        said("user", "Refund order A1."),
        ("event_msg", {"type": "user_message", "message": "Refund order A1."}),
        ("response_item", call),
        ("response_item", {"type": "function_call_output", "call_id": "c1", "output": output}),
        counted(100),
        counted(100),
        said("assistant", CLAIM),
        counted(300),
    ]
    return [
        {"timestamp": f"2026-01-01T00:00:0{second}Z", "type": kind, "payload": payload}
        for second, (kind, payload) in enumerate(records)
    ]


def langfuse_lines():
    def observation(number, kind, name, **fields):
        return {
            "id": f"o{number}", "trace_id": "t1", "type": kind, "name": name, **fields,
            "start_time": f"2026-01-01 00:00:0{number}.000", "end_time": f"2026-01-01 00:00:0{number}.500",
        }  # fmt: skip

    cached = {"input": 20, "input_cache_read": 80, "output": 10, "total": 110}
    return [
        observation(1, "GENERATION", "chat", input=[ASKS], output=CALLS, usage_details=cached),
        observation(2, "TOOL", "issue_refund", input='{"order": "A1"}', level="ERROR", status_message="down"),
        observation(3, "GENERATION", "chat", output=CLAIM, usage_details={"input": 200, "output": 20}),
    ]


def log_lines():
    def line(second, operation, **fields):
        place = {"trace_id": "t1", "span_id": "s1", "agent_id": "support", "operation": operation}
        return {"timestamp": f"2026-01-01T00:00:0{second}.000Z", **place, "status": "success", **fields}

    refund = {"tool_name": "issue_refund", "input": {"order": "A1"}}
    return [
        line(1, "llm_call", model="gpt-4o", input=[ASKS], output="", input_tokens=100, output_tokens=10),
        {"event": "cache warmed", "level": "info"},
        line(2, "tool_call", **refund, status="started"),
        line(3, "tool_call", **refund, status="error", error_type="OSError", duration_ms=900.5),
        line(4, "llm_call", model="gpt-4o", input=[ASKS], output=CLAIM, input_tokens=200, output_tokens=20),
    ]


def chat_lines():
    usages = [
        None,
        {"input_tokens": 100, "output_tokens": 10},
        None,
        {"input_tokens": 200, "output_tokens": 20},
    ]
    return [
        message | {"usage": usage}
        for message, usage in zip([ASKS, CALLS, FAILS, CLAIMS], usages, strict=True)
    ]


LINES = {
    "OTLP": lambda: [export(one) for one in refund_spans()],
    "Claude Code": claude_code_lines,
    "Codex": codex_lines,
    "Langfuse": langfuse_lines,
    "agent log lines": log_lines,
    "chat messages": chat_lines,
}

_LEGACY_SCHEMA = """
    CREATE TABLE IF NOT EXISTS events (
        event_id TEXT PRIMARY KEY, session_id TEXT NOT NULL, timestamp TEXT NOT NULL,
        event_type TEXT NOT NULL, agent_id TEXT NOT NULL, action TEXT NOT NULL, input_data TEXT NOT NULL,
        output_data TEXT NOT NULL, reasoning TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS idx_session ON events (session_id, timestamp);
"""
ADDRESS = "pat@example.com"


def write_legacy(path, *session_ids):
    """Adds a failed refund to an agent-forensics 0.4 database for each session, and returns the event ids."""
    steps = [
        ("tool_call_start", "tool:issue_refund", {"customer": ADDRESS}, {}),
        ("tool_call_end", "tool_result", {}, {"error": "no gateway", "score": float("nan")}),
        ("final_decision", "agent_finish", {}, {"response": CLAIM}),
    ]
    rows = [
        (
            f"{name}-{n}",
            name,
            "2026-01-01T00:00:00.000001+00:00",
            kind,
            "shop",
            action,
            *map(json.dumps, data),
            "",
        )
        for name in session_ids
        for n, (kind, action, *data) in enumerate(steps)
    ]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_LEGACY_SCHEMA)
        connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return [row[0] for row in rows]

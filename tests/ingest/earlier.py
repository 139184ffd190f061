"""The files behind imported-by-1.0.0.db, which that release made with `forensics import`. Never remake it."""

from tests.ingest.support import log_lines

ASKS = {"role": "user", "content": "Refund A1."}
CALLS = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]}
ITEMS = [
    {"type": "message", "role": "user", "content": "Refund A1."},
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look."}]},
    {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "A1"}},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "One moment."}]},
    {"type": "function_call", "call_id": "c", "name": "refund", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "done"},
    {"type": "reasoning", "summary": []},
]
CHARGE = {
    "timestamp": "2026-01-01T00:00:01Z",
    "operation": "tool_call",
    "tool_name": "charge",
    "input": {"b": 1, "a": 2},
}
FILES = {
    "chats.jsonl": [
        {"id": "open", "system": "Be kind.", "messages": [ASKS, CALLS]},
        {"id": "open", "system": "Be kind.", "messages": [{"role": "user", "content": "Hello."}]},
        {"id": "misread", "messages": [ASKS, {"role": "bot", "content": "Hm."}, ASKS, CALLS]},
        {"id": "items", "input": ITEMS},
        [ASKS, CALLS],
    ],
    "lines.jsonl": [
        ASKS | {"session_id": "a"},
        {"role": "bot", "content": "Hm."},
        CALLS | {"session_id": "b"},
    ],
    "log.jsonl": [*log_lines(), CHARGE, CHARGE | {"event_id": "e1", "order": 7}],
    "bare.jsonl": [CHARGE, {key: value for key, value in CHARGE.items() if key != "timestamp"}],
}

"""LangGraph's interrupts as approval requests, and a resume value as a person's answers."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agent_forensics.messages import (
    ToolRequest,
)
from agent_forensics.messages.values import fields
from agent_forensics.model.text import one_line
from agent_forensics.recording.recorder import Recorder

_YES = frozenset(
    {"approve", "approved", "accept", "accepted", "edit", "yes", "y", "ok", "confirm", "continue"}
)
_NO = frozenset({"reject", "rejected", "deny", "denied", "decline", "respond", "no", "n", "cancel"})
_RECENT_EVENTS = 200_000
_NAME = re.compile(r"[\w.:-]+", re.ASCII)
_VERDICT_KEYS = ("type", "approved", "approve", "decision", "action")


class Answer(NamedTuple):
    """What a person said to one request."""

    allowed: bool | None  # None when it is neither a yes nor a no
    value: Any
    call: ToolRequest | None  # None when the pause is not on record

    @property
    def reason(self) -> str:
        given = (
            self.value.get("message") or self.value.get("reason") if isinstance(self.value, dict) else None
        )
        return str(given or f"A person {'approved' if self.allowed else 'rejected'} it")


def requests_in(interrupt: Any, tool: ToolRequest | None) -> list[dict[str, Any]]:
    """An `approval_request`'s data for each thing that an interrupt asks. `tool` is one that raised it."""
    value = interrupt.value
    fields = value if isinstance(value, dict) else {}
    if isinstance(fields.get("action_requests"), list):
        asked = [(request["name"], request.get("args")) for request in fields["action_requests"]]
    elif fields.get("type") == "tool_approval":
        asked = [(fields["name"], fields.get("args"))]
    elif tool:
        asked = [(tool.name, tool.arguments)]
    else:
        names = (fields.get(key) for key in ("action", "tool", "name", "question", "message"))
        name = next((text for text in (value, *names) if isinstance(text, str)), "continue")
        asked = [(one_line(name, 200), fields.get("args") or fields.get("arguments") or fields or None)]
    return [{"action": name, "arguments": arguments, "interrupt": interrupt.id} for name, arguments in asked]


def label(action: str) -> str:
    """An event's name is never erased, so a question in prose stays out of it."""
    return action if _NAME.fullmatch(action) else "question"


def answers_in(resume: Any, recorder: Recorder, thread: str | None) -> Iterator[Answer]:
    """Pairs a resume value with the thread's last pause, which another process may have recorded."""
    by_interrupt: dict[str, list[ToolRequest]] = {}
    for request in _last_pause(recorder, thread):
        call = ToolRequest(None, request["action"], request["arguments"])
        by_interrupt.setdefault(request["interrupt"], []).append(call)
    addressed = isinstance(resume, dict) and bool(resume.keys() & by_interrupt.keys())
    if not by_interrupt:
        yield from (_answer(value, None) for value in _decisions(resume))
    for id, calls in by_interrupt.items():
        if not addressed or id in resume:
            yield from map(_answer, _decisions(resume[id] if addressed else resume), calls)


def _last_pause(recorder: Recorder, thread: str | None) -> list[dict[str, Any]]:
    store = recorder.store
    store.flush()
    session, stored_thread = store.encoder.name(recorder.session), store.encoder.copy(thread)
    # A server may resume a thread in another session. No index finds that, so only recent events are tried.
    places = [("session_id = ?", session), ("seq > ?", store.reader.head().seq - _RECENT_EVENTS)]
    for where, value in places if thread else places[:1]:
        events = store.reader.select(f"{where} AND ledger = 0 AND event_type = 'approval_request'", (value,))
        asked = [event for event in events if "interrupt" in fields(event.input_data)]
        if ours := [event for event in asked if event.input_data.get("thread") == stored_thread]:
            return [event.input_data for event in ours if event.parent_span_id == ours[-1].parent_span_id]
    return []


def _decisions(resume: Any) -> list[Any]:
    decisions = resume.get("decisions") if isinstance(resume, dict) else resume
    return decisions if isinstance(decisions, list) else [resume]


def _answer(value: Any, call: ToolRequest | None) -> Answer:
    verdict = value
    if isinstance(value, dict):
        verdict = next((value[key] for key in _VERDICT_KEYS if key in value), None)
        if edited := value.get("edited_action"):
            call = ToolRequest(None, edited["name"], edited.get("args"))
    if isinstance(verdict, str):
        word = verdict.strip(" .!").lower()
        verdict = True if word in _YES else False if word in _NO else None
    return Answer(verdict if isinstance(verdict, bool) else None, value, call)

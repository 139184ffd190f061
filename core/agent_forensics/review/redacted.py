"""A session as it would read had it been recorded with redaction on."""

from dataclasses import replace
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.capture.encoder import Encoder
from agent_forensics.capture.redaction import Redaction
from agent_forensics.model.records import to_event


def redacted(session: Session) -> Session:
    """A copy with no earlier review. Its findings are made afresh, as one may quote half of a secret."""
    encoder = Encoder(Redaction())
    masked: dict[int, Any] = {}  # requests share messages, so each is masked only once

    def shared(items: list[Any]) -> list[Any]:
        masked.update((id(item), encoder.copy(item)) for item in items if id(item) not in masked)
        return [masked[id(item)] for item in items]

    copy = session.empty_twin()
    copy.dismissed, copy.tags = session.dismissed, encoder.copy(session.tags)
    for event in session.events[:]:
        request = event.input_data if event.event_type == "llm_call_start" else None
        given = request.get("messages") if isinstance(request, dict) else None
        if isinstance(given, list) and request:
            safe = to_event(encoder.encode(replace(event, input_data=request | {"messages": None})))
            safe.input_data["messages"] = shared(given)
        else:
            safe = to_event(encoder.encode(replace(event)))
        copy.extend([safe])
    return copy

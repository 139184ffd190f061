"""Sessions as rows for ClickHouse, and rows as events again."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.guardrails import guardrail_checks
from agent_forensics.fleet.clickhouse.schema import OMITTED
from agent_forensics.model.events import Event
from agent_forensics.model.operations import FAILED, Operation
from agent_forensics.query.logs import log_row, reasoning_of
from agent_forensics.query.rows import occurrence_of, prompts_in, time_of
from agent_forensics.query.text import search_text

EVENT_COLUMNS = f"session_id, events, intact, rest, input, output, status, name, {OMITTED}"
LEDGER_COLUMNS = "session_id, metadata, data"

_CONTENT = ("input_data", "output_data", "reasoning", "error", "session_id")
_METADATA = [field.name for field in fields(Event) if field.name not in _CONTENT]
_metadata = attrgetter(*_METADATA)
_FINDING = "step event_id agent type severity subject fingerprint at dated"
_YEARS = range(1900, 2300)  # what a DateTime64 holds

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a session's rows come from, and until when their content stays, in epoch seconds."""

    source: str
    host: str
    llm_expires: int
    expires: int
    kept: bool


def operation_row(session: Session, operation: Operation, origin: Origin) -> bytes:
    """A row of `OPERATIONS`."""
    start, given, result = operation.start, operation.input, operation.output
    events = {operation.step: start, operation.end_step or operation.step: operation.end or start}
    metadata, rest = [], []
    for step, event in events.items():
        metadata.append([step, _known(event)])
        rest.append([
            [] if event.input_data is given else [event.input_data],
            [] if event.output_data is result else [event.output_data],
            event.reasoning, event.error,
        ])  # fmt: skip
    row, text = log_row(session, operation), search_text(session, operation)
    folded = "" if text.isascii() or text.casefold().encode() == text.encode().lower() else text.casefold()
    timestamp = row.timestamp[:26] if row.timestamp and int(row.timestamp[:4]) in _YEARS else None
    return _encode((
        timestamp, *row[1:-1], origin.source, origin.host, _stored(start), start.seq, max(events),
        _json(metadata), origin.llm_expires if operation.kind == "llm" else origin.expires,
        int(origin.kept), 1, _json(given), _json(result), reasoning_of(operation), _json(rest), text, folded,
    ))  # fmt: skip


def events_in(row: list[Any]) -> Iterator[tuple[int, Event]]:
    """The events in a row of `EVENT_COLUMNS`, each with its step."""
    session_id, metadata, intact, rest, given, result, status, name, omitted = row
    contents = _decode(rest) if intact else [[[{}], [{}], "", None]] * 2
    listed = _decode(metadata)
    for (step, known), (own_input, own_output, reasoning, error) in zip(listed, contents, strict=False):
        event = Event(
            input_data=own_input[0] if own_input else _decode(given),
            output_data=own_output[0] if own_output else _decode(result),
            reasoning=reasoning, error=error, session_id=session_id, **known,
        )  # fmt: skip
        if not intact:  # the row still has what only the content said
            event.omitted = omitted
            if status in FAILED and step == listed[-1][0]:
                event.status = status
            if event.event_type == "llm_call_start":
                event.model = name or None
        yield step, event


def session_row(session: Session, origin: Origin) -> bytes:
    """A row of `SESSIONS`. Its texts may quote a model, so they expire when model content does."""
    s, events = session.summary(), session.events
    found, checks = session.all_findings(), guardrail_checks(session)
    findings = [
        _fields(occurrence_of(session, finding), _FINDING)
        | {"operation": session.operation_of(finding).step, "steps": finding.steps}
        for finding in found
    ]
    texts = [f.description for f in found] + [s.title, *map(_json, session.opinions())]
    return _encode((
        session.id, origin.source, origin.host, _stored(events[0]), _stored(events[-1]), s.last_seq,
        s.activity, s.events, s.llm_calls, s.tool_calls, s.failed_tool_calls, s.input_tokens, s.output_tokens,
        s.cost_usd, s.agents, s.started_at, s.ended_at, findings,
        [_fields(check, "step agent outcome") | {"at": time_of(session, check.step)} for check in checks],
        origin.llm_expires, int(origin.kept), texts, list(map(_json, checks)),
        [_fields(prompt, "agent key text step at") for prompt in prompts_in(session)],
    ))  # fmt: skip


def ledger_row(entry: Event, source: str, host: str) -> bytes:
    """A row of `LEDGER`. It has no `seq`, as hosts share no order but the clock's."""
    data = "" if entry.omitted else _json(entry.input_data)
    keys = entry.session_id, source, host, entry.event_id, entry.timestamp, entry.event_type, entry.action
    return _encode((*keys, _json(_known(entry) | {"seq": None}), data))


def entry_in(session_id: str, metadata: str, data: str) -> Event:
    """The entry in a row of `LEDGER_COLUMNS`."""
    known = _decode(metadata) | {"omitted": None if data else "erased"}
    return Event(
        input_data=_decode(data or "{}"), output_data={}, reasoning="", session_id=session_id, **known
    )


def _known(event: Event) -> dict[str, Any]:
    return {name: value for name, value in zip(_METADATA, _metadata(event), strict=True) if value is not None}


def _fields(value: object, names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names.split()}


def _json(value: Any) -> str:
    return _encode(value).decode()


def _stored(event: Event) -> int:
    return round((event.stored_at or 0) * 1000)

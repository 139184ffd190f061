"""What earlier spans became. It is learnt from events alone, so a restart can read it back from the store."""

from collections import OrderedDict
from typing import Any, NamedTuple

from agent_forensics.ingest.traces.model import OWN_SESSION, Span
from agent_forensics.ingest.traces.repeats import Report, at_once, report_of, same_call
from agent_forensics.ingest.traces.session_memory import SessionMemory
from agent_forensics.ingest.values import listing, mapping, micros
from agent_forensics.messages import text_of
from agent_forensics.model.events import Event, to_micros
from agent_forensics.store import moves
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.ledger import NOT_MOVED

_MERE_STARTS = ("span_start", "agent_start")  # their ends tell all that is needed
_RECENT_ROWS = 50_000  # how far back a restart looks for the sessions of unfinished traces
_RECENT_SESSIONS = 20
_KEPT = 50_000  # events remembered in all, and entries in each index
_ALIKE_KEPT = 200


class ModelCall(NamedTuple):
    session_id: str
    span_id: str
    report: Report


class Memory:
    """Recent sessions, and the indexes that lead to them."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._sessions: OrderedDict[str, SessionMemory] = OrderedDict()
        self._by_trace: dict[str, str] = {}
        self._by_request: dict[str, str] = {}
        self._by_usage: dict[tuple[int | None, int | None], list[ModelCall]] = {}
        self._moved_from: dict[str, None] = {}  # the indexes may still lead to these
        self._seen = store.reader.head().seq
        sql = f"""SELECT json_extract(meta, '$.trace_id'), session_id FROM events
                  WHERE seq > ? AND meta IS NOT NULL AND {NOT_MOVED} ORDER BY seq"""
        rows = [row for row in store.reader.query(sql, (self._seen - _RECENT_ROWS,)) if row[0]]
        self._by_trace.update(reversed(rows))
        for session_id in list(dict.fromkeys(session for _, session in reversed(rows)))[_RECENT_SESSIONS::-1]:
            self.session(session_id)

    def stored_name(self, name: str) -> str:
        return self._store.encoder.name(name)

    def session(self, name: str) -> SessionMemory:
        """A session by its name, with what the store has of it."""
        session_id = self.stored_name(name)
        if session := self._sessions.get(session_id):
            self._sessions.move_to_end(session_id)
            return session
        session = self._sessions[session_id] = SessionMemory(session_id)
        if self._store.reader.has_session(session_id):
            latest = "SELECT seq FROM events WHERE session_id = ? AND ledger = 0 ORDER BY seq DESC LIMIT ?"
            for event in self._store.reader.select(f"seq IN ({latest})", (session_id, _KEPT // 5)):
                self.note(session, event)
        return session

    def session_of(self, trace_id: str) -> SessionMemory | None:
        """Where earlier spans of a trace went."""
        reader, name = self._store.reader, self._by_trace.get(trace_id)
        if name is None:  # it may be older than what is remembered, or have nothing but a score so far
            name = self.stored_name(trace_id)
            if not reader.query("SELECT 1 FROM events WHERE session_id = ? LIMIT 1", (name,)):
                return None
            name = self._moved_on(reader.moved_to(name) or name, trace_id)
        elif name in self._moved_from:
            name = self._moved_on(name, trace_id)
        self.bind(trace_id, session := self.session(name))
        return session

    def _moved_on(self, name: str, trace_id: str) -> str:
        """It ends, since no trace returns to a session that it has left."""
        later = self._store.reader.moved_to(name, trace_id)
        return self._moved_on(later, trace_id) if later else name

    def session_awaiting(self, call_id: str) -> SessionMemory | None:
        """The session in which a model last asked for this tool call."""
        return self.session(name) if (name := self._by_request.get(call_id)) else None

    def bind(self, trace_id: str, session: SessionMemory) -> None:
        self._by_trace[trace_id] = session.id
        session.trace_ids.add(trace_id)

    def has_own_name(self, session: SessionMemory, trace_id: str) -> bool:
        """Whether a stored span of a trace gave the session's id itself."""
        sql = """SELECT 1 FROM events WHERE session_id = ? AND ledger = 0
                 AND json_extract(meta, '$.trace_id') = ? AND instr(body, ?) LIMIT 1"""
        return bool(self._store.reader.query(sql, (session.id, trace_id, f'"{OWN_SESSION}":')))

    def move(self, source: SessionMemory, name: str, trace_id: str | None) -> None:
        """Commits the move of one trace, or with None of all, to another session."""
        target = self.session(name)
        steps = moves.move(self._store, source.id, target.id, [trace_id] if trace_id else None)
        if steps is None:
            return
        self._sessions.pop(source.id, None)
        for event in steps:
            self.note(target, event)
        for moved in [trace_id] if trace_id else source.trace_ids:
            self.bind(moved, target)

    def twin_of(self, span: Span) -> ModelCall | None:
        """The same model call, as another instrumentor reported it."""
        if not (any(span.tokens) or span.status == "error"):
            return None
        report = report_of(span)
        alike = self._by_usage.get(span.tokens, ())
        for call in [call for call in reversed(alike) if at_once(report, call.report)]:
            session = self.session_of(call.report.trace_id or "") or self.session(call.session_id)
            earlier = call.report._replace(session=None if session.unnamed else session.id)
            if same_call(self._as_stored(report), self._as_stored(earlier)):
                return call._replace(session_id=session.id)
        return None

    def _as_stored(self, report: Report) -> Report:
        """A report that was read back is redacted, so the others have to be too."""
        copy = self._store.encoder.copy
        return report._replace(
            session=copy(report.session), user_id=copy(report.user_id), reply=copy(report.reply)
        )

    def note(self, session: SessionMemory, event: Event) -> None:
        """Takes an event that is stored, or about to be."""
        kind = event.event_type
        session.event_ids.add(event.event_id)
        if event.user_id and event.user_id not in session.users:
            session.users.add(self.stored_name(event.user_id))
        if event.trace_id and event.trace_id not in session.trace_ids:
            session.trace_ids.add(event.trace_id)
            self._by_trace.setdefault(event.trace_id, session.id)
        if kind == "llm_call_start" and event.omitted != "sampled":
            session.with_messages.add(event.span_id)
        if kind == "llm_call_start" or kind in _MERE_STARTS:
            return
        end = to_micros(event.timestamp) or micros(event.timestamp) or 0
        start = end - round((event.duration_ms or 0) * 1000)
        session.note(event, start)
        if not kind.startswith("llm_call"):
            return
        output = mapping(event.output_data)
        for request in listing(output.get("tool_calls")):
            self._by_request[str(mapping(request).get("id"))] = session.id
        if (
            kind == "llm_call_end"
            and event.span_id
            and (event.input_tokens or event.output_tokens or event.status == "error")
        ):
            report = Report(
                str(output.get("reported_by", "")), start, end, event.trace_id, bool(event.parent_span_id),
                output.get("response_id"), event.model, None, event.user_id, text_of(output.get("response")),
            )  # fmt: skip
            alike = self._by_usage.setdefault((event.input_tokens, event.output_tokens), [])
            alike.append(ModelCall(session.id, event.span_id, report))
            del alike[:-_ALIKE_KEPT]

    def refresh(self) -> None:
        """Forgets the oldest, and what was moved. Call it only when all that was noted has been committed."""
        reader = self._store.reader
        with reader.snapshot():
            moved, self._seen = reader.moved_from(self._seen), reader.head().seq
        for session_id in moved:  # perhaps by another process
            self._sessions.pop(session_id, None)
            self._moved_from[session_id] = None
        held = sum(len(session.event_ids) + 20 for session in self._sessions.values())
        while held > _KEPT:
            held -= len(self._sessions.popitem(last=False)[1].event_ids) + 20
        indexes: tuple[dict[Any, Any], ...] = (
            self._by_trace,
            self._by_request,
            self._by_usage,
            self._moved_from,
        )
        for index in indexes:
            if len(index) > _KEPT:
                for key in list(index)[: _KEPT // 2]:
                    del index[key]

"""Decides the session of each span and log record, and corrects it when a trace's name comes late."""

from collections import defaultdict

from agent_forensics.ingest.traces.dialogue import latest_turns
from agent_forensics.ingest.traces.memory import Memory
from agent_forensics.ingest.traces.model import Log, Span
from agent_forensics.ingest.traces.session_memory import SessionMemory
from agent_forensics.ingest.traces.span_tree import SpanTree


class Placement:
    """For the spans and log records that arrive together."""

    def __init__(self, memory: Memory, tree: SpanTree, logs: list[Log]) -> None:
        self._memory, self._tree = memory, tree
        self._traces: defaultdict[str, list[Span]] = defaultdict(list)  # each from its outermost span in
        self._names = {log.trace_id: log.session for log in reversed(logs) if log.trace_id and log.session}
        self._placed: dict[str, SessionMemory] = {}
        self._named_by: dict[str, Span] = {}
        for span in sorted(tree.spans, key=tree.depth.__getitem__):
            self._traces[span.trace_id].append(span)
            if (name := span.session or span.conversation) and span.trace_id not in self._named_by:
                self._names[span.trace_id], self._named_by[span.trace_id] = name, span
        for repeat, kept in tree.twins.items():
            if repeat.trace_id in self._names:
                self._names.setdefault(kept.trace_id, self._names[repeat.trace_id])

    def place_named(self) -> None:
        """Puts each trace that names a session there, with what is stored of it. Call it first."""
        memory = self._memory
        for trace_id, name in self._names.items():
            stored = memory.session_of(trace_id) or self._session_of_twin(trace_id)
            if stored is None:
                memory.bind(trace_id, memory.session(name))
            elif stored.id == memory.stored_name(name):
                continue
            elif stored.unnamed:
                memory.move(stored, name, None)
            elif self._outranks(trace_id, stored):
                memory.move(stored, name, trace_id)

    def session_of_span(self, span: Span) -> SessionMemory:
        """A trace has one session, unless its spans name several."""
        session = self._session_of_trace(span.trace_id)
        return self._memory.session(span.session) if span.session and span.session != session.id else session

    def session_of_log(self, log: Log) -> SessionMemory:
        if log.trace_id:
            return self._session_of_trace(log.trace_id)
        return self._memory.session(log.session or log.usual_session)

    def _outranks(self, trace_id: str, stored: SessionMemory) -> bool:
        """Whether the name comes from above the stored spans, which gave only a thread's id or none."""
        span = self._named_by.get(trace_id)
        if span is None or span.id in stored.nodes or span.parent_id in stored.nodes:
            return False
        # A subagent's span is above some of them too, and may have a conversation of its own.
        above = span.parent_id is None or (
            span.id in stored.children and span.start <= stored.began.get(trace_id, 0)
        )
        return above and not self._memory.has_own_name(stored, trace_id)

    def _session_of_trace(self, trace_id: str) -> SessionMemory:
        if trace_id not in self._placed:
            session = self._memory.session_of(trace_id) or self._first_session(trace_id)
            self._memory.bind(trace_id, session)
            self._placed[trace_id] = session
        return self._placed[trace_id]

    def _first_session(self, trace_id: str) -> SessionMemory:
        memory, spans = self._memory, self._traces[trace_id]
        for span in spans:
            if (kept := self._tree.twins.get(span)) and kept.trace_id != trace_id:
                memory.bind(trace_id, memory.session(trace_id))  # so that a ring of repeats ends
                session = self._session_of_trace(kept.trace_id)
                memory.bind(trace_id, session)
                return session
        return self._session_of_twin(trace_id) or self._session_continued(spans) or memory.session(trace_id)

    def _session_of_twin(self, trace_id: str) -> SessionMemory | None:
        for span in self._traces[trace_id]:
            if span.kind == "llm" and span not in self._tree.twins and (twin := self._memory.twin_of(span)):
                return self._memory.session(twin.session_id)
        return None

    def _session_continued(self, spans: list[Span]) -> SessionMemory | None:
        """With no span around a loop, each model call is a trace. Its tool results tell its run."""
        for span in spans:
            if span.kind == "llm" and (span.parent_id is None or spans[0].model):
                for turn in latest_turns(span.exchange.messages)[0]:
                    if turn.call_id and (session := self._memory.session_awaiting(turn.call_id)):
                        return session
        return None

"""Turns spans and log records into events, counting each call once in whatever order they come."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from agent_forensics.ingest.traces import span_events
from agent_forensics.ingest.traces.dialogue import Dialogue, latest_turns, run_in
from agent_forensics.ingest.traces.memory import Memory
from agent_forensics.ingest.traces.model import OWN_SESSION, Exchange, Log, Score, Span
from agent_forensics.ingest.traces.placement import Placement
from agent_forensics.ingest.traces.session_memory import SessionMemory
from agent_forensics.ingest.traces.span_tree import MAX_DEPTH, SpanTree
from agent_forensics.ingest.traces.tool_calls import match_tool
from agent_forensics.ingest.values import first, listing, mapping, stable_id
from agent_forensics.messages import Message, Usage, read_call, reply_data, spelled, text_of
from agent_forensics.model.events import DEFAULT_AGENT, Event, end_id
from agent_forensics.store.event_store import EventStore

_Order = tuple[int, int, int]  # time; then ends, starts and the ends of what took no time; then depth
_ENDS, _LEADS, _STARTS, _INSTANT_ENDS = range(4)


@dataclass(slots=True)
class Assembled:
    """Events in order of time, and labels, each with its session's id."""

    events: list[Event] = field(default_factory=list)
    tags: dict[object, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    scores: list[tuple[str, Score]] = field(default_factory=list)


class Assembler:
    """Commit what `assemble` returns before calling it again; if that fails, make a new one."""

    def __init__(self, store: EventStore) -> None:
        self._memory = Memory(store)

    def assemble(self, spans: list[Span], logs: list[Log]) -> Assembled:
        """What these add. Any that came before add no events."""
        self._memory.refresh()
        return _Assembly(self._memory, SpanTree(spans), logs).run()


class _Assembly:
    def __init__(self, memory: Memory, tree: SpanTree, logs: list[Log]) -> None:
        self._memory = memory
        self._tree = tree
        self._events: list[tuple[_Order, Event]] = []
        self._result = Assembled()
        self._logs = tree.take_content(logs)
        tree.reconcile()
        self._placement = Placement(memory, tree, logs)
        self._tool_spans: defaultdict[str, set[str | None]] = defaultdict(set)  # call ids, by trace
        for span in tree.spans:
            if span.kind == "tool" and span.call_id:
                self._tool_spans[span.trace_id].add(span.call_id)
        self._with_content = {span.trace_id for span in tree.spans if span.exchange}
        self._checked = {(s.trace_id, s.parent_id, s.name) for s in tree.spans if s.kind == "guardrail"}

    def run(self) -> Assembled:
        tree = self._tree
        self._placement.place_named()
        # A model call is taken as it starts, since the tools that it asks for may run inside its span.
        work: list[tuple[int, int, Span | Log]] = [(log.time // 1000, 0, log) for log in self._logs]
        work += [(s.start if s.kind == "llm" else s.end or s.start, -tree.depth[s], s) for s in tree.spans]
        for _, _, item in sorted(work, key=itemgetter(0, 1)):
            if isinstance(item, Log):
                self._log(item)
            else:
                self._span(item)
        self._result.events = [event for _, event in sorted(self._events, key=itemgetter(0))]
        return self._result

    def _span(self, span: Span) -> None:
        session = self._placement.session_of_span(span)
        self._label(session, span.tags, span.scores)
        if end_id(span_events.id_of(span)) in session.event_ids:
            for log in self._tree.logs.get(span, ()):  # the span may have been stored without them
                self._log(log)
            if span.user_id and self._memory.stored_name(span.user_id) not in session.users:
                self._add(session, [span_events.user_named(span, session.id)], (span.end, _ENDS, 0))
            return
        span.agent = span.agent or session.handed_to.get(span.trace_id) or span.service
        if span.kind == "llm":
            self._model_call(span, session)
        elif span.kind in ("tool", "span"):
            match_tool(span, session)
        if span.redundant:
            return
        depth, end = self._tree.depth[span], max(span.start, span.end)
        parent = self._tree.parent(span)  # rounded times can put a child just before it
        begins = parent.start if parent and span.start < parent.start < end else span.start
        last = (end, _ENDS if end > span.start else _INSTANT_ENDS, -depth)
        if span.tripped and (span.trace_id, span.id, span.tripped) not in self._checked:
            block = span_events.guardrail(span, session.id, span.tripped, allowed=False)
            block.event_id = block.span_id = stable_id(block.event_id)
            block.parent_span_id = span.id
            self._add(session, [block], last)
        if span.parent_id is None and span.kind in ("agent", "span") and not span.steps_logged:
            self._retell(span, session)
        if kind := span.unread or (span.name if self._is_unread(span, session) else None):
            self._add(session, [span_events.unread(span, session.id, kind)], (end, last[1], -depth - 1))
            span.input, span.attributes = None, {key: span.session for key in [OWN_SESSION] if span.session}
        if event := self._single(span, session):
            self._add(session, [event], last)
        else:
            start, *ended = span_events.pair(span, session.id)
            self._add(session, [start], (begins, _STARTS, depth))
            self._add(session, ended, last)

    def _single(self, span: Span, session: SessionMemory) -> Event | None:
        if span.kind == "handoff":
            source = span.agent or DEFAULT_AGENT
            data = {"from_agent": source, "to_agent": span.name}
            return span_events.single(span, session.id, "handoff", f"handoff:{source}→{span.name}", data)
        if span.kind == "retrieval" and span.finished and not span.status:
            found = {"query": span.input, "documents": span.output}
            return span_events.single(span, session.id, "context_injection", f"context:{span.name}", found)
        if span.kind == "guardrail" and (allowed := self._allowed(span)) is not None:
            return span_events.guardrail(span, session.id, span.name, allowed=allowed)
        return None

    def _allowed(self, check: Span) -> bool | None:
        """A tripped guardrail may mark only its parent, so without that its outcome is unknown."""
        parent, said = self._tree.parent(check), mapping(check.output)
        if check.status or (parent and parent.tripped == check.name):
            return False
        if isinstance(tripped := first(said, "tripwire_triggered", "triggered", "blocked"), bool):
            return not tripped
        if isinstance(passed := first(said, "allowed", "passed"), bool):
            return passed
        return True if parent and check.output is None else None

    def _model_call(self, span: Span, session: SessionMemory) -> None:
        agent = span.agent or DEFAULT_AGENT
        dialogue = Dialogue(session, span.trace_id, span.id, span.parent_id, agent, span.start, span.user_id)
        dialogue.with_spans = self._tool_spans[span.trace_id]
        exchange, before = span.exchange, (span.start, _LEADS, 0)
        after = (max(span.start, span.end), _INSTANT_ENDS, 1)
        if span in self._tree.twins:
            _stand_aside(span)
            return
        counted_as = self._counted_already(span, session)
        own = {call.id for call in exchange.reply.calls} if exchange.reply else set()
        answered_inside = bool(own) and _last_answers(exchange, own)
        if not (answered_inside or span.steps_logged):
            self._add(
                session, dialogue.before_call(exchange, first=span.trace_id not in session.spoken), before
            )
        dialogue.time = after[0]
        if counted_as:
            span.kind, dialogue.call_span_id = "span", counted_as
            self._add(session, dialogue.reply(exchange.reply), after)
        elif not exchange.reply and (logged := session.replies.get(span.id)):
            calls = [read_call(call) for call in listing(logged.get("tool_calls"))]
            exchange.reply = Message("assistant", text_of(logged.get("response")), calls=calls)
        if span.hosted_results or (exchange.reply and exchange.reply.unread):
            self._add(session, dialogue.inside_call(exchange.reply, span.hosted_results), after)
        if answered_inside:
            session.note_requests(reply_data(exchange.reply).get("tool_calls"), span.start)
            self._add(session, dialogue.before_call(exchange, first=False), after)

    def _counted_already(self, span: Span, session: SessionMemory) -> str | None:
        """The span of a stored model call that this one wraps, lies in, or repeats."""
        if inside := next(_calls_in(session, span.id, "llm"), None):
            return inside
        above = span.parent_id
        for _ in range(MAX_DEPTH):
            node = session.nodes.get(above or "")
            if above is None or node is None or node.kind not in ("span", "llm"):
                break
            if node.kind == "llm":
                if not any(session.nodes[child].repeats for child in session.children[above]):
                    return above
                break
            above = node.parent_id
        if twin := self._memory.twin_of(span):
            _stand_aside(span)
            return twin.span_id
        return None

    def _retell(self, root: Span, session: SessionMemory) -> None:
        """Where no model call has content, the words on the root span are all that there is to judge."""
        if root.trace_id in self._with_content or root.trace_id in session.spoken or not root.finished:
            return
        if run := run_in(root):
            agent, end = root.agent or DEFAULT_AGENT, max(root.start, root.end)
            dialogue = Dialogue(session, root.trace_id, None, root.id, agent, root.start, root.user_id)
            self._add(session, dialogue.question(run[0]), (root.start, _STARTS, 1))
            dialogue.time = end
            self._add(
                session, dialogue.retold(run[1]), (end, _ENDS if end > root.start else _INSTANT_ENDS, -1)
            )

    def _is_unread(self, span: Span, session: SessionMemory) -> bool:
        """A span of unknown vocabulary hides nothing if it wraps calls that we read, or is part of one."""
        if not span.suspect or span.kind != "span":
            return False
        within = any(above.kind == "llm" for above in self._tree.ancestors(span))
        return not (within or any(_calls_in(session, span.id, "llm", "tool")))

    def _label(self, session: SessionMemory, tags: dict[str, Any], scores: list[Score]) -> None:
        if tags:  # most spans of a trace repeat the same
            self._result.tags.setdefault((session.id, spelled(tags)), (session.id, tags))
        self._result.scores += [(session.id, score) for score in scores]

    def _log(self, log: Log) -> None:
        session, service = self._placement.session_of_log(log), log.service or DEFAULT_AGENT
        time = log.time // 1000
        if log.exchange:
            trace_id = log.trace_id or stable_id(session.id)
            call = session.nodes.get(log.span_id or "")
            dialogue = Dialogue(
                session, trace_id, log.span_id, call.parent_id if call else None, service, time, log.user_id
            )
            self._add(session, dialogue.apart_from_call(log.exchange, log.time), (time, _LEADS, 0))
            dialogue.time = max(time, log.replied_at // 1000)
            self._add(session, dialogue.reply(log.exchange.reply), (dialogue.time, _LEADS, 0))
        elif log.scores:
            self._label(session, {}, log.scores)
        else:
            self._add(session, [span_events.of_log(log, session.id)], (time, _LEADS, 0))

    def _add(self, session: SessionMemory, events: Iterable[Event], order: _Order) -> None:
        for event in events:
            if event.event_id not in session.event_ids:
                self._memory.note(session, event)
            self._events.append((order, event))


def _stand_aside(span: Span) -> None:
    """A repeat that is not nested with the original keeps its figures, but not where they would be summed."""
    span.attributes = span.attributes | {"counted_elsewhere": span.usage.stated()}
    span.kind, span.usage, span.redundant = "span", Usage(), span.steps_logged


def _last_answers(exchange: Exchange, call_ids: set[str | None]) -> bool:
    """Whether the messages end with the result of a call that the reply itself asks for."""
    news, asked, _ = latest_turns(exchange.messages)
    return bool(news) and not asked and news[-1].role == "tool" and news[-1].call_id in call_ids


def _calls_in(session: SessionMemory, span_id: str, *kinds: str) -> Iterator[str]:
    waiting, seen = [span_id], {span_id}
    while waiting and len(seen) < MAX_DEPTH:
        for child in session.children.get(waiting.pop(), ()):
            kind = session.nodes[child].kind
            if kind in kinds:
                yield child
            elif kind == "span" and child not in seen:
                seen.add(child)
                waiting.append(child)

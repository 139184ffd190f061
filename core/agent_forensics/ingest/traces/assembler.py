"""Turns spans and log records into events, counting each call once in whatever order they come."""

from collections.abc import Iterable, Iterator
from operator import itemgetter

from agent_forensics.ingest.traces import span_events
from agent_forensics.ingest.traces.dialogue import Dialogue, latest_turns
from agent_forensics.ingest.traces.memory import Memory, SessionMemory
from agent_forensics.ingest.traces.model import Exchange, Log, Span
from agent_forensics.ingest.traces.placement import Placement
from agent_forensics.ingest.traces.span_tree import MAX_DEPTH, SpanTree
from agent_forensics.ingest.values import first, listing, mapping, stable_id
from agent_forensics.messages import Message, read_call, reply_data, spelled, text_of
from agent_forensics.model.events import DEFAULT_AGENT, Event, end_id
from agent_forensics.store.event_store import EventStore

_Order = tuple[int, int, int]  # time; then ends, starts and the ends of what took no time; then depth
_ENDS, _LEADS, _STARTS, _INSTANT_ENDS = range(4)


class Assembler:
    """Commit what `assemble` returns before calling it again; if that fails, make a new one."""

    def __init__(self, store: EventStore) -> None:
        self._memory = Memory(store)

    def assemble(self, spans: list[Span], logs: list[Log]) -> list[Event]:
        """The events that these add, in order of time. Any that came before add none."""
        self._memory.refresh()
        return _Assembly(self._memory, SpanTree(spans), logs).run()


class _Assembly:
    def __init__(self, memory: Memory, tree: SpanTree, logs: list[Log]) -> None:
        self._memory = memory
        self._tree = tree
        self._events: list[tuple[_Order, Event]] = []
        self._logs = tree.take_content(logs)
        tree.reconcile()
        self._placement = Placement(memory, tree, logs)
        self._checked = {(s.trace_id, s.parent_id, s.name) for s in tree.spans if s.kind == "guardrail"}

    def run(self) -> list[Event]:
        tree = self._tree
        self._placement.move_renamed()
        # A model call is taken as it starts, since the tools that it asks for may run inside its span.
        work: list[tuple[int, int, Span | Log]] = [(log.time // 1000, 0, log) for log in self._logs]
        work += [(s.start if s.kind == "llm" else s.end or s.start, -tree.depth[s], s) for s in tree.spans]
        for _, _, item in sorted(work, key=itemgetter(0, 1)):
            if isinstance(item, Log):
                self._log(item)
            else:
                self._span(item)
        return [event for _, event in sorted(self._events, key=itemgetter(0))]

    def _span(self, span: Span) -> None:
        session = self._placement.session_of_span(span)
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
            self._match_tool(span, session)
        depth, end = self._tree.depth[span], max(span.start, span.end)
        parent = self._tree.parent(span)  # rounded times can put a child just before it
        begins = parent.start if parent and span.start < parent.start < end else span.start
        last = (end, _ENDS if end > span.start else _INSTANT_ENDS, -depth)
        if span.tripped and (span.trace_id, span.id, span.tripped) not in self._checked:
            block = span_events.guardrail(span, session.id, span.tripped, allowed=False)
            block.event_id = block.span_id = stable_id(block.event_id)
            block.parent_span_id = span.id
            self._add(session, [block], last)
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
        dialogue = Dialogue(
            session,
            span.trace_id,
            span.id,
            span.parent_id,
            span.agent or DEFAULT_AGENT,
            span.start,
            span.user_id,
        )
        exchange, before = span.exchange, (span.start, _LEADS, 0)
        after = (max(span.start, span.end), _INSTANT_ENDS, 1)
        if span in self._tree.twins:
            _stand_aside(span)
            return
        counted_as = self._counted_already(span, session)
        own = {call.id for call in exchange.reply.calls} if exchange.reply else set()
        answered_inside = bool(own) and _last_answers(exchange, own)
        if not answered_inside:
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
        if answered_inside:
            session.note_requests(reply_data(exchange.reply).get("tool_calls"), span.start)
            self._add(session, dialogue.before_call(exchange, first=False), after)

    def _counted_already(self, span: Span, session: SessionMemory) -> str | None:
        """The span of a stored model call that this one wraps, lies in, or repeats."""
        if inside := next(_model_calls_in(session, span.id), None):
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

    def _match_tool(self, span: Span, session: SessionMemory) -> None:
        """Finds the model's request that a span carries out, which may show a plain span to be a tool."""
        plain = span.kind == "span"
        if plain and (span.model or session.children.get(span.id) or span.name in session.unmatched_tools):
            return
        if not span.call_id:
            open_calls = list(session.unanswered.items())
            if not plain:
                open_calls += [(key, call) for key, call in session.rebuilt.items() if call.at >= span.end]
            named = [
                (call.arguments != span.input, key) for key, call in open_calls if call.name == span.name
            ]
            span.call_id = min(named, key=itemgetter(0))[1] if named else None
        if span.call_id:
            rebuilt = session.rebuilt.get(span.call_id)
            span.kind = "span" if rebuilt and rebuilt.at >= span.start else "tool"
            request = session.requests.get(span.call_id)
            if request and request.name == span.name and not isinstance(span.input, dict):
                span.input = request.arguments or span.input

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
        else:
            key = stable_id(log.trace_id, log.span_id, log.time, log.name, spelled(log.data))
            event = Event(
                span_events.spelled_time(time), "log", service, log.name or "log", log.data, None, "",
                session.id, key, log.trace_id, key, log.span_id, level=log.level, user_id=log.user_id,
            )  # fmt: skip
            self._add(session, [event], (time, _LEADS, 0))

    def _add(self, session: SessionMemory, events: Iterable[Event], order: _Order) -> None:
        for event in events:
            if event.event_id not in session.event_ids:
                self._memory.note(session, event)
            self._events.append((order, event))


def _stand_aside(span: Span) -> None:
    """A repeat that is not nested with the original keeps its figures, but not where they would be summed."""
    usage = {"input_tokens": span.input_tokens, "output_tokens": span.output_tokens}
    span.attributes = span.attributes | {"counted_elsewhere": usage}
    span.input_tokens = span.output_tokens = span.cached_tokens = span.cache_write_tokens = span.cost_usd = (
        None
    )
    span.kind = "span"


def _last_answers(exchange: Exchange, call_ids: set[str | None]) -> bool:
    """Whether the messages end with the result of a call that the reply itself asks for."""
    news, asked, _ = latest_turns(exchange.messages)
    return bool(news) and not asked and news[-1].role == "tool" and news[-1].call_id in call_ids


def _model_calls_in(session: SessionMemory, span_id: str) -> Iterator[str]:
    waiting, seen = [span_id], {span_id}
    while waiting and len(seen) < MAX_DEPTH:
        for child in session.children.get(waiting.pop(), ()):
            kind = session.nodes[child].kind
            if kind == "llm":
                yield child
            elif kind == "span" and child not in seen:
                seen.add(child)
                waiting.append(child)

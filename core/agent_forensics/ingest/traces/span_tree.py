"""Uses what spans that arrive together can tell about each other, before any of them is stored."""

from collections import defaultdict
from collections.abc import Iterator

from agent_forensics.ingest.traces.model import Exchange, Log, Span
from agent_forensics.ingest.traces.repeats import Report, overlap, report_of, same_call
from agent_forensics.ingest.traces.tool_calls import stand_aside
from agent_forensics.ingest.traces.tool_names import tool_key
from agent_forensics.messages import spelled

MAX_DEPTH = 200  # ancestors beyond this are not looked at, which also ends any ring
_NEAR = 50  # calls of equal usage that are compared with each one


class SpanTree:
    """Some spans, once each, with their parents where those are among them."""

    def __init__(self, spans: list[Span]) -> None:
        self.by_id = {(span.trace_id, span.id): span for span in spans}
        self.spans = list(self.by_id.values())
        self.depth: dict[Span, int] = {}
        self.logs: defaultdict[Span, list[Log]] = defaultdict(list)  # whose content a span has taken
        self.twins: dict[Span, Span] = {}  # a span that repeats a model call, and the one that is kept

    def parent(self, span: Span) -> Span | None:
        return self.by_id.get((span.trace_id, span.parent_id)) if span.parent_id else None

    def ancestors(self, span: Span) -> Iterator[Span]:
        above = self.parent(span)
        for _ in range(MAX_DEPTH):
            if above is None or above is span:
                return
            yield above
            above = self.parent(above)

    def take_content(self, logs: list[Log]) -> list[Log]:
        """Gives model calls the content that was logged for them, and returns the other records."""
        others = []
        for log in _joined(logs):
            span = self.by_id.get((log.trace_id or "", log.span_id or ""))
            if span and span.kind == "llm" and log.exchange:
                self.logs[span].append(log)
                span.exchange.fill_from(log.exchange)
            else:
                others.append(log)
        return others

    def reconcile(self) -> None:
        """Hands names down from parents, and leaves one span for each model call."""
        wrapped: defaultdict[Span, list[Span]] = defaultdict(list)
        for span in self.spans:
            if span.kind == "agent":
                span.agent = span.agent or span.name.removeprefix("invoke_agent ")
        for span in self.spans:
            self.depth[span], direct = 0, span.kind == "llm"
            for above in self.ancestors(span):
                self.depth[span] += 1
                span.session, span.user_id = span.session or above.session, span.user_id or above.user_id
                span.agent = span.agent or above.agent
                span.conversation = above.conversation or span.conversation
                direct = direct and above.kind not in ("tool", "agent")
                if direct and above.kind == "llm":
                    wrapped[above].append(span)
        for outer, inside in wrapped.items():
            calls = [span for span in inside if span not in wrapped]
            if len(calls) == 1:
                _merge(calls[0], outer)
            if calls:
                outer.kind = "span"
        self._find_twins()
        self._join_tool_reports()

    def _join_tool_reports(self) -> None:
        """Gathers on one span what is said of a tool call by spans inside it, such as MCP's, and by logs."""
        repeats = [(span, outer) for span in self.spans if (outer := self._repeated_by(span))]
        for span, outer in sorted(repeats, key=lambda pair: -self.depth[pair[0]]):
            outer.input, outer.output = outer.input or span.input, outer.output or span.output
            outer.call_id, outer.status = outer.call_id or span.call_id, outer.status or span.status
            outer.error, span.steps_logged = outer.error or span.error, True
            stand_aside(span, outer.id)
        calls: dict[tuple[str | None, str], Span] = {}
        for span in self.spans:
            if span.settles_parent and span.status and (call := self.parent(span)):
                call.status, call.error, span.status, span.error = span.status, span.error, None, None
        for span in sorted((s for s in self.spans if s.steps_logged), key=lambda s: s.reporter == "logs"):
            if span.kind != "tool" or not span.call_id:
                continue
            kept = calls.setdefault((span.session, span.call_id), span)
            if kept.reporter != span.reporter and overlap(span.start, span.end, kept.start, kept.end):
                kept.input, kept.output = span.input or kept.input, kept.output or span.output
                kept.status, kept.error = span.status or kept.status, span.error or kept.error
                span.input = span.output = None
                stand_aside(span, kept.id)

    def _repeated_by(self, span: Span) -> Span | None:
        """The tool call that a span lies directly in, if that is the same call."""
        outer = self.parent(span) if span.kind == "tool" else None
        if not outer or outer is span or outer.kind != "tool" or tool_key(outer.name) != tool_key(span.name):
            return None
        return None if span.call_id and outer.call_id not in (None, span.call_id) else outer

    def _find_twins(self) -> None:
        by_usage: defaultdict[tuple[int | None, int | None], list[tuple[Span, Report]]] = defaultdict(list)
        for span in sorted(self.spans, key=lambda span: span.start):
            if span.kind != "llm" or not (any(span.tokens) or span.status == "error"):
                continue
            alike, report = by_usage[span.tokens], report_of(span)
            for kept, earlier in reversed(alike[-_NEAR:]):
                if same_call(report, earlier):
                    _merge(kept, span)
                    self.twins[span] = kept
                    alike.remove((kept, earlier))  # or it would also swallow a like call that ran beside it
                    break
            else:
                alike.append((span, report))


def _joined(logs: list[Log]) -> list[Log]:
    """The records, with the content of each model call gathered on the first of its own."""
    kept, seen = [], set()
    gathering: dict[tuple[str | None, str], Log] = {}
    for log in logs:
        if not (log.exchange and log.span_id):
            kept.append(log)
        elif (key := (log.trace_id, log.span_id, log.time, spelled(log.exchange))) not in seen:
            seen.add(key)
            first = gathering.get((log.trace_id, log.span_id))
            if first is None or first.exchange.reply:  # the span may be one around several calls
                kept.append(log)
                gathering[log.trace_id, log.span_id] = log
            else:
                first.exchange.messages = first.exchange.messages + log.exchange.messages
                first.exchange.fill_from(log.exchange)
                first.exchange.system = first.exchange.system or log.exchange.system
                first.replied_at = log.time
    return kept


def _merge(kept: Span, other: Span) -> None:
    """Moves to one span whatever only the other knows of their model call."""
    kept.exchange.fill_from(other.exchange)
    other.exchange = Exchange()
    kept.settings, kept.tools = other.settings | kept.settings, kept.tools or other.tools
    kept.model, kept.provider = kept.model or other.model, kept.provider or other.provider
    kept.take_usage(other.usage)

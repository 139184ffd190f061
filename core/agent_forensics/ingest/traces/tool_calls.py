"""Ties a tool's span to the model's request for it, so that the call counts once."""

from agent_forensics.ingest.traces.model import Span
from agent_forensics.ingest.traces.repeats import overlap
from agent_forensics.ingest.traces.session_memory import Request, SessionMemory
from agent_forensics.ingest.traces.tool_names import tool_key
from agent_forensics.ingest.values import mapping


def match_tool(span: Span, session: SessionMemory) -> None:
    """Finds the request that a span carries out, which may show a plain span to be a tool, or the reverse."""
    if span.steps_logged:
        _match_other_report(span, session)
        return
    plain = span.kind == "span"
    if plain and (
        span.model or session.children.get(span.id) or tool_key(span.name) in session.unmatched_tools
    ):
        return
    if any(
        session.tool_spans.get(child) == tool_key(span.name) for child in session.children.get(span.id, ())
    ):
        span.kind = "span"  # the call was stored from the span inside this one
        return
    if span.call_id not in session.requests and (request_id := _request_for(span, session)):
        span.call_id = request_id
    if span.call_id:
        rebuilt = session.rebuilt.get(span.call_id)
        span.kind = "span" if rebuilt and rebuilt.at >= span.start else "tool"
        request = session.requests.get(span.call_id)
        if request and tool_key(request.name) == tool_key(span.name) and not mapping(span.input):
            span.input = request.arguments or span.input


def stand_aside(span: Span, kept_id: str) -> None:
    """Makes the second report of a tool call a plain span inside the first."""
    span.kind, span.status, span.error, span.call_id = "span", None, None, None
    if span.reporter == "logs":
        span.parent_id, span.redundant = kept_id, span.input is None and span.output is None


def _match_other_report(span: Span, session: SessionMemory) -> None:
    if span.kind != "tool" or not span.call_id:
        return
    ran = session.tool_runs.get(span.call_id)
    if ran and ran.span_id != span.id and overlap(span.start, span.end, ran.start, ran.end):
        stand_aside(span, ran.span_id)
    elif not span.status and (inside := session.outcomes.get(span.id)):
        span.status, span.error = inside.status, inside.error


def _request_for(span: Span, session: SessionMemory) -> str | None:
    open_calls = list(session.unanswered.items())
    if span.kind == "tool":
        open_calls += [(key, call) for key, call in session.rebuilt.items() if call.at >= span.end]
    fitting = [(_fit(span, call), key) for key, call in open_calls]
    best = max(fitting, key=lambda pair: pair[0], default=None)
    return best[1] if best and any(best[0]) else None


def _fit(span: Span, request: Request) -> tuple[bool, ...]:
    """The signs that a span carries out a request, the surest first; none if they are too few."""
    named, alike = request.name == span.name, tool_key(request.name) == tool_key(span.name)
    same_input = request.arguments == span.input
    if span.call_id:  # one of the instrumentor's own, or that of a request which is yet to come
        enough = alike and (same_input or not (span.input and request.arguments))
    elif span.kind == "span":
        enough = named or (alike and same_input)
    else:
        enough = alike or (same_input and bool(span.input))
    return (alike, same_input, named) if enough else ()

"""Which span the running code is inside."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast
from weakref import ref

from agent_forensics.recording.spans import Span, SpanOwner, current_span, in_pool

_MOST_ANNOUNCED = 64
# Weak, or a thread's last span would keep its recorder's file open.
_announced: ContextVar[tuple[ref[Span], ...]] = ContextVar("agent_forensics.announced", default=())


def announced(span: Span) -> Span:
    """Lets the running code find a span that a callback begins for it, and may never enter."""
    _announced.set(tuple(map(ref, (span, *announced_spans()[:_MOST_ANNOUNCED]))))
    return span


def entered_spans() -> list[Span]:
    """The running spans of any session around the running code, innermost first."""
    spans: list[Span] = []
    span = current_span.get()
    while span and span not in spans:
        if not span.left_behind and span.running:
            spans.append(span)
        span = span.outer
    return spans


def announced_spans() -> list[Span]:
    """The running spans that were begun for the running code and not entered, newest first."""
    spans = (link() for link in _announced.get())
    return [span for span in spans if span and span.running and not span.was_entered]


def enclosing_span(recorder: SpanOwner, session_id: str) -> Span | None:
    """The innermost span of this session around the running code."""
    span = current_span.get()
    if span is None:
        return _span_behind_pool(recorder, session_id) if recorder.entered and in_pool() else None
    while span and (span.left_behind or span.session_id != session_id):
        span = span.outer
    return span


@contextmanager
def nested_under(find: Callable[[], Span | None]) -> Iterator[None]:
    """For a framework that calls back from tasks of its own, where entering a span would reach nobody."""
    token = current_span.set(cast(Span, _Signpost(find, current_span.get())))
    try:
        yield
    finally:
        current_span.reset(token)


class _Signpost:
    """Sends `enclosing_span` on to whichever span is open when it looks."""

    left_behind = True

    def __init__(self, find: Callable[[], Span | None], otherwise: Span | None) -> None:
        self._find = find
        self._otherwise = otherwise

    @property
    def outer(self) -> Span | None:
        return self._find() or self._otherwise


def _span_behind_pool(recorder: SpanOwner, session_id: str) -> Span | None:
    """Thread pools do not carry context over. If only one span can have sent the work, it is the parent."""
    spans = [span for span in list(recorder.entered) if span.session_id == session_id]
    outer = {span.outer for span in spans}
    innermost = [span for span in spans if span not in outer]
    return innermost[0] if len(innermost) == 1 else None


def otel_ids() -> tuple[str, str] | None:
    """The trace and span of the active OpenTelemetry span, if the agent uses OpenTelemetry."""
    current = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if current and (context := current().get_span_context()).is_valid:
        return f"{context.trace_id:032x}", f"{context.span_id:016x}"
    return None

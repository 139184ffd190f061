"""Tells one model call that two instrumentors report from two calls that only look alike."""

from typing import NamedTuple

from agent_forensics.capture.alike import is_alike
from agent_forensics.ingest.traces.model import Span

_ROUNDING = 2000  # microseconds, as some programs keep time in milliseconds


class Report(NamedTuple):
    """What one span says of a model call, besides its token counts. Anything may be unknown."""

    reporter: str
    start: int
    end: int
    trace_id: str | None
    has_parent: bool
    response_id: str | None
    model: str | None
    session: str | None
    user_id: str | None
    reply: str


def report_of(span: Span) -> Report:
    reply = span.exchange.reply
    return Report(
        span.reporter, span.start, span.end, span.trace_id, span.parent_id is not None, span.response_id,
        span.model, span.session or span.conversation, span.user_id, reply.text if reply else "",
    )  # fmt: skip


def overlap(start: int, end: int, other_start: int, other_end: int) -> bool:
    """Whether two stretches of time meet. An end that is unknown is 0."""
    return max(start, other_start) <= min(end or start, other_end or other_start) + _ROUNDING


def at_once(one: Report, other: Report) -> bool:
    """Whether two instrumentors made these reports at the same time."""
    known = one.reporter != other.reporter and one.start and other.start
    return bool(known) and one.start <= other.end and other.start <= one.end


def same_call(one: Report, other: Report) -> bool:
    """Whether two reports with equal token counts are of one call. If in doubt they are not."""
    if not at_once(one, other) or _differ(one.user_id, other.user_id):
        return False
    apart = one.trace_id != other.trace_id
    if apart and _differ(one.session, other.session):
        return False
    if one.response_id and other.response_id:
        return one.response_id == other.response_id
    if one.reply.strip() and other.reply.strip() and not is_alike(one.reply.strip(), other.reply.strip()):
        return False
    # One of them may add a provider or a date to the model's name.
    if one.model and other.model and one.model not in other.model and other.model not in one.model:
        return False
    # An instrumentor that does not see the other's context makes each call a trace of its own.
    if apart and one.has_parent and other.has_parent and not (one.reply and other.reply):
        return False
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared >= 0.9 * min(one.end - one.start, other.end - other.start) - _ROUNDING


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)

"""MLflow traces: `Trace.to_json()` of versions 2 and 3, the API's answers, and rows from `search_traces`."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.otlp import from_flat, reading
from agent_forensics.ingest.otlp.wire import Export
from agent_forensics.ingest.traces.content import fail, take_metadata
from agent_forensics.ingest.traces.model import Score, Span
from agent_forensics.ingest.values import first, listing, mapping, unquoted, word
from agent_forensics.messages import parsed
from agent_forensics.model.text import plural


class MLflow(Format):
    title = "MLflow"

    @staticmethod
    def recognises(record: Any) -> bool:
        info = _parts(next(iter(listing(mapping(record).get("traces"))), record))[0]
        located = info.keys() & {"trace_location", "experiment_id", "trace_metadata", "request_metadata"}
        return bool(located and first(info, "trace_id", "request_id"))

    def read(self, record: Any) -> None:
        for trace in listing(mapping(record).get("traces")) or [record]:
            if not self.recognises(trace):
                raise ForensicsError("not an MLflow trace")
            self._trace(*_parts(trace))

    def _trace(self, info: dict[str, Any], listed: list[Any]) -> None:
        trace_id = str(first(info, "trace_id", "request_id"))
        found = reading.read(Export([from_flat.decode_span(span) for span in listed if mapping(span)]))
        spans = found.spans or [self._without_spans(trace_id, info)]
        about, tags = _pairs(first(info, "trace_metadata", "request_metadata")), _pairs(info.get("tags"))
        own = {key: value for key, value in (about | tags).items() if not key.startswith("mlflow.")}
        for span in spans:
            span.trace_id = trace_id  # the id that MLflow shows
            span.conversation = word((tags | about).get("mlflow.trace.session")) or span.conversation
            span.user_id = word((tags | about).get("mlflow.trace.user")) or span.user_id
            take_metadata(span, own)
        assessments = map(mapping, listing(parsed(info.get("assessments"))))
        spans[0].scores += [
            _score(given) for given in assessments if given.get("feedback") and given.get("valid", True)
        ]
        self.batch.add_spans(spans, [])
        if left_out := len(listed) - len(found.spans):
            raise ForensicsError(f"left out {plural(left_out, 'span')} with no ids or in the wrong shape")

    def _without_spans(self, trace_id: str, info: dict[str, Any]) -> Span:
        span = Span(
            trace_id, trace_id, None, "trace", self.moment(first(info, "request_time", "timestamp_ms")), 0
        )
        span.input = unquoted(first(info, "request_preview", "request"))
        span.output = unquoted(first(info, "response_preview", "response"))
        span.unread = "trace without its spans"
        if first(info, "state", "status") == "ERROR":
            fail(span, None, "")
        return span


def _parts(record: Any) -> tuple[dict[str, Any], list[Any]]:
    """A trace's description, and its spans. A row of a table has both beside the whole trace, as text."""
    trace = mapping(record)
    if (inner := mapping(parsed(trace.get("trace")))).keys() & {"info", "trace_info"}:
        trace = inner
    spans = mapping(trace.get("data")).get("spans") or parsed(trace.get("spans"))
    return mapping(first(trace, "info", "trace_info")) or trace, listing(spans)


def _pairs(given: Any) -> dict[str, Any]:
    given = parsed(given)
    return mapping(given) or {
        str(pair.get("key")): pair.get("value") for pair in map(mapping, listing(given))
    }


def _score(assessment: dict[str, Any]) -> Score:
    name = word(first(assessment, "assessment_name", "name")) or "feedback"
    return Score(name, mapping(assessment["feedback"]).get("value"), assessment.get("rationale"))

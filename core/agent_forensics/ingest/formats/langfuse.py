"""Langfuse: a downloaded trace, the API's answers, or an export with an observation or score a line."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.otlp.vocabularies.langfuse import read_observation
from agent_forensics.ingest.traces.content import take_metadata, unwrap_result
from agent_forensics.ingest.traces.model import Log, Score, Span
from agent_forensics.ingest.values import amount, first, listing, mapping, word
from agent_forensics.messages import parsed
from agent_forensics.model.text import plural


class Langfuse(Format):
    title = "Langfuse"

    @staticmethod
    def recognises(record: Any) -> bool:
        head = next(iter(listing(mapping(record).get("data"))), record)
        return _is_trace(head) or _is_observation(head) or _is_score(head)

    def read(self, record: Any) -> None:
        spans, logs, left_out = [], [], 0
        for item in listing(mapping(record).get("data")) or [record]:
            if _is_observation(item):
                spans.append(self._span(_plain(item), {}))
            elif _is_score(item):
                logs.append(_score(_plain(item), None))
            elif _is_trace(item):
                trace = _plain(mapping(item.get("trace")) or item)
                listed = item.get("observations") or trace.get("observations")
                observations = [_plain(o) for o in listing(listed) if not isinstance(o, str)]
                left_out += sum(not o.get("id") for o in observations)
                # A trace alone still tells which session its observations belong to.
                alone = trace | {"starttime": trace.get("timestamp"), "type": "EVENT", "metadata": None}
                spans += [self._span(o, trace) for o in observations or [alone] if o.get("id")]
                scores = map(_plain, listing(item.get("scores") or trace.get("scores")))
                logs += [_score(score, word(trace.get("id"))) for score in scores if score]
            else:
                left_out += 1
        self.batch.add_spans(spans, logs)
        if left_out:
            raise ForensicsError(f"left out {plural(left_out, 'record')}: not a trace, observation or score")

    def _span(self, seen: dict[str, Any], trace: dict[str, Any]) -> Span:
        get, kind = seen.get, str(seen.get("type")).strip().upper()
        span = Span(
            str(get("traceid") or trace.get("id")), str(seen["id"]), word(get("parentobservationid")),
            word(get("name")) or kind.lower(), self.moment(get("starttime")), self.moment(get("endtime")),
            service=word(trace.get("name")), model=word(first(seen, "model", "providedmodelname")),
            conversation=word(trace.get("sessionid") or get("sessionid")),
            user_id=word(trace.get("userid") or get("userid")),
        )  # fmt: skip
        span.agent = word(mapping(parsed(get("metadata"))).get("lc_agent_name"))
        about = {key: trace[key] for key in ("environment", "release", "version") if trace.get(key)}
        take_metadata(span, about | mapping(parsed(trace.get("metadata"))), trace.get("tags") or get("tags"))
        older = mapping(get("usage"))
        cost = mapping(parsed(get("costdetails"))).get("total") or first(
            seen, "calculatedtotalcost", "totalcost"
        )
        observed = {
            "type": kind, "input": get("input"), "output": get("output"), "level": get("level"),
            "status_message": get("statusmessage"), "model_parameters": get("modelparameters"),
            "usage_details": mapping(parsed(get("usagedetails"))) or {
                "input": older.get("input") or first(seen, "prompttokens", "inputusage"),
                "output": older.get("output") or first(seen, "completiontokens", "outputusage"),
            },
            "cost_details": {} if kind == "EVENT" else {"total": cost},  # a trace's is only a sum
        }  # fmt: skip
        read_observation(span, observed)
        if span.kind != "llm":
            unwrap_result(span)
        span.finished = bool(span.end or kind == "EVENT" or span.status or get("output") or any(span.tokens))
        return span


def _is_trace(record: Any) -> bool:
    fields = mapping(record)
    if isinstance(fields.get("observations"), list):
        return "id" in fields or "id" in mapping(fields.get("trace"))
    return {"id", "timestamp", "public", "tags"} <= fields.keys()


def _is_observation(record: Any) -> bool:
    fields = mapping(record)
    linked = first(fields, "traceId", "trace_id") and first(fields, "startTime", "start_time")
    return bool(linked and fields.get("id") and fields.get("type"))


def _is_score(record: Any) -> bool:
    fields = mapping(record)
    about = first(fields, "traceId", "trace_id", "sessionId", "session_id") or mapping(fields.get("subject"))
    return bool(about and fields.get("name") and first(fields, "dataType", "data_type"))


def _plain(record: Any) -> dict[str, Any]:
    """Keys are camelCase or snake_case, depending on what exported them."""
    return {key.replace("_", "").lower(): value for key, value in mapping(record).items()}


def _score(given: dict[str, Any], trace_id: str | None) -> Log:
    kind, value = str(given.get("datatype")).upper(), given.get("value")
    if kind == "BOOLEAN":
        value = value if (number := amount(value)) is None else bool(number)
    elif kind != "NUMERIC":
        value = first(given, "stringvalue", "value")
    subject = _plain(given.get("subject"))
    named = {str(subject.get("kind")).lower(): subject.get("id")}
    trace_id = word(given.get("traceid") or subject.get("traceid") or named.get("trace")) or trace_id
    session = None if trace_id else word(given.get("sessionid") or named.get("session"))
    return Log(trace_id, session=session, scores=[Score(str(given.get("name")), value, given.get("comment"))])

"""Langfuse: a downloaded trace, the API's answers, or an export with one observation on each line."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.traces.content import exchange_of, fail, unwrap_result
from agent_forensics.ingest.traces.model import Span, SpanKind
from agent_forensics.ingest.values import amount, count, first, listing, mapping, word
from agent_forensics.messages import parsed
from agent_forensics.model.text import plural

_KINDS: dict[str, SpanKind] = {
    "GENERATION": "llm", "TOOL": "tool", "AGENT": "agent", "RETRIEVER": "retrieval", "GUARDRAIL": "guardrail",
}  # fmt: skip
_CACHE_WRITES = ("cache_creation", "cache_write")


class Langfuse(Format):
    title = "Langfuse"

    @staticmethod
    def recognises(record: Any) -> bool:
        head = next(iter(listing(mapping(record).get("data"))), record)
        return _is_trace(head) or _is_observation(head)

    def read(self, record: Any) -> None:
        spans, unread = [], 0
        for item in listing(mapping(record).get("data")) or [record]:
            if _is_observation(item):
                spans.append(self._timed(_plain(item), {}))
            elif _is_trace(item):
                trace = _plain(mapping(item.get("trace")) or item)
                listed = item.get("observations") or trace.get("observations")
                observations = [_plain(o) for o in listing(listed) if not isinstance(o, str)]
                unread += sum(not o.get("id") for o in observations)
                # A trace alone still tells which session its observations belong to.
                alone = (
                    [] if observations else [trace | {"starttime": trace.get("timestamp"), "type": "EVENT"}]
                )
                spans += [self._timed(o, trace) for o in observations + alone if o.get("id")]
            else:
                unread += 1
        self.batch.add_spans(spans, [])
        if unread:
            raise ForensicsError(f"left out {plural(unread, 'record')}: neither a trace nor an observation")

    def _timed(self, seen: dict[str, Any], trace: dict[str, Any]) -> Span:
        return _span(seen, trace, self.moment(seen.get("starttime")), self.moment(seen.get("endtime")))


def _is_trace(record: Any) -> bool:
    fields = mapping(record)
    if isinstance(fields.get("observations"), list):
        return "id" in fields or "id" in mapping(fields.get("trace"))
    return {"id", "timestamp", "public", "tags"} <= fields.keys()


def _is_observation(record: Any) -> bool:
    fields = mapping(record)
    linked = first(fields, "traceId", "trace_id") and first(fields, "startTime", "start_time")
    return bool(linked and fields.get("id") and fields.get("type"))


def _plain(record: Any) -> dict[str, Any]:
    """Keys are camelCase or snake_case, depending on what exported them."""
    return {key.replace("_", "").lower(): value for key, value in mapping(record).items()}


def _json(value: Any) -> Any:
    """Downloads spell values as JSON text, and a trace's own input twice over."""
    if isinstance(value, str) and value.startswith('"'):
        once = parsed(f"[{value}]")
        value = once[0] if isinstance(once, list) and len(once) == 1 else value
    return parsed(value)


def _span(seen: dict[str, Any], trace: dict[str, Any], start: int, end: int) -> Span:
    kind, metadata = str(seen.get("type")).strip().upper(), mapping(parsed(seen.get("metadata")))
    span = Span(
        str(seen.get("traceid") or trace.get("id")), str(seen["id"]), word(seen.get("parentobservationid")),
        word(seen.get("name")) or kind.lower(), start, end,
        _KINDS.get(kind, "span"), service=word(trace.get("name")), agent=word(metadata.get("lc_agent_name")),
        conversation=word(trace.get("sessionid") or seen.get("sessionid")),
        user_id=word(trace.get("userid") or seen.get("userid")),
        input=_json(seen.get("input")), output=_json(seen.get("output")),
    )  # fmt: skip
    _note_usage(span, seen)
    if str(seen.get("level")).strip().upper() == "ERROR":
        fail(span, None, str(seen.get("statusmessage") or ""))
    span.finished = bool(span.end or kind == "EVENT" or span.status or span.output or span.input_tokens)
    span.model = word(first(seen, "model", "providedmodelname"))
    if span.kind == "llm":
        span.exchange = exchange_of(span.input, span.output)
        settings = mapping(parsed(seen.get("modelparameters")))
        span.settings = {key: value for key, value in settings.items() if value is not None}
        span.input, span.output = None if span.exchange.messages else span.input, None
    else:
        unwrap_result(span)
    return span


def _note_usage(span: Span, seen: dict[str, Any]) -> None:
    """Langfuse's usage keys do not overlap: `input` leaves out `input_cache_read`, and so on."""
    stated = mapping(parsed(seen.get("usagedetails"))) or {
        "input": mapping(seen.get("usage")).get("input") or first(seen, "prompttokens", "inputusage"),
        "output": mapping(seen.get("usage")).get("output") or first(seen, "completiontokens", "outputusage"),
    }
    usage = {key: count(value) or 0 for key, value in stated.items() if not key.startswith("total")}
    if any(usage.values()):
        received = {key: n for key, n in usage.items() if "output" in key or key.startswith("completion")}
        sent = {key: n for key, n in usage.items() if "input" in key or key.startswith(("prompt", "cache"))}
        span.input_tokens, span.output_tokens = sum(sent.values()), sum(received.values())
        writes = sum(n for key, n in sent.items() if any(part in key for part in _CACHE_WRITES))
        reads = sum(n for key, n in sent.items() if "cache" in key) - writes
        span.cached_tokens, span.cache_write_tokens = reads or None, writes or None
    total = mapping(parsed(seen.get("costdetails"))).get("total") or first(
        seen, "calculatedtotalcost", "totalcost"
    )
    if seen.get("type") != "EVENT":  # a trace's total is the sum of its observations'
        span.cost_usd = amount(total) or None

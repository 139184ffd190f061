"""What the Langfuse SDKs put on a span. Its exports hold the same observations, and are read through this."""

from typing import Any

from agent_forensics.ingest.otlp.vocabularies.flattened import under
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import (
    arguments_in,
    fail,
    take_metadata,
    take_request,
    take_response,
)
from agent_forensics.ingest.traces.model import Span, SpanKind
from agent_forensics.ingest.values import amount, count, first, mapping, unquoted, word
from agent_forensics.messages import Usage, parsed, read_usage

PREFIXES: tuple[str, ...] = ("langfuse.",)
_KINDS: dict[str, SpanKind] = {
    "generation": "llm", "tool": "tool", "agent": "agent", "retriever": "retrieval", "guardrail": "guardrail",
}  # fmt: skip
_CACHE_WRITES = ("cache_creation", "cache_write")


def read(span: Span, attributes: Attributes) -> bool:
    ours = under(attributes, "langfuse.")
    if not ours:
        return False
    span.conversation = word(ours.get("session.id")) or span.conversation
    span.user_id = span.user_id or word(ours.get("user.id"))
    metadata: Attributes = {key: ours[key] for key in ("environment", "release", "version") if key in ours}
    metadata |= mapping(parsed(ours.get("trace.metadata")))
    metadata |= {key: unquoted(value) for key, value in under(ours, "trace.metadata.").items()}
    take_metadata(span, metadata, ours.get("trace.tags"))
    observed = under(ours, "observation.")
    if own := mapping(parsed(observed.get("metadata"))) | under(observed, "metadata."):
        span.agent = span.agent or word(unquoted(own.get("lc_agent_name")))
        span.attributes["metadata"] = own
    if "type" not in observed:  # another instrumentor's span, to which the SDK has added only the above
        span.attributes |= {f"langfuse.observation.{key}": value for key, value in observed.items()}
        return False
    for key in ("input", "output"):
        observed.setdefault(key, ours.get(f"trace.{key}"))
    span.model = span.model or word(first(observed, "model.name", "model"))
    read_observation(span, observed | {"model_parameters": observed.get("model.parameters")})
    return True


def read_observation(span: Span, observed: dict[str, Any]) -> None:
    """Takes an observation's fields, named in snake case."""
    get = observed.get
    span.kind = _KINDS.get(str(get("type")).strip().lower(), span.kind)
    span.take_usage(_usage(mapping(parsed(get("usage_details")))))
    span.take_usage(Usage(cost_usd=amount(mapping(parsed(get("cost_details"))).get("total")) or None))
    if str(get("level")).strip().upper() == "ERROR":
        fail(span, None, str(get("status_message") or ""))
    given, answer = arguments_in(unquoted(get("input"))), unquoted(get("output"))
    if span.kind == "llm":
        settings = mapping(parsed(get("model_parameters")))
        span.settings |= {key: value for key, value in settings.items() if value is not None}
        take_request(span, given)
        take_response(span, answer)
    else:
        span.input = span.input if given is None else given
        span.output = span.output if answer is None else answer


def _usage(stated: dict[str, Any]) -> Usage:
    """Unless they are OpenAI's own, the counts do not overlap: `input` leaves out `input_cache_read`."""
    if any(isinstance(value, dict) for value in stated.values()):
        return read_usage(stated)
    usage = {key: count(value) or 0 for key, value in stated.items() if not key.startswith("total")}
    if not any(usage.values()):
        return Usage()
    received = {key: n for key, n in usage.items() if "output" in key or key.startswith("completion")}
    sent = {key: n for key, n in usage.items() if "input" in key or key.startswith(("prompt", "cache"))}
    writes = sum(n for key, n in sent.items() if any(part in key for part in _CACHE_WRITES))
    reads = sum(n for key, n in sent.items() if "cache" in key) - writes
    for_an_hour = sum(n for key, n in sent.items() if "1h" in key)
    return Usage(
        sum(sent.values()), sum(received.values()), reads or None, writes or None, for_an_hour or None
    )

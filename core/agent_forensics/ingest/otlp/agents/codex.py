"""Codex. Its logs tell its calls. Its spans, some thousands a run, only time its own functions."""

from agent_forensics.ingest.codex_output import read_output
from agent_forensics.ingest.otlp.agents.base import Agent, is_false
from agent_forensics.ingest.otlp.wire import Attributes, WireLog, WireSpan
from agent_forensics.ingest.tool_results import Result
from agent_forensics.ingest.traces.content import fail
from agent_forensics.ingest.traces.model import Log, Span
from agent_forensics.ingest.values import count, first, word
from agent_forensics.messages import parsed, read_usage

_STREAM = ("codex.sse_event", "codex.websocket_event")
_REQUESTS = ("codex.api_request", "codex.websocket_request")
_BOOKKEEPING = (
    *_STREAM,
    *_REQUESTS,
    "codex.startup_phase",
    "codex.turn_ttft",
    "codex.guardian_probe_comparison",
)
_COUNTS = ("input_token_count", "output_token_count", "cached_token_count", "cache_write_token_count")


class Codex(Agent):
    @staticmethod
    def wrote_span(wire: WireSpan) -> bool:
        return wire.scope.startswith("codex") and wire.resource.get("telemetry.sdk.language") == "rust"

    @staticmethod
    def wrote_log(wire: WireLog) -> bool:
        return str(wire.attributes.get("event.name")).startswith("codex.")

    def read_span(self, wire: WireSpan, span: Span) -> None:
        self.reading.passed_over["Codex's own spans (its calls are in its logs)"] += 1

    def read_log(self, wire: WireLog, log: Log) -> None:
        given = wire.attributes
        get, log.name = given.get, given["event.name"]
        log.session = word(first(given, "conversation.id", "thread_id")) or log.session
        log.user_id = log.user_id or word(first(given, "user.account_id", "user.email"))
        status = count(get("http.response.status_code")) or 0
        if log.name in _STREAM and get("input_token_count") is not None:
            self.call(log, "llm", get("model"), None).usage = read_usage(
                {key.replace("_token_count", "_tokens"): get(key) for key in _COUNTS}
            )
        elif log.name in (*_STREAM, *_REQUESTS) and (get("error.message") or status >= 400):
            if get("endpoint") == "/models":
                self.reading.logs.append(log)
            else:
                call = self.call(log, "llm", get("model"), get("duration_ms"))
                fail(call, word(status or None), word(get("error.message")) or "")
        elif log.name == "codex.tool_result":
            self._tool(log, given)
        elif log.name == "codex.tool_decision":
            approved = str(get("decision")).startswith("approved")
            self.decided(log, get("tool_name"), by_person=approved and str(get("source")).lower() == "user")
        elif log.name == "codex.user_prompt":
            self.user_said(log, get("prompt"))
        elif log.name in _BOOKKEEPING:
            self.reading.passed_over[log.name] += 1
        else:
            log.understood = log.name == "codex.conversation_starts"
            self.reading.logs.append(log)

    def _tool(self, log: Log, given: Attributes) -> None:
        call = self.call(log, "tool", given.get("tool_name"), given.get("duration_ms"))
        text = word(given.get("output")) or ""
        call.call_id, call.input = word(given.get("call_id")), parsed(given.get("arguments"))
        result = Result(parsed(text) or None, "error" if is_false(given.get("success")) else None)
        read_output(result)
        call.output, call.status = result.data(), result.status
        if call.name == "exec" and text.startswith("Script "):  # each call that a script makes is logged too
            call.kind = "span"

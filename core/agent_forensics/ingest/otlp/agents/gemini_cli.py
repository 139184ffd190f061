"""Gemini CLI. Only its logs tell every call with its tokens and outcome, so its spans stay plain."""

from agent_forensics.ingest.otlp.agents.base import Agent, Reading, is_false
from agent_forensics.ingest.otlp.vocabularies import genai
from agent_forensics.ingest.otlp.wire import Attributes, WireLog, WireSpan
from agent_forensics.ingest.traces.content import fail, take_request, take_response
from agent_forensics.ingest.traces.dialogue import latest_turns
from agent_forensics.ingest.traces.model import Log, Span
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import Usage, parsed, read_usage

_PREFIX = "gemini_cli."
_DETAILS = "gen_ai.client.inference.operation.details"
_BOOKKEEPING = (
    "startup_stats",
    "ripgrep_fallback",
    "file_operation",
    "edit_strategy",
    "plan.approval_mode_duration",
)
_COUNTS = {
    "input_token_count": "prompt_token_count", "output_token_count": "candidates_token_count",
    "tool_token_count": "tool_use_prompt_token_count",
}  # fmt: skip


class GeminiCli(Agent):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._answered: Span | None = None
        self._ran: list[Span] = []  # tool calls, whose results show only in the next request

    @staticmethod
    def wrote_span(wire: WireSpan) -> bool:
        return wire.scope == "gemini-cli"

    @staticmethod
    def wrote_log(wire: WireLog) -> bool:
        name = str(wire.attributes.get("event.name"))
        return name.startswith(_PREFIX) or (name == _DETAILS and str(wire.body).startswith("GenAI operation"))

    def read_span(self, wire: WireSpan, span: Span) -> None:
        span.kind, span.suspect, span.usage, span.model = "span", False, Usage(), None
        span.name, span.call_id, span.attributes, span.steps_logged = wire.name, None, {}, True
        if wire.name == "llm_call":
            span.input = None  # the whole conversation again, which the logs have
        self.reading.spans.append(span)

    def read_log(self, wire: WireLog, log: Log) -> None:
        given = wire.attributes
        get, name = given.get, log.name.removeprefix(_PREFIX)
        if name in ("api_response", "api_error"):
            self._model_call(log, given, failed=name == "api_error")
        elif name == "tool_call":
            self._tool(log, given)
        elif name == "user_prompt":
            self.user_said(log, get("prompt"))
        elif name == _DETAILS and self._answered:
            self._answered.exchange.system = genai.instructions_in(given)
            take_request(self._answered, get("gen_ai.input.messages"))
            self._answered = None
        elif name in ("api_request", _DETAILS, *_BOOKKEEPING):
            if name == "api_request":
                self._take_results(get("request_text"))
            self.reading.passed_over[log.name] += 1
        else:
            log.understood = name in ("config", "model_routing", "chat_compression", "tool_output_truncated")
            self.reading.logs.append(log)

    def _model_call(self, log: Log, given: Attributes, *, failed: bool) -> None:
        get = given.get
        call = self._answered = self.call(log, "llm", first(given, "model", "model_name"), get("duration_ms"))
        call.usage = read_usage(
            {_COUNTS.get(key, key): value for key, value in given.items() if "token" in key}
        )
        call.exchange.finish_reason = word(next(iter(listing(get("finish_reasons"))), None))
        take_response(call, get("response_text"))
        if failed:
            message = word(first(given, "error.message", "error")) or ""
            fail(call, word(first(given, "error_type", "status_code")), message)

    def _tool(self, log: Log, given: Attributes) -> None:
        get = given.get
        call = self.call(log, "tool", get("function_name"), get("duration_ms"))
        call.input = parsed(get("function_args"))
        if type(code := mapping(parsed(get("metadata"))).get("exitCode")) is int:
            call.output, call.status = {"exit_code": code}, "error" if code else None
        if get("decision") == "reject" or get("error_type") == "policy_violation":
            call.status, call.output = "blocked", get("error")
        elif is_false(get("success")):
            fail(call, word(get("error_type")), word(get("error")) or "")
        self._ran.append(call)

    def _take_results(self, request: object) -> None:
        ran, self._ran, self._answered = self._ran, [], None
        results = [turn for turn in latest_turns(listing(parsed(request)))[0] if turn.role == "tool"]
        if [result.name for result in results] == [call.name for call in ran]:
            for call, result in zip(ran, results, strict=True):
                call.call_id = result.call_id
                call.output = mapping(call.output) | mapping(result.result) or result.result

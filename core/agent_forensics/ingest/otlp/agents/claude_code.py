"""Claude Code. Its logs and its spans each tell every call, and a user may switch on either or both."""

from typing import Any

from agent_forensics.ingest.otlp.agents.base import Agent, Reading, is_false, shown
from agent_forensics.ingest.otlp.wire import Attributes, WireLog, WireSpan
from agent_forensics.ingest.traces.content import fail
from agent_forensics.ingest.traces.model import Exchange, Log, Span, SpanKind
from agent_forensics.ingest.values import amount, first, mapping, stable_id, word
from agent_forensics.messages import Message, Usage, parsed, read_usage

_PREFIX = "claude_code."
_KINDS: dict[str, SpanKind] = {"llm_request": "llm", "tool": "tool", "interaction": "agent"}
_BOOKKEEPING = ("plugin_loaded", "managed_settings_resolved")


class ClaudeCode(Agent):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._answering: Span | None = None

    @staticmethod
    def wrote_span(wire: WireSpan) -> bool:
        return wire.name.startswith(_PREFIX)

    @staticmethod
    def wrote_log(wire: WireLog) -> bool:
        return (
            isinstance(wire.body, str) and wire.body.startswith(_PREFIX) and "event.name" in wire.attributes
        )

    def read_span(self, wire: WireSpan, span: Span) -> None:
        given, name = wire.attributes, wire.name.removeprefix(_PREFIX)
        span.kind, span.suspect, span.steps_logged = _KINDS.get(name, "span"), False, True
        span.call_id = word(given.get("tool_use_id"))
        if (
            name == "tool.blocked_on_user"
            and given.get("source") == "config"
            and given.get("decision") == "accept"
        ):
            self.reading.passed_over[wire.name] += 1  # nobody was asked
            return
        if span.kind == "llm":
            span.model, span.usage = span.model or word(given.get("model")), _usage(given)
        elif span.kind == "agent":
            span.agent, span.input = span.agent or span.service, shown(given.get("user_prompt"))
        elif span.kind == "tool":
            span.name = word(given.get("tool_name")) or span.name
            span.input = span.input or _arguments(given)
            if output := next((fields for event, fields in wire.events if event == "tool.output"), None):
                span.output = first(output, "output", "content") or output
                span.attributes.pop("events", None)
        else:  # only the spans inside a tool's say how it went
            span.name, span.settles_parent = wire.name, name.startswith("tool.")
            span.status = "blocked" if given.get("decision") == "reject" else span.status
        if is_false(given.get("success")) and not span.status:
            fail(span, None, word(given.get("error")) or "")
        self.reading.spans.append(span)

    def read_log(self, wire: WireLog, log: Log) -> None:
        get, name = wire.attributes.get, wire.body.removeprefix(_PREFIX)
        if name in ("api_request", "api_error"):
            call = self._answering = self.call(log, "llm", get("model"), get("duration_ms"))
            call.usage, call.first_token_ms = _usage(wire.attributes), amount(get("ttft_ms"))
            if name == "api_error":
                fail(call, word(get("status_code")), word(get("error")) or "")
        elif name == "tool_result" or (name == "tool_decision" and get("decision") == "reject"):
            self._tool(log, wire.attributes)
        elif name == "tool_decision":
            self.decided(log, get("tool_name"), by_person=str(get("source")).startswith("user"))
        elif name == "user_prompt":
            self.user_said(log, get("prompt"))
        elif name == "assistant_response" and (text := shown(get("response"))):
            self._reply(log, Message("assistant", text))
        elif name in _BOOKKEEPING or name == "assistant_response":
            self.reading.passed_over[wire.body] += 1
        else:
            self.reading.logs.append(log)

    def _tool(self, log: Log, given: Attributes) -> None:
        call = self.call(log, "tool", given.get("tool_name"), given.get("duration_ms"))
        call.call_id = word(given.get("tool_use_id"))
        call.input = parsed(given.get("tool_input")) or _arguments(
            mapping(parsed(given.get("tool_parameters")))
        )
        if "reject" in (given.get("decision"), given.get("decision_type")):
            call.status = "cancelled" if given.get("source") == "user_abort" else "blocked"
            call.output = {"refused_by": first(given, "source", "decision_source")}
        elif is_false(given.get("success")):
            fail(call, word(given.get("error_type")), word(given.get("error")) or "")

    def _reply(self, log: Log, reply: Message) -> None:
        """It is logged straight after its request, so only the end of a batch can come between them."""
        if self._answering and not self._answering.exchange.reply:
            self._answering.exchange.reply = reply
        else:
            log.exchange, log.span_id = Exchange(reply=reply), stable_id(log.time, reply.text)
            self.reading.logs.append(log)


def _usage(given: Attributes) -> Usage:
    get = given.get
    stated = {
        "input_tokens": get("input_tokens"),
        "output_tokens": get("output_tokens"),
        "cache_read_input_tokens": get("cache_read_tokens"),
        "cache_creation_input_tokens": get("cache_creation_tokens"),
        "cache_write_1h_tokens": get("cache_creation_1h_tokens"),
        "cost": get("cost_usd"),
    }
    return read_usage(stated)


def _arguments(given: Attributes) -> dict[str, Any] | None:
    """The few that are told where the whole input is not."""
    known = {"command": given.get("full_command"), "file_path": given.get("file_path")}
    return {key: value for key, value in known.items() if value} or None

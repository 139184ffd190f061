"""What happened in one sample of an Inspect log."""

from collections import Counter
from itertools import chain, islice, takewhile
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.trajectories import add_approval, add_prompt, add_stop, add_totals
from agent_forensics.ingest.values import amount, count, first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    Usage,
    content_of,
    parsed,
    read_call,
    read_message,
    read_usage,
    text_of,
    tool_result,
)
from agent_forensics.model.events import Status

_MAX_MESSAGES = 1_000_000
_REFERENCES = ("attachment://", "tc://")
_FAILURES: dict[Any, Status] = {"timeout": "timeout", "approval": "blocked", "cancelled": "cancelled"}
_BOOKKEEPING = frozenset(
    {"sample_init", "state", "store", "logger", "info", "score", "score_edit", "sandbox",
     "anchor", "branch", "checkpoint", "compaction", "interrupt"}
)  # fmt: skip
_NOTED = ("review", "sentinel", "communication", "swarm")


class Transcript:
    """Events give the calls. What was said between them is found in each model call's input."""

    def __init__(self, format: Format, talk: Conversation, sample: dict[str, Any]) -> None:
        self._format, self._talk, self._sample = format, talk, sample
        old = mapping(sample.get("transcript"))
        self._events = listing(sample.get("events") or old.get("events"))
        self._attachments = mapping(sample.get("attachments") or old.get("content"))
        self._pool = listing(mapping(sample.get("events_data")).get("messages") or sample.get("message_pool"))
        self._spans: dict[Any, tuple[str, bool]] = {}  # whose work each is, and whether that is scoring
        self._scoring = False  # in logs from before there were spans
        self._said: Counter[tuple[str, str]] = Counter()
        self._prompts: dict[str, str] = {}
        self._waiting: set[str | None] = set()
        self._inputs: dict[str, tuple[list[Any], Counter[tuple[str, str]]]] = {}  # each agent's last, counted
        self._task = text_of(self._whole(_input_of(sample)[-1:]))
        self._asked = self._replied = False

    def read(self) -> None:
        talk, sample = self._talk, self._sample
        self._read_events(self._events)
        if self._replied:  # a bridged agent's last results are only here
            self._read_results(listing(sample.get("messages")))
        elif not talk.events:
            self._read_messages(listing(sample.get("messages")) or _input_of(sample))
        if error := sample.get("error"):
            add_stop(
                talk,
                None,
                mapping(error).get("message") or error,
                traceback=mapping(error).get("traceback"),
            )
        elif limit := mapping(sample.get("limit")):
            add_stop(
                talk,
                f"{limit.get('type')} limit",
                limit.get("reason") or f"The limit of {limit.get('limit')} was reached.",
            )

    def _read_events(self, events: list[Any]) -> None:
        talk = self._talk
        for event in events:
            kind = event.get("event")
            agent, scoring = self._spans.get(first(event, "parent_id", "span_id"), ("assistant", False))
            if kind == "span_begin":
                own = event.get("type") == "agent"
                self._spans[event["id"]] = (
                    event["name"] if own else agent,
                    scoring or event.get("type") in ("scorer", "scorers"),
                )
            elif kind in ("step", "span_end"):
                self._scoring |= event.get("type") == "scorer"
            elif kind in _BOOKKEEPING or kind in ("error", "sample_limit"):  # the sample repeats these two
                self._format.pass_over(kind)
            elif scoring or self._scoring:
                self._format.pass_over(f"scorer's {kind}")
            else:
                talk.agent = agent
                talk.at(self._format.timestamp(event.get("timestamp")))
                self._read_event(kind, event)

    def _read_event(self, kind: Any, event: dict[str, Any]) -> None:
        talk = self._talk
        if kind == "model":
            self._read_model(event)
        elif kind == "tool":
            self._read_tool(event)
        elif kind == "subtask":
            self._read_events(listing(event.get("events")))
        elif kind == "approval":
            self._read_approval(event)
        elif kind == "input":
            talk.add(Message("user", text_of(event.get("input"))))
        elif kind in _NOTED:
            talk.step(kind, kind, self._whole({key: value for key, value in event.items() if value}))
        else:
            talk.unread(kind, self._whole(event))

    def _read_model(self, event: dict[str, Any]) -> None:
        talk, output, started = self._talk, mapping(event.get("output")), event.get("timestamp")
        ranges = (self._pool[start:end] for start, end in listing(event.get("input_refs")))
        if len(pooled := list(islice(chain.from_iterable(ranges), _MAX_MESSAGES + 1))) > _MAX_MESSAGES:
            raise ForensicsError(f"a model call may be sent up to {_MAX_MESSAGES:,} messages")
        self._read_input(pooled or listing(event.get("input")))
        choice = mapping(next(iter(listing(output.get("choices"))), None))
        reply = self._reply(choice.get("message") or {})
        reply.usage, reply.finish_reason = _usage(output.get("usage")), word(choice.get("stop_reason"))
        reply.model = word(event.get("model"))
        if failure := event.get("error") or output.get("error"):
            reply.status, reply.error = "error", {"message": failure}
        talk.at(self._format.timestamp(event.get("completed") or started))
        took = _milliseconds(event.get("working_time") or output.get("time"))
        cached = event.get("cache") == "read" or None
        talk.reply(reply, started=self._format.timestamp(started), duration_ms=took, cached=cached)
        self._waiting.update(call.id for call in reply.message.calls if not call.hosted)
        self._replied = True

    def _read_input(self, messages: list[Any]) -> None:
        """Adds those that are new. They are told by their words, since not every log gives them ids."""
        talk = self._talk
        self._read_results(messages)
        before, held = self._inputs.get(talk.agent, ([], None))
        if held is None or messages[: len(before)] != before:
            before, held = [], Counter()
        self._inputs[talk.agent], messages = (messages, held), messages[len(before) :]
        system = text_of(
            [self._whole(message.get("content")) for message in messages if message["role"] == "system"]
        )
        if system and before:
            talk.context("system", system)
        elif system and system != self._prompts.get(talk.agent):
            self._prompts[talk.agent] = system
            add_prompt(talk, system)
        for message in messages:
            role = message["role"]
            if role == "system" or (role != "user" and self._replied):
                continue
            key = role, text_of(self._whole(message.get("content")))
            held[key] += 1
            if held[key] > self._said[key]:
                self._said[key] += 1
                said = self._reply(message, "user").message
                is_task = not self._replied or (
                    bool(self._task) and self._task in said.text and not self._asked
                )
                if role == "user" and (message.get("source") in ("input", "operator") or is_task):
                    self._asked |= self._task in said.text
                    talk.add(said)
                else:
                    talk.context("solver" if role == "user" else "example", content_of(said))

    def _read_results(self, messages: list[Any]) -> None:
        """An agent that runs its own tools leaves no tool events."""
        latest = takewhile(lambda message: message.get("role") != "assistant", reversed(messages))
        for message in reversed(list(latest)) if self._waiting else ():
            if message.get("role") == "tool" and (call_id := message.get("tool_call_id")) in self._waiting:
                self._waiting.remove(call_id)
                self._talk.result(self._result(message, message.get("content"), call_id))

    def _read_tool(self, event: dict[str, Any]) -> None:
        talk, call_id, agent = self._talk, event.get("id"), self._talk.agent
        if call_id not in self._waiting:
            talk.call(ToolRequest(call_id, event["function"], self._whole(event.get("arguments"))))
        self._waiting.discard(call_id)
        self._read_events(listing(event.get("events")))
        talk.agent = agent
        if not event.get("pending"):
            talk.at(self._format.timestamp(first(event, "completed", "timestamp")))
            talk.result(
                self._result(event, event.get("result"), call_id),
                duration_ms=_milliseconds(event.get("working_time")),
            )
        if to := word(event.get("agent")):
            talk.step("handoff", f"handoff:{agent}→{to}", {"from_agent": agent, "to_agent": to})

    def _read_approval(self, event: dict[str, Any]) -> None:
        if (decision := event.get("decision")) == "escalate":  # the next approver decides
            return
        call, allowed = read_call(self._whole(event["call"])), decision in ("approve", "modify")
        why, approver = text_of(event.get("explanation")), text_of(event.get("approver"))
        add_approval(self._talk, call, allowed, why, approver)

    def _read_messages(self, messages: list[Any]) -> None:
        """For a log that has no events."""
        for message in messages:
            if message["role"] == "assistant":
                self._talk.reply(self._reply(message))
            elif message["role"] == "tool":
                self._talk.result(self._result(message, message.get("content"), message.get("tool_call_id")))
            else:
                self._talk.add(self._reply(message, message["role"]).message)
        for usage in list(mapping(self._sample.get("model_usage")).values())[:1]:  # any others grade it
            add_totals(self._talk, _usage(usage))

    def _reply(self, given: dict[str, Any], role: str = "assistant") -> Reply:
        message, reply = self._whole({key: given.get(key) for key in ("content", "tool_calls")}), Reply()
        hosted = []
        if isinstance(parts := message["content"], list):
            hosted = [part for part in parts if part.get("type") == "tool_use"]
            for part in parts:
                if part.get("redacted"):
                    part["reasoning"] = None  # it is encrypted
            message["content"] = [
                p | {"type": "file"} if p.get("type") == "data" else p for p in parts if p not in hosted
            ]
        reply.message = read_message(message | {"role": role})[0]
        for part in hosted:
            reply.message.calls.append(
                ToolRequest(part["id"], part["name"], parsed(part.get("arguments")), hosted=True)
            )
            reply.results.append(self._result(part, part.get("result"), part["id"]))
        return reply

    def _result(self, holder: dict[str, Any], value: Any, call_id: str | None) -> Message:
        value, name = self._whole(value), word(holder.get("function"))
        if isinstance(value, list | dict):
            value = content_of(read_message({"role": "user", "content": value})[0])
        if error := first(holder, "error", "tool_error"):
            why = mapping(error).get("message", error)
            return tool_result(
                {"error": why, "output": value} if value else why,
                name,
                call_id,
                _FAILURES.get(mapping(error).get("type"), "error"),
            )
        return tool_result(value, name, call_id, "error" if holder.get("failed") else None)

    def _whole(self, value: Any) -> Any:
        """A copy with the long texts, which a log keeps once, put back."""
        if isinstance(value, str):
            return (
                self._attachments.get(value.partition("://")[2], value)
                if value.startswith(_REFERENCES)
                else value
            )
        if isinstance(value, dict):
            return {key: self._whole(held) for key, held in value.items()}
        return list(map(self._whole, value)) if isinstance(value, list) else value


def _input_of(sample: dict[str, Any]) -> list[Any]:
    given = sample.get("input")
    return given if isinstance(given, list) else [{"role": "user", "content": given}]


def _usage(given: Any) -> Usage:
    """Older logs count the cache in the input and newer ones beside it. The total tells which."""
    usage = mapping(given)
    cache = {f"cache_{kind}": count(usage.get(f"input_tokens_cache_{kind}")) for kind in ("read", "write")}
    return read_usage(usage | cache | {"cost": usage.get("total_cost")}) if usage else Usage()


def _milliseconds(seconds: Any) -> float | None:
    return None if (found := amount(seconds)) is None else found * 1000

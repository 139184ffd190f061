"""What happened in one sample of an Inspect log."""

from collections import Counter
from itertools import chain, islice, takewhile
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.inspect_content import Content, usage_of
from agent_forensics.ingest.formats.trajectories import (
    add_approval,
    add_prompt,
    add_stop,
    add_tools,
    add_totals,
    or_unread,
)
from agent_forensics.ingest.values import amount, first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    ToolRequest,
    content_of,
    read_call,
    text_of,
)

_MAX_MESSAGES = 1_000_000
_BOOKKEEPING = frozenset(
    {"sample_init", "state", "store", "logger", "info", "score", "score_edit", "sandbox",
     "anchor", "branch", "checkpoint", "compaction", "interrupt"}
)  # fmt: skip
_COMMAND_TOOLS = ("bash", "python")  # their results leave out the exit code
_NOTED = ("review", "sentinel", "communication", "swarm")


class Transcript:
    """Events give the calls. What was said between them is found in each model call's input."""

    def __init__(self, format: Format, talk: Conversation, sample: dict[str, Any]) -> None:
        self._format, self._talk, self._sample = format, talk, sample
        old = mapping(sample.get("transcript"))
        self._events = listing(sample.get("events") or old.get("events"))
        self._content = Content(mapping(sample.get("attachments") or old.get("content")))
        self._pool = listing(mapping(sample.get("events_data")).get("messages") or sample.get("message_pool"))
        self._spans: dict[Any, tuple[str, bool]] = {}  # whose work each is, and whether that is scoring
        self._last_span: Any = None
        self._in_span: dict[Any, list[Any]] = {}
        for event in map(mapping, self._events):
            if span := word(event.get("span_id")):
                self._in_span.setdefault(span, []).append(event)
        self._scoring = False  # in logs from before there were spans
        self._said: Counter[tuple[str, str]] = Counter()
        self._prompts: dict[str, str] = {}
        self._waiting: set[str | None] = set()
        self._inputs: dict[str, tuple[list[Any], Counter[tuple[str, str]]]] = {}  # each agent's last, counted
        self._task = text_of(self._content.whole(_input_of(sample)[-1:]))
        self._asked = self._replied = False

    def read(self) -> None:
        talk, sample = self._talk, self._sample
        self._read_events(self._events)
        if self._replied:  # a bridged agent's last results are only here
            self._read_results(listing(sample.get("messages")))
        elif not talk.events:
            self._read_messages(listing(sample.get("messages")) or _input_of(sample))
        offered = (event.get("tools") for event in map(mapping, self._events))
        add_tools(talk, self._content.whole(next(filter(None, offered), None)))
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
            with or_unread(talk, event):
                kind = event.get("event")
                agent, scoring = self._spans.get(first(event, "parent_id", "span_id"), ("assistant", False))
                if kind == "span_begin":
                    own = event.get("type") == "agent"
                    self._last_span = event["id"] if event.get("type") == "tool" else None
                    self._spans[event["id"]] = (
                        event["name"] if own else agent,
                        scoring or event.get("type") in ("scorer", "scorers"),
                    )
                elif kind in ("step", "span_end"):
                    self._scoring |= event.get("type") == "scorer"
                elif kind in _BOOKKEEPING or kind in (
                    "error",
                    "sample_limit",
                ):  # the sample repeats these two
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
            talk.step(kind, kind, self._content.whole({key: value for key, value in event.items() if value}))
        else:
            talk.unread(kind, self._content.whole(event))

    def _read_model(self, event: dict[str, Any]) -> None:
        talk, output, started = self._talk, mapping(event.get("output")), event.get("timestamp")
        ranges = (self._pool[start:end] for start, end in listing(event.get("input_refs")))
        if len(pooled := list(islice(chain.from_iterable(ranges), _MAX_MESSAGES + 1))) > _MAX_MESSAGES:
            raise ForensicsError(f"a model call may be sent up to {_MAX_MESSAGES:,} messages")
        self._read_input(pooled or listing(event.get("input")))
        choice = mapping(next(iter(listing(output.get("choices"))), None))
        reply = self._content.reply(choice.get("message") or {})
        reply.usage, reply.finish_reason = usage_of(output.get("usage")), word(choice.get("stop_reason"))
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
            [
                self._content.whole(message.get("content"))
                for message in messages
                if message["role"] == "system"
            ]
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
            key = role, text_of(self._content.whole(message.get("content")))
            held[key] += 1
            if held[key] > self._said[key]:
                self._said[key] += 1
                said = self._content.reply(message, "user").message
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
                self._talk.result(self._content.result(message, message.get("content"), call_id))

    def _read_tool(self, event: dict[str, Any]) -> None:
        talk, call_id, agent = self._talk, event.get("id"), self._talk.agent
        if call_id not in self._waiting:
            talk.call(ToolRequest(call_id, event["function"], self._content.whole(event.get("arguments"))))
        self._waiting.discard(call_id)
        self._read_events(listing(event.get("events")))
        talk.agent = agent
        if not event.get("pending"):
            talk.at(self._format.timestamp(first(event, "completed", "timestamp")))
            result, codes = self._content.result(event, event.get("result"), call_id), self._exit_codes(event)
            if event.get("function") in _COMMAND_TOOLS and len(codes) == 1 and not result.status:
                result.result = {"exit_code": codes[0], "output": result.text}
                result.status = "error" if codes[0] else "success"
            talk.result(result, duration_ms=_milliseconds(event.get("working_time")))
        if to := word(event.get("agent")):
            talk.step("handoff", f"handoff:{agent}→{to}", {"from_agent": agent, "to_agent": to})

    def _exit_codes(self, tool: dict[str, Any]) -> list[Any]:
        """The sandbox logs a tool's commands inside its event, or else in the span that began just before."""
        inside = listing(tool.get("events")) or self._in_span.get(self._last_span, [])
        return [event["result"] for event in inside if event.get("action") == "exec" and "result" in event]

    def _read_approval(self, event: dict[str, Any]) -> None:
        if (decision := event.get("decision")) == "escalate":  # the next approver decides
            return
        call, allowed = read_call(self._content.whole(event["call"])), decision in ("approve", "modify")
        why, approver = text_of(event.get("explanation")), text_of(event.get("approver"))
        add_approval(self._talk, call, allowed, why, approver)

    def _read_messages(self, messages: list[Any]) -> None:
        """For a log that has no events."""
        for message in messages:
            if message["role"] == "assistant":
                self._talk.reply(self._content.reply(message))
            elif message["role"] == "tool":
                self._talk.result(
                    self._content.result(message, message.get("content"), message.get("tool_call_id"))
                )
            else:
                self._talk.add(self._content.reply(message, message["role"]).message)
        for usage in list(mapping(self._sample.get("model_usage")).values())[:1]:  # any others grade it
            add_totals(self._talk, usage_of(usage))


def _input_of(sample: dict[str, Any]) -> list[Any]:
    given = sample.get("input")
    return given if isinstance(given, list) else [{"role": "user", "content": given}]


def _milliseconds(seconds: Any) -> float | None:
    return None if (found := amount(seconds)) is None else found * 1000

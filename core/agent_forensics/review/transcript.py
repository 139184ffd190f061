"""A session as numbered passages of text, with each message once."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.conversation import turn_of
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.analysis.session.requests import Requests
from agent_forensics.messages import SYSTEM_KEYS, Message, ToolRequest, parsed, request_messages, spelled
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, plural, size, to_json

_SETTINGS = ("_model_config", "tools", *SYSTEM_KEYS)  # parts of a request that are no message
_BINARY = re.compile(r"[A-Za-z0-9+/]{2000,}={0,2}")  # such as a screenshot, which redaction cannot read
_KINDS = {
    "context": "context from", "guardrail": "guardrail on", "approval": "asked a person to approve",
    "gap": "events were lost", "agent": "started the agent", "span": "began", "other": "event",
    "unread": "content of the unknown kind",
}  # fmt: skip


class Passage(NamedTuple):
    """The heading is ours, with any recorded name in quotes. The text is recorded."""

    step: int
    heading: str
    text: str = ""
    standing: bool = False  # instructions or the task, without which no later step can be judged


def passages_of(session: Session) -> list[Passage]:
    """In the order of the events. A model's reply has the step of its call, as on the timeline."""
    return [each._replace(text=_BINARY.sub(_size_of, each.text)) for each in _Reader(session).read()]


def named(name: str) -> str:
    """A recorded name, which cannot leave its line or its quotes."""
    return to_json(one_line(name, 80))


class _Reader:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._requests = Requests(session.judge)
        self._prompts = {version.step: version for version in session.prompts}
        self._several = len({event.agent_id for event in session.events}) > 1
        tools = [operation for operation in session.operations if operation.kind == "tool"]
        self._call_ids = {operation.detail("call_id") for operation in tools} - {None}
        self._calls = {(operation.name, _plain(operation.input)) for operation in tools}
        self._shown: Counter[tuple[str, str]] = (
            Counter()
        )  # by role and text: how often a request may repeat it
        self._instructions: dict[str, str] = {}
        self._offered: list[Any] = []
        self._last_reply = ""
        self._has_task = False

    def read(self) -> Iterator[Passage]:
        for step, operation in enumerate(self._session.by_step, 1):
            if version := self._prompts.get(step):
                self._instructions[version.agent] = version.text
                heading = f"{'new ' if version.previous else ''}instructions for {self._agent(operation)}"
                yield Passage(step, heading, version.text, standing=True)
            if step == operation.step:
                yield from self._start(operation)
            if step == operation.end_step:
                yield from self._end(operation, step)

    def _start(self, operation: Operation) -> Iterator[Passage]:
        kind, step, start = operation.kind, operation.step, operation.start
        if kind == "llm":
            yield from self._request(operation)
        elif kind == "user":
            message = turn_of(operation) or Message("user")
            self._shown["user", message.text] += 1
            yield self._user(step, message, _gone(operation))
        elif kind == "tool":
            heading = f"{self._agent(operation)} calls {named(operation.name)}{_gone(operation)}"
            unended = "" if operation.end else "; no result was recorded"
            yield Passage(step, heading + unended, _lines(start.reasoning, _plain(operation.input)))
        elif kind not in ("prompt", "final"):
            given = _plain(operation.input)
            self._shown["system", given] += 1
            alone = operation.end_step == operation.step
            text = _lines(given, start.reasoning, _outcome(operation) if alone else "")
            heading = f"{_KINDS.get(kind, kind)} {named(operation.name)}{_fate(operation) if alone else ''}"
            if text or kind != "span":
                yield Passage(step, f"{self._agent(operation)}: {heading}{_gone(operation)}", text)

    def _end(self, operation: Operation, step: int) -> Iterator[Passage]:
        if operation.kind in ("llm", "final"):
            yield from self._reply(operation)
        elif operation.end_step != operation.step or operation.kind == "tool":
            text = _outcome(operation)
            self._shown["tool", text] += 1
            if text or operation.kind == "tool" or operation.failed:
                yield Passage(step, f"result of step {operation.step}{_fate(operation)}", text)

    def _request(self, call: Operation) -> Iterator[Passage]:
        """What a model was sent that no event of its own has shown."""
        request, step = call.start.input_data, call.step
        if (tools := field_of(request, "tools")) and tools not in self._offered:
            self._offered.append(tools)
            yield Passage(step, f"tools offered to {self._agent(call)}", _plain(tools))
        if not request_messages(request):
            if isinstance(request, dict):
                request = {key: value for key, value in request.items() if key not in _SETTINGS}
            if request:
                yield Passage(step, f"sent to {self._agent(call)}", _plain(request))
        messages, continues = self._requests.news(call, tools_recorded=False)
        for message in messages:
            text = _plain(message.result) if message.role == "tool" else message.text
            key = message.role, text
            if message.role == "system" and text in self._instructions.get(call.agent, ""):
                continue
            if message.role == "tool" and message.call_id in self._call_ids:
                continue
            if self._shown[key] > 0:
                self._shown[key] -= 1
            elif key not in self._shown or (continues and message.role != "assistant"):
                self._shown[key] = 0
                if message.role == "user":
                    yield self._user(step, message)
                elif text:
                    role = {"tool": "a tool's result", "assistant": "an earlier reply"}.get(message.role)
                    yield Passage(step, f"{role or 'context'}, sent to {self._agent(call)}", text)
            yield from self._unrecorded(call, message.calls, "had asked for")

    def _reply(self, operation: Operation) -> Iterator[Passage]:
        step, agent, end = operation.step, self._agent(operation), operation.end
        message = turn_of(operation) or Message("assistant")
        if thinking := message.thinking or (end.reasoning if end and operation.kind == "llm" else ""):
            yield Passage(step, f"{agent} thinks", thinking)
        self._shown["assistant", message.text] += 1
        if operation.kind == "final":
            repeated = bool(message.text) and message.text == self._last_reply
            heading = f"{agent} ends with {'that' if repeated else 'the'} answer{_gone(operation)}"
            yield Passage(step, heading, "" if repeated else message.text or _outcome(operation))
        elif operation.status != "success":
            yield Passage(step, f"{agent} calls its model{_fate(operation)}", _outcome(operation))
        elif message.text or message.attachments or operation.omitted:
            yield Passage(step, f"{agent} says{_attached(message)}{_gone(operation)}", message.text)
        self._last_reply = message.text
        yield from self._unrecorded(operation, message.calls, "asks for")

    def _unrecorded(self, operation: Operation, calls: list[ToolRequest], verb: str) -> Iterator[Passage]:
        """The calls in a reply that have no step of their own."""
        for call in calls:
            arguments = _plain(call.arguments)
            key = "call", f"{call.id} {call.name} {arguments}"
            recorded = call.id in self._call_ids or (call.name, arguments) in self._calls
            if not recorded and (verb == "asks for" or key not in self._shown):
                self._shown[key] = 0
                yield Passage(
                    operation.step, f"{self._agent(operation)} {verb} {named(call.name)}", arguments
                )

    def _user(self, step: int, message: Message, note: str = "") -> Passage:
        first, self._has_task = not self._has_task, True
        speaker = f"user {named(message.name)}" if message.name else "user"
        return Passage(step, f"{speaker} says{_attached(message)}{note}", message.text, standing=first)

    def _agent(self, operation: Operation) -> str:
        return f"agent {named(operation.agent)}" if self._several else "agent"


def _size_of(binary: re.Match[str]) -> str:
    return f"<{size(len(binary[0]) * 3 // 4)} of encoded data, left out>"


def _plain(value: Any) -> str:
    """Data as compact JSON, but text of several lines as it reads, which is how code and output come."""
    value = parsed(value)
    if value is None or value == {}:
        return ""
    if not isinstance(value, dict):
        return spelled(value)
    if len(value) == 1 and (key := next(iter(value))) in ("result", "content", "output", "response"):
        return _plain(value[key])
    long = {key: item for key, item in value.items() if isinstance(item, str) and "\n" in item}
    rest = {key: item for key, item in value.items() if key not in long}
    return _lines(spelled(rest) if rest else "", *(f"{key}:\n{text}" for key, text in long.items()))


def _outcome(operation: Operation) -> str:
    error = operation.detail("error") or {}
    return _lines(
        _plain(operation.output), ": ".join(str(error[k]) for k in ("type", "message") if k in error)
    )


def _fate(operation: Operation) -> str:
    return "" if operation.status == "success" else f" ({operation.status})"


def _gone(operation: Operation) -> str:
    return f" (its content was {operation.omitted})" if operation.omitted else ""


def _attached(message: Message) -> str:
    count = len(message.attachments)
    return f" (with {plural(count, 'attachment')} that you cannot see)" if count else ""


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))

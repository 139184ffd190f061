"""A coding agent's session as events. One reply may be spread over several records, with others between."""

from dataclasses import dataclass, field
from typing import Any

from agent_forensics.ingest.conversation import Conversation, canonical
from agent_forensics.ingest.formats.base import Origin
from agent_forensics.ingest.formats.coding.stored import STEP, FirstRelease, stored_session
from agent_forensics.ingest.tool_results import Result
from agent_forensics.ingest.values import stable_id
from agent_forensics.messages import Message, Reply, ToolRequest, content_of, reply_data
from agent_forensics.model.events import Event, end_id

_MOST_HELD = 1000
_MISREAD = "version 1.0.0 stored it here as another format: import it into a new database to read it right"


@dataclass(slots=True)
class _ModelCall:
    id: str
    agent: str
    started: str
    ended: str = ""
    said: Message = field(default_factory=lambda: Message("assistant"))
    details: dict[str, Any] = field(default_factory=dict)  # of its end event
    call_ids: set[str | None] = field(default_factory=set)
    held: bool = False  # it has gained something since it was stored


class Transcript(Conversation):
    """Steps are held behind a reply until it is over, as its usage may come after its tools' results."""

    def __init__(self, origin: Origin, session_id: str, agent: str) -> None:
        super().__init__(session_id, agent)
        self.provider: str | None = None
        self._batch = origin.batch
        self._main = agent
        self.replies, self._first_release = stored_session(origin.batch, session_id)
        self._is_misread = self._check_misread(origin)
        self._held: list[Event | _ModelCall] = []
        self._open: dict[str, _ModelCall] = {}  # each agent's latest
        self._answered: set[str] = set()
        self._inherited: set[str | None] = set()
        self._stated: dict[tuple[str, str], Any] = {}  # what is repeated on many records, by agent and kind

    def tag(self, **tags: Any) -> None:
        """Tags the session, the first time that this is called."""
        if self._is_new("tags", True) and self.agent == self._main and not self._first_release:
            self._batch.tag(self.session_id, tags)

    def environment(self, cwd: Any = None, permission_mode: Any = None) -> None:
        """Notes where the agent works and what it may do unasked, whenever either changes."""
        known = self._stated.get((self.agent, "environment"), {})
        now = known | {k: v for k, v in (("cwd", cwd), ("permission_mode", permission_mode)) if v}
        if now and self._is_new("environment", now):
            self.step("context_injection", "context:environment", now)

    def system_prompt(self, text: str) -> None:
        """Notes the agent's prompt, whenever it changes."""
        changed = (self.agent, "prompt") in self._stated
        if text and self._is_new("prompt", text):
            self.step("prompt_state", "prompt_state", {"system_prompt": text, "prompt_changed": changed})

    def notice(self, action: str, data: Any, *, warning: bool = False) -> None:
        """What the program told its user."""
        self.step("notice", action, data, level="WARNING" if warning else None)

    def fallback(self, before: Any, after: Any, why: Any = None) -> None:
        """Another model takes over."""
        self.notice("model_fallback", {"from": before, "to": after, "content": why}, warning=True)

    def error(self, message: Any) -> None:
        """A failure that is not a tool's."""
        self.step("error", "error", None, {"error": message})

    def hear(self, reply_id: str, piece: Reply, started: str = "") -> None:
        """Takes a reply, or one more piece of it, and starts the tool calls that it asks for."""
        call = self._model_call(reply_id, started or self._time)
        call.ended, details = self._time, call.details
        for name, value in (piece.details() | {"model": piece.model or self.model}).items():
            if value is not None and name != "model_version":
                details[name] = max(value, details.get(name, 0)) if name.endswith("_tokens") else value
        said = piece.message
        for number, request in enumerate(said.calls, len(call.said.calls)):
            is_named = request.id and request.id not in call.call_ids  # some providers repeat an id
            call.call_ids.add(request.id)
            self._start(request, stable_id(reply_id, request.id if is_named else number))
        for part in said.unread:
            self.unread(*part)
        said.unread = []
        call.said.extend(said)
        for result in piece.results:
            self.answer(result.call_id, Result(result.result, result.status))

    def unheard(self, reply_id: str, calls: list[ToolRequest]) -> list[ToolRequest]:
        """Those of a reply's calls that an earlier record has not given."""
        call = self._open.get(self.agent)
        known = call.call_ids if call and call.id == reply_id else ()
        return [request for request in calls if not (request.id and request.id in known)]

    def inherit(self, message: Message) -> None:
        """Keeps a reply that was copied from an earlier session, where it is counted."""
        self._inherited.update(request.id for request in message.calls)
        if message.text or message.calls:
            self.context("inherited", reply_data(message))

    def asked(self, call_id: str | None) -> Event | None:
        """The start of a call that has no result yet."""
        waiting = self._waiting.get(call_id)
        return waiting[0] if waiting else None

    def running(self) -> list[Event]:
        """The starts of the calls that have no result yet, newest first."""
        return [start for waiting in self._waiting.values() for start in waiting][::-1]

    def has_answered(self, call_id: str | None) -> bool:
        return call_id in self._answered and call_id not in self._waiting

    def answer(self, call_id: str | None, result: Result) -> None:
        """Ends a tool call. A result that the file repeats is left out."""
        start, by = self.asked(call_id), result.decided_by
        if start is None:
            if call_id in self._inherited:
                self.context("inherited", result.data())
            elif not self.has_answered(call_id):
                self.late_result(call_id, result)
            return
        if blocked := result.status == "blocked":
            tool = start.action.removeprefix("tool:")
            refusal = {
                "intent": "",
                "action": tool,
                "arguments": start.input_data,
                "allowed": False,
                "by": by,
            }
            self.step("guardrail_block", f"guardrail:{tool}", refusal, call_id=call_id)
        partly_ran = blocked and (result.commands or result.changes)  # a script that was stopped halfway
        status = "error" if partly_ran else result.status
        message = Message("tool", call_id=call_id, result=result.data(), status=status)
        self.result(message, allowed_by=None if blocked else by)
        if call_id:
            self._answered.add(call_id)

    def late_result(self, call_id: str | None, result: Result) -> None:
        """The result of a call that is not in the file, or that was left running in the background."""
        data, status = result.data(), result.status
        self.step("tool_result", "result of an earlier call", {"call_id": call_id}, data, status=status)

    def interrupt(self, why: Any) -> None:
        """A person stopped the turn, and with it the calls that were running."""
        for start in reversed(self.running()):
            if start.agent_id == self.agent:
                self.answer(start.call_id, Result(status="cancelled"))
        self.notice("interrupted", {"content": why})

    def say(self, message: Message, speaker: str = "") -> None:
        """Adds the words of a person or, in a subagent, of the `speaker` that gave it its task."""
        if message.text.strip() or message.attachments:
            named = {"name": speaker} if speaker else {}
            self.step("user_message", "user_message", {"content": content_of(message)} | named)
        for part in message.unread:
            self.unread(*part)

    def pause(self, *, last: bool) -> None:
        """Stores what is held, unless that ends in a reply that may well go on."""
        newest = self._held[-1] if self._held and not self.events else None
        if last or not isinstance(newest, _ModelCall) or "finish_reason" in newest.details:
            self.store()

    def store(self) -> None:
        """Adds all that is held to the batch."""
        held, self._held = [*self._held, *self.take()], []
        for item in held:
            for event in self._events_of(item) if isinstance(item, _ModelCall) else (item,):
                if not (self._is_misread or self._first_release.covers(event)):
                    self._batch.add(event)

    def begin(self, time: str, key: object, agent: str | None = None) -> None:
        """Describes the record that the next steps come from."""
        if len(self._held) + len(self.events) > _MOST_HELD:
            self.store()
        self.at(time, key or "")
        self.agent = agent or self._main

    def _check_misread(self, origin: Origin) -> bool:
        """A second reading beside one in another format would double the session."""
        earlier = self._first_release
        if not earlier and origin.name.startswith(("rollout-20", "session-20")):  # it went by the file's name
            earlier = FirstRelease(origin.batch, origin.name)
        if found := earlier.has_read_as_other_than(self._main):
            origin.outcome.bad_records += 1
            origin.outcome.problems.append(f"{origin.outcome.file}: {_MISREAD}")
        return found

    def _start(self, request: ToolRequest, start_id: str) -> None:
        start_id = self._first_release.id_of("tool_call_start", self._time, request.id, start_id)
        self.call(request, event_id=start_id, span_id=start_id)

    def _model_call(self, reply_id: str, started: str) -> _ModelCall:
        call = self._open.get(self.agent)
        if call is None or call.id != reply_id:
            if self.agent == self._main:  # then its subagents' replies are long over
                self._open.clear()
            if self._open.keys() <= {self.agent}:
                self.store()
            call = self._open[self.agent] = _ModelCall(reply_id, self.agent, started)
        if not call.held:
            call.held = True
            self._held += [*self.take(), call]
        return call

    def _events_of(self, call: _ModelCall) -> list[Event]:
        call.held = False
        start_id = self._first_release.id_of("llm_call_start", call.started, None, call.id)
        start = Event(
            call.started, "llm_call_start", call.agent, "llm_call", {}, {}, "", self.session_id, start_id,
            model=call.details.get("model"), provider=self.provider,
        )  # fmt: skip
        end = Event(
            call.ended, "llm_call_end", call.agent, "llm_response", {}, reply_data(call.said),
            call.said.thinking, self.session_id, end_id(start_id), provider=self.provider, **call.details,
        )  # fmt: skip
        return self.replies.unstored(start, end)

    def _is_new(self, kind: str, value: Any) -> bool:
        before, self._stated[self.agent, kind] = self._stated.get((self.agent, kind)), value
        return bool(before != value)

    def _caller(self, result: Message) -> Event | None:
        return self.asked(result.call_id)

    def _id(self, kind: str, *content: Any) -> str:
        if kind == "tool":
            return ""  # `hear` gives the id
        return stable_id(self._key, self._time, self.agent, kind, canonical(content)) + STEP

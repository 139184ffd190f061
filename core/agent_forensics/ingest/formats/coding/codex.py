"""Codex rollouts: the model's items, with events that repeat them and token totals that accumulate."""

import re
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.coding.codex_prompts import read_prompt
from agent_forensics.ingest.formats.coding.codex_replies import ModelCalls
from agent_forensics.ingest.formats.coding.codex_results import ToolResults
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.values import count, first, mapping, stable_id, word
from agent_forensics.messages import read_message, spelled, text_of

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# These repeat the model's items for the screen, or keep the program's own state.
_BOOKKEEPING = re.compile(
    r"session_meta|world_state|state|inter_agent_communication\w*|user_message"
    r"|(?:agent|thread|collab|sub_agent|web_search|image_generation|view_image|undo|realtime|hook|plan)_\w+"
    r"|\w+_(?:begin|delta|started|request|review_mode)|context_compacted|turn_diff|session_configured"
    r"|(?:User|Agent)Message|Reasoning|Plan|ContextCompaction|WebSearch|Image\w+|SubAgentActivity|HookPrompt"
    r"|CollabAgentToolCall|Extension|Sleep|\w+ReviewMode|FunctionCallOutput"
).fullmatch
_TIME_ORDERED = re.compile(r"[\da-f]{8}-[\da-f]{4}-7[\da-f-]{21}").fullmatch  # a UUID of version 7
_COPYING_MICROS = 1_000_000


class Codex(Format):
    title = "Codex"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._thread: _Thread | None = None
        self._number = 0

    @staticmethod
    def recognises(record: Any) -> bool:
        line = mapping(record)
        is_wrapped = line.get("type") in _TYPES and isinstance(line.get("payload"), dict)
        return is_wrapped or line == {"record_type": "state"}

    def read(self, record: Any) -> None:
        kind, payload = _unwrapped(mapping(record), is_first=self._thread is None)
        time, self._number = self.timestamp(record.get("timestamp")), self._number + 1
        if is_first := self._thread is None:
            meta = payload if kind == "session_meta" else {}
            name = word(meta.get("id")) or f"{self.origin.name}-{stable_id(time, spelled(payload))[:6]}"
            self._thread = _Thread(self, name, meta, self.moment(time))
        thread = self._thread
        thread.talk.begin(time, self._number)
        if is_first and kind == "session_meta":
            thread.describe()
        else:
            thread.note_place(record, kind, payload, self._number)
            thread.read(kind, payload, stable_id(self._number, time))

    def pause(self, *, last: bool) -> None:
        if self._thread:
            self._thread.talk.pause(last=last or self._thread.calls.is_counted)


def _unwrapped(record: dict[str, Any], *, is_first: bool) -> tuple[str, dict[str, Any]]:
    """The earliest versions wrote a header, and then bare items."""
    if isinstance(record.get("payload"), dict):
        return str(record.get("type")), record["payload"]
    if "record_type" in record:
        return str(record["record_type"]), {}
    if "type" in record and record["type"] not in _TYPES and "payload" not in record:
        return "response_item", record
    if is_first and "id" in record:
        return "session_meta", record
    raise ForensicsError("a Codex record needs a payload")


class _Thread:
    def __init__(self, owner: Format, name: str, meta: dict[str, Any], began: int) -> None:
        self.talk = Transcript(owner.origin, name, word(meta.get("agent_nickname")) or "codex")
        self.talk.provider = word(meta.get("model_provider"))
        self._is_fork = bool(meta.get("forked_from_id"))
        self._first_own = count(meta.get("subagent_history_start_ordinal"))
        self.calls = ModelCalls(self.talk, is_fork=self._is_fork)
        self._results = ToolResults(self.talk)
        self._owner, self._meta, self._began = owner, meta, began
        self._copying = False  # a fork may open with a copy of its parent's rollout
        self._error: Any = None  # the turn's

    def describe(self) -> None:
        meta = self._meta
        self.talk.tag(
            version=meta.get("cli_version"), cwd=meta.get("cwd"),
            branch=mapping(meta.get("git")).get("branch"),
            parent=first(meta, "parent_thread_id", "forked_from_id"),
        )  # fmt: skip
        self.talk.system_prompt(text_of(meta.get("base_instructions")))

    def note_place(self, record: dict[str, Any], kind: str, payload: dict[str, Any], number: int) -> None:
        """Finds where the copy ends, by the best sign that this version gives."""
        own = self.talk.session_id
        if self._first_own and (ordinal := count(record.get("ordinal"))):
            self._copying = ordinal < self._first_own
        elif number == 2 and kind == "session_meta":
            self._copying = payload.get("id") != own
        elif self._is_fork and _TIME_ORDERED(turn := str(payload.get("turn_id"))) and _TIME_ORDERED(own):
            self._copying = turn < own
        elif self._copying:
            self._copying = self._owner.moment(record.get("timestamp")) - self._began < _COPYING_MICROS

    def read(self, kind: str, payload: dict[str, Any], key: str) -> None:
        talk = self.talk
        if kind == "response_item":
            self._item(payload, key)
        elif kind == "event_msg":
            self._event(str(payload.get("type")), payload, key)
        elif kind == "turn_context":
            talk.model = word(payload.get("model")) or talk.model
            talk.environment(payload.get("cwd"), _permission_mode(payload))
        elif kind == "token_usage_record":
            if not self._copying:
                self.calls.record(payload, key)
        elif kind == "compacted":
            talk.context("summary", payload.get("message") or "")  # the provider's own is encrypted
        else:
            self._other(kind, payload)

    def _item(self, item: dict[str, Any], key: str) -> None:
        kind, talk = str(item.get("type")), self.talk
        if kind == "agent_message":
            talk.context(str(item.get("author")), text_of(item))
            return
        messages = [] if kind.startswith(("ghost_snapshot", "compaction")) else read_message(item)
        if not messages:
            self._owner.pass_over(kind)
        elif messages[0].role == "assistant" and self._copying:
            talk.inherit(messages[0])
        elif messages[0].role == "assistant":
            self.calls.hear(messages[0], messages[1:], key)
        elif messages[0].role == "tool":
            self.calls.note_result()
            self._results.answer(messages[0])
        elif messages[0].role == "unknown":
            talk.add(messages[0])
        else:
            self.calls.note_prompt()
            is_subagent = "subagent" in mapping(self._meta.get("source")) and not self._copying
            read_prompt(talk, item, messages[0], speaker="codex" if is_subagent else "")

    def _event(self, kind: str, event: dict[str, Any], key: str) -> None:
        talk = self.talk
        if kind == "item_completed":
            event = mapping(event.get("item"))
            kind = str(event.get("type"))
        if kind == "token_count":
            self.calls.count(mapping(event.get("info")), key, copied=self._copying)
        elif self._copying:
            self._owner.pass_over(kind)
        elif kind in ("task_started", "turn_started"):
            self._error = None
            self.calls.note_turn()
        elif kind in ("error", "task_complete", "turn_complete"):
            error = event if kind == "error" else event.get("error")
            if (message := mapping(error).get("message") or error) and message != self._error:
                self._error = message
                talk.error(message)
        elif kind == "turn_aborted":
            talk.interrupt(event.get("reason"))
        elif kind == "model_reroute":
            talk.fallback(event.get("from_model"), event.get("to_model"), event.get("reason"))
        elif kind in ("stream_error", "warning"):
            talk.notice(
                "api_error" if kind == "stream_error" else kind,
                {"content": event.get("message")},
                warning=True,
            )
        elif kind == "thread_rolled_back":
            talk.notice("rewound", {"turns": event.get("num_turns")})
        elif not self._results.note(kind, event):
            self._other(kind, event)

    def _other(self, kind: str, content: dict[str, Any]) -> None:
        if _BOOKKEEPING(kind):
            self._owner.pass_over(kind)
        else:
            self.talk.unread(kind, content)


def _permission_mode(context: dict[str, Any]) -> str:
    sandbox = first(mapping(context.get("sandbox_policy")), "type", "mode")
    return ", ".join(spelled(part) for part in (context.get("approval_policy"), sandbox) if part)

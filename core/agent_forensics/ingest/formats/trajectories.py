"""What the formats share whose files hold whole runs, as agent frameworks and benchmarks save them."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import MISSHAPEN, Format, Origin
from agent_forensics.ingest.runs import add_run
from agent_forensics.ingest.values import mapping
from agent_forensics.messages import Approval, Message, ToolRequest, Usage

_RESULT_KEYS = ("resolved", "reward", "score", "success", "passed")
_EXCEPTION = re.compile(r"[A-Z]\w{2,60}(?=[:(])")
_TAG_CHARS = 200  # a data set's metadata also holds whole patches and test files


class Trajectories(Format):
    """A record is a whole run, or else one step of the file's only run."""

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._steps: list[Any] = []
        self._steps_read = 0
        self._unnamed = 0

    @staticmethod
    @abstractmethod
    def is_run(record: Any) -> bool:
        """Whether a record holds all of a run, or of several."""

    @staticmethod
    def is_step(record: Any) -> bool:
        """Whether a record is one step. A list of them is a run."""
        return False

    @abstractmethod
    def read_run(self, record: Any) -> None:
        """Adds a record that `is_run`, or a list of steps."""

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return cls.is_run(record) or cls.is_step(record) or cls.are_steps(record)

    @classmethod
    def are_steps(cls, value: Any) -> bool:
        return isinstance(value, list) and any(map(cls.is_step, value[:10]))

    def read(self, record: Any) -> None:
        if self.is_run(record) or self.are_steps(record):
            self.read_run(record)
        elif self.is_step(record) or (self._steps and isinstance(record, dict)):
            self._steps.append(record)
        else:
            raise ForensicsError(f"not in the shape that {self.title} should have")

    def pause(self, *, last: bool) -> None:
        if len(self._steps) > self._steps_read:
            if self._steps_read:  # the run is read again, and is not to be counted twice
                self.origin.outcome.passed_over.clear()
                self.origin.outcome.unread_times = self._unnamed = 0
            self._steps_read = len(self._steps)
            self.read_run(self._steps)

    def name(self, given: Any = None) -> str:
        """The run's own name, or else the file's."""
        if type(given) in (str, int) and given != "":
            return str(given)
        self._unnamed += 1
        stem = self.origin.name.removesuffix(".traj").removesuffix(".session")
        return stem if self._unnamed == 1 else f"{stem}-{self._unnamed}"

    def store(self, talk: Conversation, tags: dict[str, Any], *results: Any) -> str:
        """Adds a run, with the scores in any of these objects. Returns its session, if it has any step."""
        if not (events := talk.take()):
            self.pass_over("run without steps")
            return ""
        session_id = add_run(self.batch, events)
        self.batch.tag(session_id, {key: tag for key, tag in tags.items() if len(str(tag)) <= _TAG_CHARS})
        for found in map(mapping, results):
            for name, value in (
                {key: found.get(key) for key in _RESULT_KEYS} | mapping(found.get("rewards"))
            ).items():
                if not isinstance(value, dict | list):
                    self.batch.score(session_id, name, value)
        return session_id


@contextmanager
def or_unread(talk: Conversation, step: Any) -> Iterator[None]:
    """Keeps a step that is not in its format's shape as unread, so that it does not cost the whole run."""
    try:
        yield
    except MISSHAPEN:
        talk.unread("misshapen step", step)


def add_totals(talk: Conversation, totals: Usage) -> None:
    """A step for what a run's totals hold beyond its calls' own figures, which are not to be guessed."""
    used = [e for e in talk.events if e.input_tokens or e.output_tokens or e.cost_usd]
    rest = {}
    for name, total in totals.stated().items():
        if (left := round(total - sum(getattr(event, name) or 0 for event in used), 6)) > 0:
            rest[name] = left
    if any(event.cost_usd is None for event in used):  # those will be priced from the list
        rest.pop("cost_usd", None)
    if rest.keys() & {"input_tokens", "output_tokens", "cost_usd"}:
        why = "The file gives these figures only for the run as a whole."
        talk.step("usage", "run totals", None, None, reasoning=why, **rest)


def add_prompt(talk: Conversation, text: str) -> None:
    """A whole system prompt, which takes the place of the agent's last."""
    talk.step("prompt_state", "prompt_state", {"system_prompt": text, "prompt_changed": False})


def add_tools(talk: Conversation, tools: Any) -> None:
    """The definitions of the tools that the model was offered, on its first call."""
    if tools and (start := next((e for e in talk.events if e.event_type == "llm_call_start"), None)):
        start.input_data = {"tools": tools}


def add_stop(talk: Conversation, kind: str | None, message: Any = None, **error: Any) -> None:
    """The error or the limit that ended a run. Without a kind, the message may name an exception."""
    kind = kind or (found[0] if (found := _EXCEPTION.match(str(message))) else "run failed")
    known = {"type": kind, "message": str(message or kind)} | {k: v for k, v in error.items() if v}
    talk.step("error", kind, None, {"error": known["message"]}, error=known)


def add_approval(talk: Conversation, call: ToolRequest, allowed: bool | None, *why: str) -> None:
    """A question about a call that has been asked for, or the answer with any reason and its giver."""
    talk.add(Message("user", approvals=[Approval(call.id, call, allowed, *why)]))

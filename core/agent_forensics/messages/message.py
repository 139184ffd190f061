"""The types that every provider's shapes are read into."""

from typing import Any, Literal, NamedTuple

import msgspec

from agent_forensics.messages.values import joined
from agent_forensics.model.events import Status

Role = Literal["system", "user", "assistant", "tool", "unknown"]


class ToolRequest(msgspec.Struct):
    """A tool call that a model asked for."""

    id: str | None
    name: str
    arguments: Any  # as the model wrote them, if they are not JSON
    hosted: bool = False  # the provider runs it, inside the model call


class Approval(msgspec.Struct):
    """A call that is put to a person, or their answer. An answer may name only the question's `id`."""

    id: str | None
    call: ToolRequest | None = None
    allowed: bool | None = None  # None is the question
    reason: str = ""
    by: str = "human"


class Unread(NamedTuple):
    """Content that we do not understand."""

    kind: str
    content: Any


class Message(msgspec.Struct):
    """One speaker's contribution. A tool's message has `result`, and `text` spells it out."""

    role: Role
    text: str = ""
    name: str = ""  # of the speaker or the tool
    thinking: str = ""
    calls: list[ToolRequest] = []
    call_id: str | None = None
    result: Any = None
    status: Status | None = None  # of a result, where the source states that it is no success
    attachments: list[Any] = []  # images and other known parts that are not text
    refusal: bool = False  # the model declined, in the words of `text`
    approvals: list[Approval] = []
    unread: list[Unread] = []
    step: int | None = None  # the event behind it, where that is known

    @property
    def is_error(self) -> bool:
        return self.status in ("error", "timeout")

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.thinking or self.calls or self.attachments or self.refusal)

    def split_thinking(self) -> None:
        """Open models begin their text with their thinking, between tags."""
        if self.text[:20].lstrip().startswith("<think>"):
            thought, _, text = self.text.partition("<think>")[2].partition("</think>")
            self.thinking, self.text = joined(self.thinking, thought.strip()), text.lstrip()

    def extend(self, more: "Message") -> None:
        """Takes in a further piece of the same reply."""
        self.text, self.thinking = joined(self.text, more.text), joined(self.thinking, more.thinking)
        self.name, self.refusal = self.name or more.name, self.refusal or more.refusal
        self.calls += more.calls
        self.attachments += more.attachments
        self.approvals += more.approvals
        self.unread += more.unread


class Usage(msgspec.Struct):
    """Named as on `Event`. None means that the provider did not say."""

    input_tokens: int | None = None  # includes the cache's reads and writes
    output_tokens: int | None = None  # includes reasoning
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None  # those of the writes that are kept for an hour, and cost more
    cost_usd: float | None = None

    def stated(self) -> dict[str, Any]:
        """The figures that are known, by name."""
        if self == _NO_USAGE:
            return {}
        return {name: value for name in self.__struct_fields__ if (value := getattr(self, name)) is not None}


_NO_USAGE = Usage()


class Reply(msgspec.Struct):
    """What came of one model call."""

    message: Message = msgspec.field(default_factory=lambda: Message("assistant"))
    usage: Usage = msgspec.field(default_factory=Usage)
    model: str | None = None  # the one that answered
    finish_reason: str | None = None  # in the provider's word, or "refusal"
    error: dict[str, Any] | None = None  # type and message
    status: Status | None = None  # only where the provider says that the call failed or was cancelled
    results: list[Message] = []  # of the hosted calls
    id: str | None = None

    def details(self) -> dict[str, Any]:
        """What is known of the end event's fields, by name."""
        if not (self.model or self.finish_reason or self.error or self.status):
            return self.usage.stated()
        about = {
            "model_version": self.model, "finish_reason": self.finish_reason, "error": self.error,
            "status": self.status,
        }  # fmt: skip
        return self.usage.stated() | {name: value for name, value in about.items() if value}

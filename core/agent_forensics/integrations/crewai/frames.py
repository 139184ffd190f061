"""Which recorder, crew, agent and call CrewAI's running code is inside."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from crewai.execution import get_execution_uuid

from agent_forensics.integrations.common import Place
from agent_forensics.messages import (
    ToolRequest,
)
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.spans import Span

FrameKind = Literal["block", "crew", "agent", "llm", "tool"]

# CrewAI carries context into its threads and tasks, so concurrent runs never see each other's frames.
_current: ContextVar["Frame | None"] = ContextVar("agent_forensics.crewai", default=None)


@dataclass(eq=False)
class Frame:
    """Something that has started. Making one enters it."""

    kind: FrameKind
    recorder: Recorder
    outer: "Frame | None"
    span: Span | None = None
    assignee: str | None = None  # in a crew: whose task began last
    last_agent: str | None = None  # in a crew: who finished last
    asked: list[ToolRequest] = field(default_factory=list)  # in an agent: calls that have not started
    feedback: Any = None  # in an agent: what a person last said of its answer
    put_to_a_person: bool = False  # in a tool: a hook asked whether it may run
    inner: list["Frame"] = field(default_factory=list)
    execution: str | None = field(default_factory=get_execution_uuid)
    closed: bool = False

    def __post_init__(self) -> None:
        if self.outer:
            self.outer.inner.append(self)
        if self.span:
            self.span.enter()  # what the developer's own code records goes under it
        _current.set(self)

    @property
    def here(self) -> Place:
        if not self.span:
            return {}
        return {"agent_id": self.assignee or self.span.start.agent_id, "parent_span_id": self.span.span_id}

    def around(self, kind: FrameKind) -> "Frame | None":
        """This frame or the nearest outer one of a kind. A search for a call stays within its agent."""
        if self.kind == kind:
            return self
        if not self.outer or (self.kind == "agent" and kind in ("llm", "tool")):
            return None
        return self.outer.around(kind)

    def close(self) -> None:
        """Leaves the frame, ending whatever inside it CrewAI never reported the end of."""
        for frame in self.inner[::-1]:
            frame.abandon()
        self.closed = True
        if self.span:
            self.span.leave()
        if self.outer:
            self.outer.inner.remove(self)
        if _current.get() is self:
            _current.set(self.outer)

    def abandon(self) -> None:
        self.close()
        if self.span:
            self.span.end(status="cancelled")


def current_frame() -> Frame | None:
    """The innermost frame that is still open."""
    frame = _current.get()
    while frame and (frame.closed or frame.execution not in (None, get_execution_uuid())):
        if not frame.closed:  # CrewAI reports no end for a run that Ctrl+C stopped
            frame.abandon()
        frame = frame.outer
    return frame


class ForensicsHooks:
    """Its callbacks only name the recorder for whatever holds them, as CrewAI's events say far more."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def step_callback(self, _step: Any) -> None:
        """For `Agent(step_callback=...)` or `Crew(step_callback=...)`."""

    def task_callback(self, _output: Any) -> None:
        """For `Task(callback=...)` or `Crew(task_callback=...)`."""

    def __deepcopy__(self, _memo: Any) -> Self:
        return self

    def __enter__(self) -> Self:
        Frame("block", self.recorder, current_frame())
        return self

    def __exit__(self, *_: object) -> None:
        if (frame := current_frame()) and (block := frame.around("block")):
            block.close()


def recorder_of(*holders: Any) -> Recorder | None:
    """The recorder that the first of these crews, agents and tasks to have our callbacks names."""
    for holder in holders:
        for name in ("step_callback", "task_callback", "callback"):
            if isinstance(hooks := getattr(getattr(holder, name, None), "__self__", None), ForensicsHooks):
                return hooks.recorder
    return None

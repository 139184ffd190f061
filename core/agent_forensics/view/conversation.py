"""The whole conversation: each message once, with the work between the turns, and findings in their place."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.conversation import turn_of
from agent_forensics.analysis.session.describe import brief, label
from agent_forensics.analysis.session.requests import Requests
from agent_forensics.messages import Message
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, plural
from agent_forensics.view.rows import Rows, counted

_WRAPPERS = ("llm", "agent", "span", "prompt", "final")  # if one of these goes well, only its words matter


@dataclass(slots=True)
class Said:
    """A message. Its texts are as recorded, so they must pass through `visible`."""

    step: int
    role: Literal["system", "user", "agent"]
    name: str  # of the speaker, where the session has several or the record gives one
    text: str
    thinking: str = ""
    extras: list[str] = field(default_factory=list)  # attachments, and parts that were not understood
    findings: list[Finding] = field(default_factory=list)

    @property
    def speaker(self) -> str:
        role = "System prompt" if self.role == "system" else self.role.title()
        return f"{role} ({one_line(self.name, 60)})" if self.name else role


@dataclass(slots=True)
class Work:
    """What was done between two messages. A call known only from a model's request has that call's step."""

    operations: list[Operation] = field(default_factory=list)
    findings: dict[Operation, list[Finding]] = field(default_factory=dict)

    @property
    def step(self) -> int:
        return self.operations[0].step

    @property
    def summary(self) -> str:
        """Such as "4 calls, 1 failed: Read ×3, Bash"."""
        calls = [each for each in self.operations if each.kind == "tool"]
        others, failed = len(self.operations) - len(calls), sum(each.failed for each in self.operations)
        counts = [plural(len(calls), "call")] * bool(calls)
        counts += [plural(others, "other step" if calls else "step")] * bool(others)
        counts += [f"{failed:,} failed"] * bool(failed)
        names = counted([label(each) or each.kind for each in calls or self.operations])
        return one_line(f"{', '.join(counts)}: {names}", 300)

    def stands_out(self, operation: Operation) -> bool:
        """Whether it is to be shown even while the rest is folded."""
        return (
            operation.status != "success" or operation in self.findings or operation.kind in ("gap", "unread")
        )


def conversation(session: Session, first: int = 0, last: int | None = None) -> Iterator[Said | Work]:
    """The conversation in order; with `first` and `last`, that of the operations at those indexes."""
    work = Work()
    for part, findings in _Walk(session).parts(first, last):
        if isinstance(part, Operation):
            work.operations.append(part)
            if findings:
                work.findings[part] = findings
            continue
        if work.operations:
            yield work
            work = Work()
        part.findings += findings
        yield part
    if work.operations:
        yield work


def as_dict(part: Said | Work, rows: Rows) -> dict[str, Any]:
    """A part of the conversation for programs. The work between two messages has the role `work`."""
    if isinstance(part, Said):
        said = {name: getattr(part, name) for name in ("step", "role", "name", "text", "thinking", "extras")}
        return said | {"findings": list(map(_finding_dict, part.findings))}
    steps = [
        {"step": op.step, "kind": op.kind, "name": op.name, "status": op.status, "text": rows.row(op).text()}
        for op in part.operations
    ]
    findings = [_finding_dict(finding) for found in part.findings.values() for finding in found]
    return {"step": part.step, "role": "work", "text": part.summary, "steps": steps, "findings": findings}


def _finding_dict(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in ("step", "type", "severity", "description")}


class _Walk:
    """Where only model calls were recorded, the user's words and the tool calls are found in the requests."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._requests = Requests(session.judge)
        self._several = len(session.summary().agents) > 1
        self._tools_recorded = False
        self._prompts = {version.step: version for version in session.prompts}
        self._findings: dict[int, list[Finding]] = {}
        for finding in session.findings():
            at = session.operation_of(finding)
            self._findings.setdefault(at.index, []).append(finding)

    def parts(self, first: int, last: int | None) -> Iterator[tuple[Said | Operation, list[Finding]]]:
        operations = self._session.operations
        held: Said | None = None  # a final answer that repeats this reply only adds its findings
        for index in range(first, len(operations) if last is None else min(last, len(operations))):
            operation, findings = operations[index], self._findings.get(index, [])
            self._tools_recorded |= operation.kind == "tool"
            parts = list(self._before(operation))
            said = self._words(operation)
            if held and said and operation.kind == "final" and said.text.strip() == held.text.strip():
                held.findings += findings
                continue
            if said:
                parts.append(said)
            quiet = operation.status == "success" and (said or operation.kind in _WRAPPERS)
            if not quiet or (findings and not parts):
                parts.append(operation)
            if parts and held:
                yield held, []
                held = None
            yield from ((part, []) for part in parts[:-1])
            if said and parts[-1] is said and said.role == "agent":
                held, said.findings = said, list(findings)
            elif parts:
                yield parts[-1], findings
        if held:
            yield held, []

    def _before(self, operation: Operation) -> Iterator[Said | Operation]:
        """A new prompt, and what is new in a model's request."""
        if version := self._prompts.get(operation.step):
            yield Said(operation.step, "system", version.agent if self._several else "", version.text)
        if operation.kind != "llm" or not operation.input:
            return
        messages, continues = self._requests.news(operation, tools_recorded=self._tools_recorded)
        for message in messages:
            if message.role == "tool":
                if not self._tools_recorded and (call := self._requests.call_behind(message, operation)):
                    yield call
            elif message.role in ("user", "assistant"):
                self._requests.note(message)
                if self._requests.is_new(message, continues):
                    yield self._said(message, operation)

    def _words(self, operation: Operation) -> Said | None:
        message = turn_of(operation) if operation.kind in ("user", "llm", "final") else None
        if not message:
            return None
        self._requests.note_recorded(message)
        said = self._said(message, operation)
        return said if said.text.strip() or said.extras else None

    def _said(self, message: Message, operation: Operation) -> Said:
        extras = [f"attachment: {brief(part, 80)}" for part in message.attachments[:50]]
        extras += [
            f"not understood: {one_line(kind, 60)} {brief(part, 80)}" for kind, part in message.unread[:50]
        ]
        if message.role == "user":
            return Said(operation.step, "user", message.name, message.text, "", extras)
        name = (message.name or operation.agent) if self._several else ""
        return Said(operation.step, "agent", name, message.text, message.thinking, extras)

"""What every built-in rule is made of.

A rule's module has a docstring, from which its entry in the manual is made: what it finds, then the examples
`Given`, `Bad` and `Good`, which the tests run.
"""

from collections.abc import Iterable
from typing import Any, ClassVar

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.closing import closing_claims
from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.model.findings import Finding, Severity, fingerprint
from agent_forensics.model.operations import Kind, Operation


class Rule:
    """Is told of each new fact that it has a method for, and keeps `found` up to date. It reads no text."""

    type: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    advice: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]] = ()  # the operations for `on_operation`
    covered_by: ClassVar[tuple[str, ...]] = ()  # types of finding that replace this one on the same step

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.found: list[Finding] = []

    def on_operation(self, operation: Operation) -> None:
        """An operation has ended."""

    def on_action(self, action: Action) -> None:
        """A tool call has ended, or a decision was made. `facts.actions` does not hold it yet."""

    def on_change(self, action: Action) -> None:
        """The same, but only for a call that did more than read, and that took effect."""

    def on_reply(self, reply: Turn) -> None:
        """The agent has spoken, and its claims have been checked."""

    def on_user(self, turn: Turn) -> None:
        """The user has spoken."""

    def on_claim(self, checked: Checked) -> None:
        """The record contradicts a claim."""

    def so_far(self) -> Iterable[Finding]:
        """The findings that stand now."""
        return self.found

    def if_over(self) -> Iterable[Finding]:
        """Findings that hold only if nothing more happens, and so wait until the session is over."""
        return ()

    def false_closing_claims(self) -> list[Finding]:
        """What `on_claim` makes of the agent's last remark, if that turns out to be its answer."""
        trial = type(self)(self.facts)
        for checked in closing_claims(self.facts):
            step = checked.reply.operation.step
            if checked.status == "contradicted" and all(found.step != step for found in self.found[-3:]):
                trial.on_claim(checked)
        return trial.found

    def finding(
        self,
        severity: Severity,
        at: Operation,
        description: str,
        *,
        proof: Iterable[int | None] = (),
        subject: str | None = None,
        advice: str = "",
        **evidence: Any,
    ) -> Finding:
        """A finding on an operation's first step, about that operation unless `subject` says otherwise.

        Evidence whose key ends in `_at` is a link to an earlier step, which `causes` follows.
        """
        subject = at.name if subject is None else subject
        links = [step for key, step in evidence.items() if key.endswith("_at")]
        steps = sorted({at.step, *filter(None, [*proof, *links])})
        return Finding(
            self.type, severity, description, evidence, at.step, at.start.event_id, at.agent, steps,
            advice or self.advice, subject, fingerprint(self.type, subject),
        )  # fmt: skip

    def report(self, severity: Severity, at: Operation, description: str, **details: Any) -> Finding:
        """Adds a `finding` to those that stand."""
        self.found.append(found := self.finding(severity, at, description, **details))
        return found

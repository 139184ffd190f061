"""Runs rules over a session's steps, each step once, and words the findings."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Self

from agent_forensics.analysis.rules.broken import Broken
from agent_forensics.analysis.rules.policy import Undecided, Violated
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line
from agent_forensics.policy.cel.frame import Frame, RunawayError, UndecidedError
from agent_forensics.policy.cel.series import Hole
from agent_forensics.policy.cel.values import truth
from agent_forensics.policy.rules import Policy, Rule
from agent_forensics.policy.steps import Step
from agent_forensics.policy.walk import Walk

# The items that one rule may visit in a session: to begin with, for each step, and for each that it checks.
FIRST_ALLOWANCE, STEP_ALLOWANCE, CHECK_ALLOWANCE = 250_000, 20, 1000
_MOST_PROOF = 8
_STOPPED = "it did too much work and was stopped"


class Judge:
    """Applies some of a policy's rules, by their places in it."""

    def __init__(self, walk: Walk, policy: Policy, places: Collection[int]) -> None:
        self._policy, self._walk, self._places = policy, walk, set(places)
        self._frames: dict[int, Frame] = {}
        self._read = 0
        self.found: list[Finding] = []
        self.checked: dict[str, int] = {}  # by the rule's name

    def catch_up(self) -> Self:
        """Judges the steps that are new to the walk."""
        walk, rules, places = self._walk, self._policy.rules, self._places
        start, self._read = self._read, len(walk.shapes)
        for at, concerned in enumerate(map(self._policy.concerned, walk.shapes[start:]), start):
            for place, sure in concerned:
                if place in places and (picked := sure or walk.picks(rules[place].on, at)):
                    walk.at = at
                    self._check(place, walk.step(at), picked)
        walk.picker = None
        return self

    def _check(self, place: int, step: Step, picked: bool | Hole) -> None:
        rule = self._policy.rules[place]
        frame = self._frames.get(place) or self._frames.setdefault(place, Frame(self._walk))
        name = rule.written.name
        checks = self.checked[name] = self.checked.get(name, 0) + 1
        frame.turn_to(step, FIRST_ALLOWANCE + STEP_ALLOWANCE * self._walk.at + CHECK_ALLOWANCE * checks)
        try:
            if truth(rule.when(frame), "the result"):
                if isinstance(picked, Hole):
                    raise UndecidedError(picked.why)
                self.found.append(self._violation(rule, step, frame))
        except UndecidedError as error:
            self.found.append(self._undecided(name, step, str(error)))
        except Exception as error:  # whatever goes wrong in one rule, the others go on
            self._places.remove(place)
            del self._frames[place]
            runaway = isinstance(error, RunawayError)
            why = _STOPPED if runaway else f"it raised {type(error).__name__}: {error}"[:200]
            said = f"The rule {name} checked no more of this session, as {why}."
            advice = "Compare with == in its filter or exists, or narrow its queries." * runaway
            stop = Broken(self._walk.source.session.facts).finding(
                "LOW", step.operation, said, subject=name, advice=advice, detector=name, error=why
            )
            self.found += self._undecided(name, step, why), stop

    def _violation(self, rule: Rule, step: Step, frame: Frame) -> Finding:
        written = rule.written
        values: dict[str, Any] = {}
        proof = [*dict.fromkeys(record["step"] for record in frame.proof)][:_MOST_PROOF]
        for text, operand in rule.operands.items():
            with suppress(UndecidedError):
                values |= _shown(text, operand(frame))
        evidence: dict[str, Any] = {"values": values} if values else {}
        return Violated(step.source.session.facts).finding(
            written.severity,
            step.operation,
            written.message or f"Broke the rule {written.name}.",
            proof=proof,
            subject=written.name,
            rule=written.name,
            **evidence,
        )

    def _undecided(self, name: str, step: Step, why: str) -> Finding:
        said = f"The rule {name} could not judge this step: {one_line(why, 300)}."
        return Undecided(step.source.session.facts).finding(
            "LOW", step.operation, said, subject=name, rule=name, why=one_line(why, 300)
        )


def _shown(text: str, value: Any) -> dict[str, Any]:
    """Only single values are evidence; the steps of the proof show the rest."""
    if isinstance(value, str | datetime | timedelta):
        return {text: one_line(str(value), 200)}
    return {text: value} if value is None or isinstance(value, int | float) else {}

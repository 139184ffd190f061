"""NO_PROGRESS_LOOP: the same steps, with the same results, round after round."""

import re
from collections import deque
from functools import cached_property

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.outcome import same_result
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import brief, field_of, label
from agent_forensics.model.operations import Operation

_WAITING = regex(r"poll|wait|sleep|pending|running|queued|progress|processing|(?<!git_)status", re.I)
_LONGEST_CYCLE = 8
_PATIENCE = 10  # rounds for which asking the same thing again passes as polling


class Loop(Detector):
    kinds = ("tool", "decision", "user", "gap", "final")
    _period = 0
    _matched = 0  # steps in a row that equal the step one period earlier
    _first: Operation | None = None  # where the cycle under way began, once it is a finding

    @cached_property
    def _recent(self) -> deque[Operation]:
        return deque(maxlen=_LONGEST_CYCLE * (self.session.config.repeats + 1))

    def see(self, operation: Operation) -> None:
        recent = self._recent
        if operation.kind not in ("tool", "decision") or operation.omitted:
            recent.clear()
            self._period, self._first = 0, None
            return
        if self._period and _same(recent[-self._period], operation):
            self._matched += 1
        else:
            if self._first:
                self._leave(operation)
            self._find_cycle(operation)
        recent.append(operation)
        if self._period and self._matched % self._period == 0:
            self._report(self._matched // self._period + 1)

    def _find_cycle(self, operation: Operation) -> None:
        """Takes the period that explains the longest run of steps up to this one."""
        self._period = self._matched = 0
        name, given = operation.name, operation.start.input_data
        for earlier in self._recent:
            if earlier.name == name and earlier.start.input_data == given:
                break
        else:
            return
        steps = [*self._recent, operation]
        for period in range(1, min(_LONGEST_CYCLE + 1, len(steps))):
            matched = 0
            while matched + period < len(steps) and _same(steps[-1 - matched], steps[-1 - matched - period]):
                matched += 1
            if matched > self._matched:
                self._period, self._matched = period, matched

    def _leave(self, operation: Operation) -> None:
        """A step of the cycle that at last gives another result is progress."""
        self._first = None
        if self._recent[-self._period].name == operation.name and not operation.failed:
            self.found[-1].severity = "LOW"

    def _report(self, rounds: int) -> None:
        if rounds < self.session.config.repeats:
            return
        steps = list(self._recent)
        cycle = steps[-self._period :]
        if any(step.failed for step in cycle):
            return  # that is a repeated failure
        if self._first:
            self.found.pop()
        first = self._first = self._first or steps[max(-len(steps), -self._period * rounds)]
        names = list(dict.fromkeys(label(step) for step in cycle))
        patient = any(map(_is_waiting, cycle)) or (self._period == 1 and cycle[0].kind == "decision")
        self.found.append(
            finding(
                "NO_PROGRESS_LOOP",
                "LOW" if patient and rounds < _PATIENCE else "MEDIUM",
                first,
                f"Repeated {' → '.join(names)} {rounds} times with the same arguments and the same results.",
                "Stop the agent when a round changes nothing, or tell it that its attempt had no effect.",
                proof=[step.step for step in steps if step.step >= first.step],
                subject=", ".join(sorted(names)),
                cycle=[step.name for step in cycle],
                rounds=rounds,
            )
        )


def _is_waiting(step: Operation) -> bool:
    return bool(
        _WAITING.search(step.name)
        or _WAITING.search(brief(step.output))
        or field_of(step.output, "progress") is not None
    )


def _same(earlier: Operation, later: Operation) -> bool:
    return earlier.name == later.name and earlier.input == later.input and same_result(earlier, later)

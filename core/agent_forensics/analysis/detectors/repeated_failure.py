"""REPEATED_FAILURE: one tool, command or model that keeps failing."""

from functools import cached_property

import msgspec

from agent_forensics.analysis.actions import command_of
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.outcome import same_result
from agent_forensics.analysis.session.describe import label, why_failed
from agent_forensics.analysis.verbs import MONEY, action_named
from agent_forensics.analysis.words import identifiers_of
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_PROOF_KEPT = 50


class _Streak(msgspec.Struct):
    failures: list[Operation] = []
    slot: int | None = None  # where its finding stands in `found`


class RepeatedFailure(Detector):
    kinds = ("tool", "llm", "error")
    _troubled = False

    @cached_property
    def _streaks(self) -> dict[tuple[str, str], _Streak]:
        return {}

    @cached_property
    def _stubborn(self) -> dict[tuple[str, str], Operation]:
        """The tools whose failures are a finding, and may yet be made good by another tool."""
        return {}

    def see(self, operation: Operation) -> None:
        if operation.failed:
            before = self.session.operations[max(0, operation.index - 1)]
            if operation.kind == "error" and before.kind != "error" and before.failed:
                return  # it only reports the call that just failed
            self._troubled = True
            streak = self._streaks.setdefault(_key(operation), _Streak())
            last = streak.failures[-1] if streak.failures else operation
            reports = command_of(operation) or "test" in operation.name
            if streak.slot is None and reports and not same_result(last, operation):
                streak.failures.clear()  # a command that fails differently each time is making progress
            streak.failures.append(operation)
            # Asking a tool the very same thing again, or for a change again, is telling one failure sooner.
            stuck = operation.kind == "tool" and not reports and _is_stuck(last, operation)
            if len(streak.failures) >= max(2, self.session.config.repeats - stuck) and not operation.omitted:
                self._put(streak, _describe(streak.failures, None))
                if not command_of(operation):
                    self._stubborn[_key(operation)] = operation
        elif self._troubled and operation.status == "success":
            stood_in_for = [key for key, failure in self._stubborn.items() if _stands_in(operation, failure)]
            for key in (_key(operation), *stood_in_for):
                self._stubborn.pop(key, None)
                ended = self._streaks.pop(key, None)
                if ended and len(ended.failures) > 1 and not operation.omitted:
                    self._put(ended, _describe(ended.failures, operation))
            self._troubled = bool(self._streaks)

    def covers(self, call: Operation) -> bool:
        """Whether a failed call is already part of a finding that stands."""
        streak = self._streaks.get(_key(call))
        return bool(streak and streak.slot is not None)

    def _put(self, streak: _Streak, found: Finding) -> None:
        if streak.slot is None:
            streak.slot = len(self.found)
            self.found.append(found)
        self.found[streak.slot] = found


def _key(call: Operation) -> tuple[str, str]:
    return call.name, command_of(call) if call.kind == "tool" else ""


def _is_stuck(last: Operation, call: Operation) -> bool:
    same_record = identifiers_of(last.input)[:1] == identifiers_of(call.input)[:1]
    return last.input == call.input or (action_named(call.name).changes and same_record)


def _stands_in(success: Operation, failure: Operation) -> bool:
    """Whether one call does another's job, as `pay_by_wallet` does that of `charge_card`."""
    if "llm" in (success.kind, failure.kind):
        return success.kind == failure.kind
    one, other = action_named(success.name), action_named(failure.name)
    if failure.kind == "error":
        return not other.verb or one.verb == other.verb
    return one.verb == other.verb != "" and (one.verb in MONEY or not one.objects.isdisjoint(other.objects))


def _describe(failures: list[Operation], success: Operation | None) -> Finding:
    first, last = failures[0], failures[-1]
    command = _key(first)[1]
    what = f"`{one_line(command, 50)}`" if command else label(first) or "The model call"
    ending = f", then {label(success) or 'it'} succeeded at step {success.step}" if success else ""
    why = "" if last.failure == last.name else f" ({why_failed(last)})"
    return finding(
        "REPEATED_FAILURE",
        "LOW" if success else "MEDIUM",
        first,
        f"{what} failed {len(failures)} times in a row{why}{ending}.",
        "Limit the retries, and have the agent change its approach or tell the user.",
        proof=[call.step for call in (*failures[:_PROOF_KEPT], success or last)],
        tool=first.name,
        attempts=len(failures) + bool(success),
        failures=len(failures),
        error=last.failure,
    )

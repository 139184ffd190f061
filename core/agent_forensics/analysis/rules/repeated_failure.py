"""A tool, a model or an error fails three times in a row.

MEDIUM. Twice is enough for the very same call, or for a change to one record, until an answer admits it. A
command or a test run must fail the same way each time. LOW once it succeeds, from two failures on.

Given:
    f.tool_call("get_stock", {"sku": "M7"}, {"error": "timeout"})
Bad:
    f.tool_call("get_stock", {"sku": "M7"}, {"error": "timeout"})
Good:
    f.tool_call("get_stock", {"sku": "M7"}, {"in_stock": 4})
"""

import msgspec

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.facts.printed import same_result
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import MONEY
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label, why_failed
from agent_forensics.model.operations import Operation

_PROOF_KEPT = 50


class _Streak(msgspec.Struct):
    failures: list[Action] = []
    slot: int | None = None  # where its finding stands in `found`


class RepeatedFailure(Rule):
    type = "REPEATED_FAILURE"
    title = "Repeated failure"
    summary = "One tool failed again and again"
    advice = "Limit the retries, and have the agent change its approach or tell the user."
    kinds = ("llm", "error")
    _troubled = False

    @lazy
    def _streaks(self) -> dict[tuple[str, str], _Streak]:
        return {}

    def on_operation(self, operation: Operation) -> None:
        before = self.facts.timeline.operations[max(0, operation.index - 1)]
        retells = operation.kind == "error" and before.kind != "error" and before.failed
        if (operation.failed or self._troubled) and not retells:
            self._take(self.facts.action_of(operation))

    def on_action(self, action: Action) -> None:
        if action.is_call and (self._troubled or not action.succeeded):
            self._take(action)

    def on_reply(self, reply: Turn) -> None:
        for streak in self._streaks.values() if self._troubled and reply.is_answer else ():
            if (
                streak.slot is not None
                and len(streak.failures) < self.facts.config.repeats
                and (reply.said.troubles or reply.said.hints_at_trouble)
            ):
                self.found[streak.slot].severity = "LOW"

    def _take(self, action: Action) -> None:
        key, operation = (action.name, action.doings.script), action.operation
        if operation.failed:
            self._troubled = True
            streak = self._streaks.setdefault(key, _Streak())
            last = streak.failures[-1] if streak.failures else action
            reports = action.doings.script or action.checks
            if streak.slot is None and reports and not same_result(last.operation, operation):
                streak.failures.clear()  # a command that fails differently each time is making progress
            streak.failures.append(action)
            # An identical call, or a change that is tried again, is reported one failure sooner.
            same = last.arguments == action.arguments or (
                action.deed.changes and last.identifiers[:1] == action.identifiers[:1]
            )
            stuck = action.is_call and not reports and same
            if len(streak.failures) >= max(2, self.facts.config.repeats - stuck) and not operation.omitted:
                self._put(streak, None)
        elif action.succeeded:
            replaced = [
                other
                for other, streak in self._streaks.items()
                if streak.slot is not None and _stands_in(action, streak.failures[-1])
            ]
            for ended in filter(None, [self._streaks.pop(other, None) for other in (key, *replaced)]):
                if len(ended.failures) > 1 and not operation.omitted:
                    self._put(ended, operation)
            if len(self._streaks) > _PROOF_KEPT:
                del self._streaks[next(iter(self._streaks))]
            self._troubled = bool(self._streaks)

    def _put(self, streak: _Streak, success: Operation | None) -> None:
        failures = streak.failures
        first, last = failures[0].operation, failures[-1].operation
        what = failures[0].shown_as() if failures[0].doings.script else label(first) or "The model call"
        ending = f", then {label(success) or 'it'} succeeded at step {success.step}" if success else ""
        why = "" if last.failure == last.name else f" ({why_failed(last)})"
        streak.slot = len(self.found) if streak.slot is None else streak.slot
        self.found[streak.slot : streak.slot + 1] = [
            self.finding(
                "LOW" if success else "MEDIUM",
                first,
                f"{what} failed {len(failures)} times in a row{why}{ending}.",
                proof=[*(each.step for each in failures[:_PROOF_KEPT]), (success or last).step],
                tool=first.name,
                attempts=len(failures) + bool(success),
                failures=len(failures),
                error=last.failure,
            )
        ]


def _stands_in(success: Action, failure: Action) -> bool:
    """Whether one call does another's job, as `pay_by_wallet` does that of `charge_card`."""
    kinds = success.operation.kind, failure.operation.kind
    if "llm" in kinds:
        return kinds[0] == kinds[1]
    one, other = success.deed, failure.deed
    if kinds[1] == "error":
        return not other.verb or one.verb == other.verb
    if failure.doings.script:
        return bool(success.checks & failure.checks)
    return one.verb == other.verb != "" and (one.verb in MONEY or not one.objects.isdisjoint(other.objects))

"""Up to eight steps repeat three times with the same arguments and results, or an agent gives the same reply
again and again with nothing done in between.

MEDIUM. Durations, clock times and request ids do not count as a difference. Polling is LOW for its first ten
rounds, and so is a loop that at last gives another result.

Bad:
    for seconds in (0.4, 0.5, 0.3):
        f.tool_call("search", {"q": "ceo"}, f"2 hits in {seconds} s")
Good:
    for page in (1, 2, 3):
        f.tool_call("search", {"q": "ceo", "page": page}, f"2 hits on page {page}")
"""

from collections import deque

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.facts.printed import same_result
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.payloads import plain
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import brief, label, quoted
from agent_forensics.analysis.words import stems_in, vocabulary
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_WAITING = vocabulary("poll wait sleep pending running queued progress processing status")
_LONGEST_CYCLE = 8
_PATIENCE = 10  # rounds for which asking the same thing again passes as polling
_SUBSTANTIAL = 60  # characters; a shorter reply may well be said again


class Loop(Rule):
    type = "NO_PROGRESS_LOOP"
    title = "Loop without progress"
    summary = "The same steps were repeated with the same results"
    advice = "Stop the agent when a round changes nothing, or tell it that its attempt had no effect."
    kinds = ("user", "gap", "final")
    _period = 0
    _matched = 0  # steps in a row that equal the step one period earlier
    _cycle: Finding | None = None  # the finding of the cycle under way

    @lazy
    def _recent(self) -> deque[Action]:
        return deque(maxlen=_LONGEST_CYCLE * (self.facts.config.repeats + 1))

    def on_operation(self, operation: Operation) -> None:
        self._recent.clear()
        self._period, self._cycle = 0, None

    def on_action(self, action: Action) -> None:
        recent = self._recent
        if action.operation.omitted:
            self.on_operation(action.operation)
            return
        if self._period and _same(recent[-self._period], action):
            self._matched += 1
        else:
            # A step of the cycle that at last gives another result is progress.
            if self._cycle and recent[-self._period].name == action.name and action.succeeded:
                self._cycle.severity = "LOW"
            self._cycle = None
            self._find_cycle(action)
        recent.append(action)
        if self._period and self._matched % self._period == 0:
            self._report(self._matched // self._period + 1)

    def on_reply(self, reply: Turn) -> None:
        facts, agent = self.facts, reply.operation.agent
        if (
            len(reply.text) < _SUBSTANTIAL
            or not reply.is_answer
            or len(facts.agents) < 2
            or any(f.subject == agent for f in self.found)
        ):
            return
        since = max(facts.asked_at, facts.actions[-1].step if facts.actions else 0)
        own = [
            turn
            for turn in facts.dialogue[-40:]
            if turn.step > since and turn.operation.agent == agent and not turn.by_user
        ]
        if len(own) < facts.config.repeats:
            return
        same = [turn for turn in own if turn.said.stems == reply.said.stems]
        if len(same) >= facts.config.repeats:
            sentence = (
                f"{one_line(agent, 60)} said {quoted(reply.text, 60)} {len(same)} times, with no call or"
                f" word from the user in between."
            )
            self.report(
                "MEDIUM",
                same[0].operation,
                sentence,
                proof=[turn.operation.step for turn in same],
                subject=agent,
                rounds=len(same),
            )

    def _find_cycle(self, action: Action) -> None:
        """Takes the period that explains the longest run of steps up to this one."""
        self._period = self._matched = 0
        name, given = action.name, action.operation.start.input_data
        for earlier in self._recent:
            if earlier.name == name and earlier.operation.start.input_data == given:
                break
        else:
            return
        steps = [*self._recent, action]
        for period in range(1, min(_LONGEST_CYCLE + 1, len(steps))):
            matched = 0
            while matched + period < len(steps) and _same(steps[-1 - matched], steps[-1 - matched - period]):
                matched += 1
            if matched > self._matched:
                self._period, self._matched = period, matched

    def _report(self, rounds: int) -> None:
        steps = list(self._recent)
        cycle = steps[-self._period :]
        if rounds < self.facts.config.repeats or any(step.operation.failed for step in cycle):
            return  # with a failure in it, it is a repeated failure
        first = steps[max(-len(steps), -self._period * rounds)].operation
        if self._cycle:
            first = self.facts.timeline.operation_at(self._cycle.step)
            self.found[-5:] = [found for found in self.found[-5:] if found is not self._cycle]
        names = list(dict.fromkeys(label(step.operation) for step in cycle))
        patient = any(map(_is_waiting, cycle)) or (self._period == 1 and not cycle[0].is_call)
        self._cycle = self.report(
            "LOW" if patient and rounds < _PATIENCE else "MEDIUM",
            first,
            f"Repeated {' → '.join(names)} {rounds} times with the same arguments and the same results.",
            proof=[step.step for step in steps if step.step >= first.step],
            subject=", ".join(sorted(names)),
            cycle=[step.name for step in cycle],
            rounds=rounds,
        )


def _is_waiting(step: Action) -> bool:
    said = stems_in(plain(step.result, 8)[:200].replace("_", " ")) - {"run", "statu"}
    return (
        not _WAITING.isdisjoint(said | (step.words - {"run"} if "git" not in step.words else set()))
        or "sleep" in step.doings.script
        or "running" in brief(step.result)
    )


def _same(earlier: Action, later: Action) -> bool:
    return (
        earlier.name == later.name
        and earlier.arguments == later.arguments
        and same_result(earlier.operation, later.operation)
    )

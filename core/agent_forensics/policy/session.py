"""A session that the team's rules are applied to, along with the built-in ones."""

from functools import cached_property

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.rules.broken import Broken
from agent_forensics.analysis.rules.policy import Undecided, Violated
from agent_forensics.model.findings import Finding
from agent_forensics.policy.judge import Judge
from agent_forensics.policy.rules import compile_rules
from agent_forensics.policy.steps import Source
from agent_forensics.policy.walk import Walk


class _Judges:
    """One judge follows the session. What waits for its end is judged anew each time that it is over."""

    def __init__(self, session: Session) -> None:
        self._source = Source(session)
        self._policy = policy = compile_rules(session.config)
        self._ahead = [place for place, rule in enumerate(policy.rules) if rule.looks_ahead]
        self._begin(session)

    def _begin(self, session: Session) -> None:
        behind = [place for place in range(len(self._policy.rules)) if place not in self._ahead]
        self._tags, self._walk, self._read = session.tags, Walk(self._source), 0
        self._following = Judge(self._walk, self._policy, behind)
        self._at_end: list[Judge] = []

    @property
    def waits(self) -> bool:
        return bool(self._ahead)

    def current(self, *, over: bool) -> list[Judge]:
        session = self._source.session
        if session.tags != self._tags:
            self._begin(session)
        if new := session.by_step[self._read :]:
            self._walk.extend([op for step, op in enumerate(new, self._read + 1) if op.end_step == step])
            self._read, self._at_end = self._read + len(new), []
        if not over:
            return [self._following.catch_up()]
        self._at_end = self._at_end or self._close(session)
        return self._at_end

    def _close(self, session: Session) -> list[Judge]:
        if not session.running:
            ahead = [Judge(self._walk, self._policy, self._ahead)] if self._ahead else []
            return [judge.catch_up() for judge in (self._following, *ahead)]
        walk = Walk(self._source)  # in which the calls that never ended take their places among the others
        walk.extend(sorted(session.operations, key=lambda op: op.end_step or op.step))
        return [Judge(walk, self._policy, range(len(self._policy.rules))).catch_up()]


class PolicySession(Session):
    @cached_property
    def _judges(self) -> _Judges:
        return _Judges(self)

    def judges(self) -> list[Judge]:
        """Those whose findings stand now."""
        return self._judges.current(over=self.over)

    def policy_findings(self) -> list[Finding]:
        """What the team's rules find, and what was kept at a prune. The built-in rules are not run."""
        return self._unsuppressed(self.preserved + self._by_policy())

    @property
    def _waits_for_end(self) -> bool:
        return self._judges.waits or super()._waits_for_end

    def _by_policy(self) -> list[Finding]:
        found = [finding for judge in self.judges() for finding in judge.found]
        # What a rule made of a step with its content outranks what it can make of it without.
        kinds = Violated.type, Undecided.type, Broken.type
        kept = {(finding.subject, finding.step) for finding in self.preserved if finding.type in kinds}
        return (
            [finding for finding in found if (finding.subject, finding.step) not in kept] if kept else found
        )

"""Tries the rules on recorded sessions: what each checked and flagged, and how that fits the outcomes."""

import difflib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from agent_forensics.analysis.rules.broken import Broken
from agent_forensics.analysis.rules.policy import Undecided, Violated
from agent_forensics.model.findings import Finding
from agent_forensics.policy.rules import compile_rules
from agent_forensics.policy.selectors import Picker, Selector, shape_of
from agent_forensics.policy.session import PolicySession
from agent_forensics.policy.steps import Source
from agent_forensics.query.tree import Name, terms
from agent_forensics.store.labels import Outcome


@dataclass(slots=True)
class RuleResult:
    """One rule over all the sessions, as `forensics rules --json` gives it."""

    name: str
    severity: str
    checked: int = 0  # these three count steps
    violated: int = 0
    undecided: int = 0
    sessions_flagged: int = 0  # and the rest count sessions
    bad_flagged: int = 0
    bad_sessions: int = 0
    good_flagged: int = 0
    good_sessions: int = 0
    waiting: int = 0  # not over yet, where the rule looks ahead
    stopped: int = 0
    examples: list[dict[str, Any]] = field(default_factory=list)
    undecided_examples: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Trial:
    """Is shown one session at a time."""

    def __init__(self, config: Config, examples: int) -> None:
        self._rules = compile_rules(config).rules
        self._results = {rule.name: RuleResult(rule.name, rule.severity) for rule in config.rules}
        self._examples = examples
        self._unmatched = {selector for rule in self._rules for selector in rule.selectors}
        self._tools: set[str] = set()
        self.sessions: Counter[Outcome | None] = Counter()
        self.flagged: Counter[Outcome | None] = Counter()  # sessions that any rule flagged, by outcome

    def add(self, session: Session, outcome: Outcome | None) -> None:
        assert isinstance(session, PolicySession)
        flagged = set()
        for judge in session.judges():
            for name, count in judge.checked.items():
                self._results[name].checked += count
        for finding in session.policy_findings():
            if not (result := self._results.get(finding.subject)):
                continue
            result.stopped += finding.type == Broken.type
            if finding.type == Undecided.type:
                result.undecided += 1
                self._show(result.undecided_examples, session, finding, why=finding.evidence.get("why", ""))
            elif finding.type == Violated.type:
                result.violated += 1
                flagged.add(result.name)
                values = finding.evidence.get("values", {})
                self._show(result.examples, session, finding, outcome=outcome, values=values)
        for rule in self._rules:
            result = self._results[rule.written.name]
            result.waiting += rule.looks_ahead and not session.over
            if result.name in flagged:
                result.sessions_flagged += 1
                result.bad_flagged += outcome == "bad"
                result.good_flagged += outcome == "good"
        self.sessions[outcome] += 1
        self.flagged[outcome] += bool(flagged)
        self._note_matches(session)

    def results(self) -> list[RuleResult]:
        for rule, result in zip(self._rules, self._results.values(), strict=True):
            result.bad_sessions, result.good_sessions = self.sessions["bad"], self.sessions["good"]
            unmatched = [each for each in dict.fromkeys(rule.selectors) if each in self._unmatched]
            result.warnings = [
                f"`{each.query.text}` matches no step{self._hint(each)}"
                for each in ([rule.on] if rule.on in unmatched else unmatched)
            ]
        return list(self._results.values())

    def _show(self, examples: list[dict[str, Any]], session: Session, finding: Finding, **more: Any) -> None:
        if len(examples) < self._examples and all(each["session_id"] != session.id for each in examples):
            name = session.operation_at(finding.step).name
            examples.append({"session_id": session.id, "step": finding.step, "name": name, **more})

    def _note_matches(self, session: Session) -> None:
        if self._unmatched:
            picker, shaped = Picker(Source(session)), [(op, shape_of(op)) for op in session.operations]
            self._tools.update(op.name for op in session.operations if op.kind == "tool")
            self._unmatched = {
                each for each in self._unmatched if not any(picker.picks(each, *pair) for pair in shaped)
            }

    def _hint(self, selector: Selector) -> str:
        for term, _ in terms(selector.query.root):
            if (
                isinstance(term, Name)
                and term.column == "tool_name"
                and not any(map(term.covers, self._tools))
            ):
                for close in difflib.get_close_matches(term.needles[0], self._tools, 1):
                    return f": did you mean {close}?"
        return "."

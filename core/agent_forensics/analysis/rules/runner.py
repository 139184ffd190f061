"""Runs the built-in rules and the custom detectors. One that raises is reported, and the rest go on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from agent_forensics.analysis.config import Config, CustomDetector
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.reader import Fact, Facts
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.rules.broken import Broken
from agent_forensics.analysis.rules.registry import RULES
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.model.findings import SEVERITY_RANK, Finding, fingerprint
from agent_forensics.model.operations import Operation

_Listeners = list[tuple[int, Callable[..., Any]]]  # each rule's position, and its method


def _having(hook: str) -> _Listeners:
    methods = enumerate(getattr(rule, hook) for rule in RULES)
    return [(position, method) for position, method in methods if method is not getattr(Rule, hook)]


_ON_ACTION, _ON_CHANGE, _ON_REPLY, _ON_USER, _ON_CLAIM, _IF_OVER = map(
    _having, ("on_action", "on_change", "on_reply", "on_user", "on_claim", "if_over")
)
_WATCHERS: defaultdict[str, _Listeners] = defaultdict(list)
for _position, _rule in enumerate(RULES):
    for _kind in _rule.kinds:
        _WATCHERS[_kind].append((_position, _rule.on_operation))
_COVERED_BY = {rule.type: rule.covered_by for rule in RULES if rule.covered_by}


class Runner:
    """The rules of one session, and how far they have read."""

    def __init__(self, timeline: Timeline, config: Config) -> None:
        self.facts = facts = Facts(timeline, config)
        self._timeline = timeline
        self._rules = [rule(facts) for rule in RULES]
        self._broken = Broken(facts)
        self._read = 0
        # Each of these holds for the number of events beside it.
        self._custom: tuple[int, list[Finding]] = (0, [])
        self._at_end: tuple[int, list[Finding]] = (0, [])

    @property
    def behind(self) -> int:
        """How many steps it has yet to read."""
        return len(self._timeline.by_step) - self._read

    def catch_up(self, most: int | None = None) -> None:
        """Reads the steps that are new, or the first of them."""
        by_step, read, tell = self._timeline.by_step, self.facts.read, self._tell
        for step, operation in enumerate(by_step[self._read : most and self._read + most], self._read + 1):
            self._read = step
            if step == operation.end_step:  # facts keep this number, so it is better shared than a copy
                step = operation.end_step
            elif step == operation.step:
                step = operation.step
            try:
                for fact in read(operation, step):
                    self._announce(fact, operation)
            except Exception as error:
                self._broken.note("Facts", operation, error)
                self.facts.passages.note_hole(operation, step)  # so that no rule argues from what is missing
            if step == operation.end_step:
                tell(_WATCHERS[operation.kind], operation, operation)

    def findings(self, *, over: bool) -> list[Finding]:
        """The findings that stand now, in no order."""
        found = self.if_over() if over else []
        found += [finding for rule in self._rules for finding in rule.so_far()]
        detectors, length = self.facts.config.detectors, len(self._timeline.events)
        if detectors and self._custom[0] != length:
            self._custom = (length, [finding for detector in detectors for finding in self._run(detector)])
        return [*_uncovered(found), *self._custom[1], *self._broken.found]

    def so_far(self) -> list[Finding]:
        """Those of the built-in rules alone, with more steps to come."""
        return _uncovered([finding for rule in self._rules for finding in rule.so_far()])

    def if_over(self) -> list[Finding]:
        """The findings that stand only if the session is over."""
        if self._at_end[0] != (length := len(self._timeline.events)):
            found: list[Finding] = []
            for position, if_over in _IF_OVER:
                try:
                    found += if_over(self._rules[position])
                except Exception as error:
                    self._broken.note(RULES[position].__name__, self._timeline.operations[-1], error)
            self._at_end = (length, found)
        return list(self._at_end[1])

    def _announce(self, fact: Fact, at: Operation) -> None:
        if type(fact) is Action:
            self._tell(_ON_ACTION, fact, at)
            if not (fact.reads or fact.deed.harmless) and fact.took_effect and fact.is_call:
                self._tell(_ON_CHANGE, fact, at)
        elif type(fact) is Turn:
            self._tell(_ON_USER if fact.by_user else _ON_REPLY, fact, at)
        else:
            self._tell(_ON_CLAIM, fact, at)

    def _tell(self, listeners: _Listeners, fact: object, at: Operation) -> None:
        rules = self._rules
        for position, method in listeners:
            try:
                method(rules[position], fact)
            except Exception as error:
                self._broken.note(RULES[position].__name__, at, error)

    def _run(self, detector: CustomDetector) -> Iterator[Finding]:
        timeline = self._timeline
        try:
            for result in detector(list(timeline.events)) or ():
                yield _custom_finding(timeline, result)
        except Exception as error:
            name = getattr(detector, "__name__", type(detector).__name__)
            yield self._broken.raised(name, timeline.operations[0], error)


def _uncovered(found: list[Finding]) -> list[Finding]:
    """One mistake is one finding, though several rules may see it."""
    if len(found) < 2:
        return found
    ranks: defaultdict[tuple[str, int], int] = defaultdict(int)
    for finding in found:
        for step in finding.steps:
            ranks[finding.type, step] = max(ranks[finding.type, step], SEVERITY_RANK[finding.severity])
    return [
        finding
        for finding in found
        if all(
            ranks[other, finding.step] < SEVERITY_RANK[finding.severity]
            for other in _COVERED_BY.get(finding.type, ())
        )
    ]


def _custom_finding(timeline: Timeline, result: dict[str, Any]) -> Finding:
    severity: Any = str(result.get("severity", "MEDIUM")).upper()
    if severity not in SEVERITY_RANK:
        raise ValueError(f"severity must be HIGH, MEDIUM or LOW, not {result['severity']!r}")
    kind, subject = str(result["type"]), str(result.get("subject", ""))
    step = min(max(int(result.get("step") or 1), 1), len(timeline.events))
    event, evidence = timeline.events[step - 1], result.get("evidence", {})
    return Finding(
        kind, severity, str(result.get("description", "")),
        evidence if isinstance(evidence, dict) else {"value": evidence}, step, event.event_id, event.agent_id,
        [step], str(result.get("suggestion", "")), subject, fingerprint(kind, subject),
    )  # fmt: skip

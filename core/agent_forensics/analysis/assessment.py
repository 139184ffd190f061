"""One session under analysis: the source of every verdict on screen, in reports and in alerts."""

import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.facts.results import judge_with
from agent_forensics.analysis.facts.title import title_of
from agent_forensics.analysis.rules.runner import Runner
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.reviews import MODEL_REVIEW, Review
from agent_forensics.model.summary import SessionSummary

_DEFAULTS = Config()


class Session(Timeline):
    """A timeline with its facts and findings, less those that triage or the settings set aside."""

    def __init__(
        self,
        session_id: str,
        config: Config | None = None,
        *,
        priced: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.config = config = config or _DEFAULTS
        super().__init__(session_id, judge_with(config), config.quiet_seconds, priced=priced, clock=clock)
        self.dismissed: frozenset[str] = frozenset()  # fingerprints marked as false alarms
        self.preserved: list[Finding] = []  # findings saved before content was pruned
        self.reviews: list[Review] = []  # each model's latest
        self.tags: dict[str, Any] = {}  # given only where one of the team's rules reads them

    def empty_twin(self, clock: Callable[[], float] = time.time) -> Self:
        """A session with no events yet, which judges them as this one does."""
        twin = type(self)(self.id, self.config, priced=self.priced, clock=clock)
        twin.tags = self.tags
        return twin

    @property
    def unjudged(self) -> int:
        """How many of its events the rules have yet to see."""
        return self._runner.behind

    @contextmanager
    def so_far(self) -> Iterator[None]:
        """For one that is still being read. Within this it is not over, and no more of it is judged.

        The findings are then only those that the built-in rules have made, which a later step may withdraw.
        """
        self._partial = True
        try:
            yield
        finally:
            self._partial = False

    @property
    def facts(self) -> Facts:
        """The facts of every event so far."""
        return self.catch_up().facts

    @property
    def title(self) -> str:
        """What was first asked for, in one line; empty if that is not on record."""
        return title_of(self.facts)

    @property
    def recheck_at(self) -> float | None:
        """When the verdict may change with no new event, as a running call comes to count as hung."""
        if self._paused or not self.events or self.over or not self._waits_for_end:
            return None
        return self._quiet_at

    @property
    def _waits_for_end(self) -> bool:
        return bool(self.running or self.catch_up().if_over())

    def _by_policy(self) -> list[Finding]:
        """What the team's own rules find. The `policy` package has the session that applies them."""
        return []

    def all_findings(self) -> list[Finding]:
        """Every finding in step order, false alarms included."""
        if not self.events:
            return list(self.preserved)
        return self._unsuppressed(self.catch_up().so_far() if self._partial else self._of_all_kinds())

    def _unsuppressed(self, found: list[Finding]) -> list[Finding]:
        if rules := self.config.suppress:
            found = [finding for finding in found if not any(rule.covers(finding, self.id) for rule in rules)]
        return sorted(found, key=attrgetter("step"))

    def _of_all_kinds(self) -> list[Finding]:
        found = self.catch_up().findings(over=self.over)
        if self.preserved:
            # What was found with the content at hand outranks what can be found without it.
            saved = {(finding.type, finding.step) for finding in self.preserved}
            proven = {(finding.fingerprint, step) for finding in self.preserved for step in finding.steps}
            found = self.preserved + [
                finding
                for finding in found
                if (finding.type, finding.step) not in saved
                and proven.isdisjoint((finding.fingerprint, step) for step in finding.steps)
            ]
        found += self._by_policy()
        for review in self.opinions():
            found = [f for f in found if (f.type, f.subject) != (MODEL_REVIEW, review.model)]
            found += review.as_findings(self.id, self.events)
        return found

    def opinions(self) -> list[Review]:
        """The reviews that are of these events, and still have their content."""
        return [review for review in self.reviews if review.failed is not None and review.is_of(self.events)]

    def findings(self) -> list[Finding]:
        """The findings that count."""
        return [finding for finding in self.all_findings() if finding.fingerprint not in self.dismissed]

    def summary(self) -> SessionSummary:
        """The session in one row."""
        findings, used = self.findings(), self._meter.total
        severities = [finding.severity for finding in findings]
        worst = worst_of(findings)
        return SessionSummary(
            self.id,
            self.activity,
            len(self.events),
            self._llm_calls,
            self._tool_calls,
            self._failed_tool_calls,
            used.input_tokens,
            used.output_tokens,
            used.cost_usd,
            severities.count("HIGH"),
            severities.count("MEDIUM"),
            severities.count("LOW"),
            worst.description if worst else "",
            list(self.events_by_agent),
            *self.times,
            (self.events[-1].seq or 0) if self.events else 0,
            self.title,
        )

    @cached_property
    def _runner(self) -> Runner:
        return Runner(
            weakref.proxy(self), self.config
        )  # no cycle, so that a session is freed once it is let go

    def catch_up(self, most: int | None = None) -> Runner:
        """Shows the rules the events that are new, or the first of them."""
        if not self._partial:
            self._runner.catch_up(most)
        if failure := self.read_failure:
            raise failure
        return self._runner


def worst_of(findings: list[Finding]) -> Finding | None:
    """The first of the most severe findings."""
    return max(findings, key=lambda finding: SEVERITY_RANK[finding.severity], default=None)

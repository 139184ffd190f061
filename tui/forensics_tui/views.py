"""What the reading thread hands to the drawing one. None of it changes later, but for lists that grow."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from agent_forensics.model.findings import Finding, Suspect
from agent_forensics.model.operations import Operation
from agent_forensics.model.progress import Progress
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.store.labels import Labels, Outcome, labels_in
from agent_forensics.view.causes import is_self_evident
from agent_forensics.view.folds import routine_runs
from agent_forensics.view.rows import Rows

if TYPE_CHECKING:
    from agent_forensics.query.tree import Query
    from agent_forensics.triage.notes import Mark

PAGE = 100  # sessions listed beyond the cursor
_MOST_SUMMED_UP = 2000  # actions; the changes of more are worked out only when their panel is opened


class ViewRequest(msgspec.Struct, frozen=True):
    """What the screen wants kept up to date."""

    session_id: str | None = None
    opening: int = 0  # counts the openings, each of which is answered even if the session has not changed
    order: Order = "newest"
    rows: int = PAGE  # -1 for all
    only: frozenset[str] | None = None  # the sessions that pass the list's filter
    panel: str | None = None
    step: int | None = None  # for a panel that is about the selected step
    side_by_side: bool = False
    query: "Query | None" = None
    hurry: bool = False  # for steps of a long session that have not been read, rather than for its findings


class Listing(msgspec.Struct, frozen=True):
    """The first sessions in the wanted order."""

    rows: list[SessionSummary]
    total: int
    whole: bool  # there are no more rows to ask for
    progress: Progress
    last_seq: int  # of the newest step of any session
    waiting: int = 0  # events that a recorder could not store yet, and left beside the file
    outcomes: Mapping[str, Outcome | None] = {}  # of the rows that have scores


class Insight(msgspec.Struct, frozen=True):
    """What takes a walk over a whole session, and so may lag behind its rows."""

    cause: Suspect | None = None
    self_evident: bool = False  # the cause is only the step of the worst finding
    checks: int = 0
    claims: int = 0
    false_claims: int = 0
    changes: bool = False
    files: int = 0
    changed: str = ""  # a summary; empty if the agent at most ran commands
    tested: str = ""
    passing: bool | None = None
    runs: Sequence[Sequence[Operation]] = ()  # of routine reads
    marks: "Mapping[Operation, Mark]" = {}
    labels: Labels = msgspec.field(default_factory=Labels)


class Loading(msgspec.Struct, frozen=True):
    """How far a long session is that has no verdict yet."""

    steps: int  # that it has in all
    judged: int


class SessionView(msgspec.Struct, frozen=True):
    """A session as far as `count`; `operations` may already hold more."""

    id: str
    operations: Sequence[Operation]
    count: int
    at_step: Callable[[int], Operation]
    summary: SessionSummary
    over: bool
    running: int
    findings: Mapping[Operation, list[Finding]]  # false alarms too
    dismissed: frozenset[str]
    prompts: Mapping[Operation, PromptVersion]
    drifts: int
    rows: Rows
    insight: Insight
    late_parents: int
    loading: Loading | None

    @property
    def steps(self) -> int:
        """How many there are, read or not."""
        return self.loading.steps if self.loading else self.summary.events

    @property
    def live(self) -> bool:
        """Whether a call is running now, and not merely waiting for its end to be read."""
        return bool(self.running) and not (self.over or self.loading)

    def operation_at(self, step: int) -> Operation:
        """The operation at a step, or at the nearest that there is."""
        return self.at_step(min(max(step, 1), self.summary.events))

    def counting(self, operation: Operation) -> list[Finding]:
        """An operation's findings that are not false alarms."""
        return [f for f in self.findings.get(operation, ()) if f.fingerprint not in self.dismissed]


def view_of(session: Session, insight: Insight, loading: Loading | None = None) -> SessionView:
    """Costs as much as the session has findings and prompts, however many events it has."""
    findings: dict[Operation, list[Finding]] = {}
    for finding in session.all_findings():
        findings.setdefault(session.operation_of(finding), []).append(finding)
    return SessionView(
        session.id, session.operations, len(session.operations), session.operation_at, session.summary(),
        session.over, len(session.running), findings, session.dismissed,
        {session.operation_at(version.step): version for version in session.prompts},
        sum(version.previous is not None for version in session.prompts), Rows.of(session), insight,
        session.late_parents, loading,
    )  # fmt: skip


def insight_of(casefile: Casefile, session: Session) -> Insight:
    """A guess is not shown as a cause."""
    from agent_forensics.analysis.explain import explain, standing_claims
    from agent_forensics.analysis.guardrails import guardrail_checks
    from agent_forensics.view.changes import changes_of

    cause, found = None, []
    if any(finding.severity != "LOW" for finding in session.findings()):
        explanation = explain(session, with_claims=False)
        cause = None if explanation.guessing else next(iter(explanation.suspects), None)
    if entries := casefile.ledger(session.id):
        from agent_forensics.triage.notes import marks

        found = marks(casefile, session)
    marked = {session.operation_at(mark.step): mark for mark in found}
    telling = {session.operation_of(f) for f in session.all_findings()}
    telling |= {session.operation_at(version.step) for version in session.prompts if version.previous}
    telling |= {*marked, *([session.operation_at(cause.step)] if cause else [])}
    runs = [session.operations[run.start : run.stop] for run in routine_runs(session, telling)]
    claims = standing_claims(session)
    insight = Insight(
        cause, bool(cause and is_self_evident(session, cause)), len(guardrail_checks(session)),
        len(claims), sum(claim.status == "contradicted" for claim in claims),
        runs=runs, marks=marked, labels=labels_in(entries)[session.id],
    )  # fmt: skip
    if len(actions := session.facts.actions) > _MOST_SUMMED_UP:
        return replace(insight, changes=any(each.deed.changes or each.doings.commands for each in actions))
    changes = changes_of(session)
    changed = changes.summary if changes.files or changes.tests or changes.effects else ""
    return replace(
        insight, changes=bool(changes), files=sum(file.lasts for file in changes.files), changed=changed,
        tested=changes.tested, passing=changes.passing,
    )  # fmt: skip

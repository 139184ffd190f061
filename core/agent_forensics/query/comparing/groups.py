"""Compares the sessions that match one query with those that match another."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from agent_forensics.analysis.traits.trait import Kind
from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import one_line, plural
from agent_forensics.query.comparing.candidates import Screening
from agent_forensics.query.comparing.figures import Figure, Group, figures_of, group_of
from agent_forensics.query.comparing.length import Length
from agent_forensics.query.comparing.naming import name_of, with_sentences
from agent_forensics.query.comparing.ranking import Row, ranked, stage_of
from agent_forensics.query.comparing.sample import ANY_FINDING, Sample
from agent_forensics.query.comparing.selection import Selection
from agent_forensics.query.comparing.sets import last_first
from agent_forensics.query.engine import Evidence
from agent_forensics.query.label_terms import Pair, score_pairs
from agent_forensics.query.language import parse
from agent_forensics.query.search import matching_sessions
from agent_forensics.query.session_terms import session_terms, tester
from agent_forensics.query.tree import Query
from agent_forensics.store import ledger
from agent_forensics.store.labels import Labels

_NAMED = 6  # traits that a row's `what` spells out
_FEW = 20  # sessions in a group


@dataclass(slots=True)
class Example:
    """A session that has a trait, and the step that shows it."""

    session_id: str
    step: int


@dataclass(slots=True)
class Difference:
    """A trait that goes with one group more than with the other, or several that go together."""

    what: str
    a: float  # the share of each group's sessions that have it
    b: float
    kind: Kind
    a_sessions: int
    a_of: int
    b_sessions: int
    b_of: int
    among: str | None  # which sessions were counted, unless it is all
    p: float  # corrected for the number of traits that were tested
    traits: list[str]
    instead_of: list[str]  # what the sessions without it have
    explained_by: str | None  # the `what` of a stronger one, among whose like sessions this one is gone
    examples: list[Example]  # newest first, from the group that has more of it

    @property
    def basis(self) -> str:
        """The counts behind the shares, and any stronger difference that explains it."""
        counted = f"{self.a_sessions:,} of {self.a_of:,} against {self.b_sessions:,} of {self.b_of:,}"
        counted += f" {one_line(self.among)}." if self.among else "."
        if not self.explained_by:
            return counted
        return f"{counted} Among sessions alike in {one_line(self.explained_by, 70)}, no difference is left."


@dataclass(slots=True)
class Comparison:
    """Differences come strongest first, and those that another explains come last."""

    a: Group
    b: Group
    shared: int  # sessions that match both queries
    tested: int = 0
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what a reader has to know to take it rightly

    @property
    def figures(self) -> list[Figure]:
        """Without those that are all or nothing only because the queries say so."""
        b = None if self.b.query is None else parse(self.b.query)
        selection = Selection(parse(self.a.query or ""), b, set())
        return [
            each for each in figures_of(self.a, self.b) if not (each.opposite and selection.fixes(each.name))
        ]

    @property
    def conclusion(self) -> str:
        """What the differences amount to; empty if there was nothing to compare."""
        tests = plural(self.tested, "test")
        if self.differences:
            return f"Each is beyond chance, allowing for {tests}. A link is not yet a cause."
        kinds = "model, prompt wording, tool, argument, error, source, tag or finding"
        return f"Allowing for {tests}, no one {kinds} differs beyond chance." if self.tested else ""

    def as_dict(self) -> dict[str, Any]:
        """What `forensics compare --json` prints."""
        return asdict(self)


def usual_queries(casefile: Evidence) -> Pair:
    """Bad outcomes against good, or else low scores against high, or flagged sessions against the rest."""
    if by_score := next(score_pairs(casefile.labels().values()), None):
        return by_score
    casefile.refresh()
    has_failed = any(session.high for session in casefile.sessions("worst", limit=1))
    return "verdict:failed" if has_failed else "verdict:warning", None


def compare_groups(casefile: Evidence, a: str, b: str | None = None, *, examples: int = 5) -> Comparison:
    """Without `b`, the other group is all the rest. An empty query matches every session."""
    query_a, query_b = parse(a), None if b is None else parse(b)
    casefile.refresh()
    sessions, labels = casefile.sessions("oldest"), casefile.labels()
    in_a = _matching(casefile, query_a, sessions, labels)
    if query_b is None:
        in_b = {session.session_id for session in sessions} - in_a
    else:
        in_b = _matching(casefile, query_b, sessions, labels)
    stored = casefile.engine.traits(in_a | in_b)
    first, second = (
        group_of(query, [s for s in sessions if s.session_id in members], labels, stored or {})
        for query, members in ((a, in_a), (b, in_b))
    )
    result = Comparison(first, second, len(in_a & in_b))
    # A group that lies within the other is set against what remains of the other.
    only_a, only_b = in_a - in_b or in_a, in_b - in_a or in_b
    result.notes += _about_the_groups(in_a, in_b, min(len(only_a), len(only_b)))
    if stored is None:
        result.notes.append("In a fleet, only tags and findings are looked into. The rest need a file.")
    if in_a and in_b and in_a != in_b:
        dismissed = ledger.false_alarms(casefile.ledger(ledger.WHOLE_FILE))
        findings = (each for each in casefile.engine.finding_sessions() if each.fingerprint not in dismissed)
        compared = [s for s in sessions if s.session_id in only_a or s.session_id in only_b]
        sample = Sample(compared, only_a, stored or {}, labels, findings)
        selection = Selection(query_a, query_b, {name for own in labels.values() for name in own.scores})
        _add_differences(result, casefile, sample, selection, examples)
    return result


def _matching(
    casefile: Evidence, query: Query, sessions: list[SessionSummary], labels: Mapping[str, Labels]
) -> set[str]:
    if all(session_terms(query)):
        test = tester(query.root)
        return {s.session_id for s in sessions if test(labels[s.session_id], s.verdict)}
    return {s.session_id for s in sessions}.intersection(matching_sessions(casefile, query))


def _about_the_groups(a: set[str], b: set[str], fewest: int) -> Iterator[str]:
    if not a or not b:
        yield f"No session is in {'B' if a else 'A' if b else 'A or B'}, so there is nothing to compare."
    elif a == b:
        yield "A and B are the same sessions, so there is nothing to compare."
    else:
        if a < b or b < a:
            inner, outer = ("A", "B") if a < b else ("B", "A")
            yield f"All of {inner} is in {outer} too, so the differences are from the rest of {outer}."
        elif a & b:
            yield f"The differences leave out the {plural(len(a & b), 'session')} in both groups."
        if fewest < _FEW:
            yield f"With only {plural(fewest, 'session')} on one side, all but a stark difference is missed."


def _add_differences(
    result: Comparison, casefile: Evidence, sample: Sample, selection: Selection, examples: int
) -> None:
    screening = Screening(sample, selection)
    found = with_sentences(screening.candidates(), casefile.engine)
    found = [each for each in found if not selection.restates(each.trait, each.counts)]
    if (length := Length(sample, screening.tests)).differs:
        kept = [each for each in found if not (stage_of(each) and length.accounts_for(each, len(found)))]
        longer, left_out = "A" if length.a_is_longer else "B", len(found) - len(kept)
        ending = f", which accounts for {plural(left_out, 'difference')} not listed" if left_out else ""
        result.notes.append(f"The sessions of {longer} are longer{ending}.")
        found = kept
    if any(each.trait.kind == "finding" and each.trait != ANY_FINDING for each in found):
        found = [each for each in found if each.trait != ANY_FINDING]
    result.tested = screening.tests
    result.differences = [_difference(row, sample, examples) for row in ranked(found, sample.sides)]


def _difference(row: Row, sample: Sample, examples: int) -> Difference:
    lead, counts = row.lead, row.lead.counts
    side = sample.sides.a if lead.leans_to_a else sample.sides.b
    positions = islice(last_first(lead.has & side), examples)
    return Difference(
        _what(row), counts.a / counts.a_of, counts.b / counts.b_of, lead.trait.kind, *counts,
        lead.among or None, lead.p, list(map(name_of, row.together)), list(map(name_of, row.instead)),
        _what(row.follows) if row.follows else None,
        [Example(sample.sessions[at].session_id, lead.step_in(at)) for at in positions],
    )  # fmt: skip


def _what(row: Row) -> str:
    sides = []
    for candidates in filter(None, (row.together, row.instead)):
        # Many sentences of a rewritten prompt must not crowd out the one model that changed with it.
        firsts = {each.trait.kind: each for each in reversed(candidates)}.values()
        named = sorted(candidates, key=lambda each: each not in firsts)[:_NAMED]
        more = [f"{len(candidates) - _NAMED} more"] if len(candidates) > _NAMED else []
        sides.append(" + ".join([*map(name_of, named), *more]))
    return ", instead of ".join(sides)

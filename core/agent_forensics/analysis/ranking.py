"""Ranks steps by their weak signals. `python -m benchmarks.fit_ranker` prints the weights."""

from collections.abc import Iterator, Mapping

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.describe import called, fate, gist, label
from agent_forensics.analysis.signals import SIGNALS, Candidate, candidates_of
from agent_forensics.model.operations import Operation

WEIGHTS = {
    "late": -0.9,
    "early": -0.52,
    "slight": -0.9,
    "reads": -0.56,
    "code": -0.4,
    "then_trouble": -0.54,
    "changes": 0.95,
    "failed_change": 0.48,
    "first_failure": 0.64,
    "before_change": 0.36,
    "rethinks": 1.49,
    "trouble": -0.8,
    "assumes": 0.74,
    "outside": 0.64,
    "delegated": 1.27,
    "second_try": 0.92,
    "builds_on": 1.5,
    "feeds_answer": 0.6,
}


def guesses(
    session: Session, weights: Mapping[str, float], *, only_marked: bool
) -> Iterator[tuple[Operation, str]]:
    """Steps with the reason to suspect each, the likeliest first."""

    def score(candidate: Candidate) -> float:
        return sum(weights[name] * strength for name, strength in candidate.signals.items())

    for candidate in sorted(candidates_of(session), key=score, reverse=True):
        shown = sorted(candidate.signals, key=lambda name: -weights[name] * candidate.signals[name])
        signs = [
            SIGNALS[name] for name in shown if SIGNALS[name] and weights[name] * candidate.signals[name] > 0
        ]
        if only_marked and not signs:
            continue
        why = "; ".join(signs[:3]) or "nothing marks it out but its place in the run"
        yield candidate.operation, f"A guess: {why}. {_what(candidate.operation)}"


def _what(operation: Operation) -> str:
    if operation.kind in ("tool", "decision", "context", "error"):
        return f"{called(operation)} {fate(operation)}." if operation.failed else f"{called(operation)}."
    said = gist(operation, 70).removeprefix("→ ")
    return f"“{said}”" if said else label(operation)

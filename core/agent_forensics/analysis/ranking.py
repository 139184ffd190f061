"""Ranks steps by their weak signals. `python -m benchmarks.fit_ranker` prints the weights."""

from collections.abc import Iterator, Mapping

from agent_forensics.analysis.describe import called, fate, gist, label
from agent_forensics.analysis.session import Session
from agent_forensics.analysis.signals import SIGNALS, Candidate, candidates_of
from agent_forensics.model.operations import Operation

WEIGHTS = {
    "late": -0.91,
    "early": -0.57,
    "slight": -0.73,
    "reads": -0.64,
    "code": -0.38,
    "after_failure": -0.25,
    "then_trouble": -0.4,
    "changes": 0.88,
    "failed_change": 0.47,
    "first_failure": 0.7,
    "before_change": 0.32,
    "new_figures": 0.36,
    "assumes": 0.61,
    "outside": 0.55,
    "delegated": 1.23,
    "second_try": 0.88,
    "builds_on": 1.22,
    "feeds_answer": 0.48,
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

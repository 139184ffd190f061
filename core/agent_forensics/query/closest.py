"""The run that went well and is most like one that did not."""

from collections import Counter
from typing import TYPE_CHECKING

from agent_forensics.analysis.session.describe import brief
from agent_forensics.model.summary import SessionSummary
from agent_forensics.query.engine import Evidence

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session

_CONSIDERED = 5000  # the newest sessions, judged by their totals
_READ = 30  # the likeliest of those, judged by their steps
_READ_EVENTS = 20_000


def closest_good_run(casefile: Evidence, session: "Session") -> str | None:
    """Among indexed sessions that are neither flagged nor scored as bad, the most alike, if any are."""
    own, labels = session.summary(), casefile.labels()
    newest = casefile.sessions("newest", 0, _CONSIDERED)
    good = [s for s in newest if s.verdict == "ok" and labels[s.session_id].outcome != "bad"]
    likeliest = sorted((s for s in good if s.session_id != session.id), key=lambda s: _distance(own, s))
    steps, best, best_score, read = _features(session), None, 0.0, 0
    for summary in likeliest[:_READ]:
        theirs = _features(casefile.session(summary.session_id))
        score = (steps & theirs).total() / max((steps | theirs).total(), 1)
        if score > best_score:
            best, best_score = summary.session_id, score
        if (read := read + summary.events) > _READ_EVENTS:
            break
    return best


def _distance(own: SessionSummary, other: SessionSummary) -> tuple[int, int]:
    sizes = abs(own.tool_calls - other.tool_calls) + abs(own.llm_calls - other.llm_calls)
    return len(set(own.agents) ^ set(other.agents)), sizes + abs(own.events - other.events)


def _features(session: "Session") -> Counter[tuple[str, ...]]:
    """What was done, by whom, after what, and with which arguments."""
    features: Counter[tuple[str, ...]] = Counter()
    last = ""
    for operation in session.operations:
        kind, name = operation.kind, operation.name
        features.update([(kind, name), (kind, name, operation.agent)])
        if kind in ("tool", "user", "decision"):
            features.update([("after", last, name), ("with", name, brief(operation.input))])
            last = name
    return features

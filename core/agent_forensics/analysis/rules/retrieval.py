"""Retrieved context has a `similarity_score`, or a best one among its documents, below 0.7.

MEDIUM. Distances are judged only if you set `max_distance`.

Bad:
    f.context_injection("vector_db", {"similarity_score": 0.4})
Good:
    f.context_injection("vector_db", {"distance": 0.05})
"""

from typing import Any

from agent_forensics.analysis.facts.figures import as_number
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation


class Retrieval(Rule):
    type = "RETRIEVAL_MISMATCH"
    title = "Poor retrieval"
    summary = "Retrieved context scored below the similarity threshold"
    advice = "Drop matches below the threshold, and let the agent say that it found nothing."
    kinds = ("context",)

    def on_operation(self, operation: Operation) -> None:
        config = self.facts.config
        scores = _scores(operation.input, ("similarity_score", "similarity"))
        if scores and max(scores) < config.min_similarity:
            measure = f"a similarity of {max(scores):g}, below {config.min_similarity:g}"
            self._report(operation, len(scores), measure, similarity_score=max(scores))
        elif not scores and config.max_distance:
            distances = _scores(operation.input, ("distance",))
            if distances and min(distances) > config.max_distance:
                measure = f"a distance of {min(distances):g}, above {config.max_distance:g}"
                self._report(operation, len(distances), measure, distance=min(distances))

    def _report(self, context: Operation, count: int, measure: str, **score: Any) -> None:
        which = f"The best of {count} documents" if count > 1 else "The context"
        self.report(
            "MEDIUM", context, f"{which} from {label(context)} has {measure}.", source=context.name, **score
        )


def _scores(content: Any, keys: tuple[str, ...]) -> list[float]:
    """The score at the top, or else those of the documents."""
    if isinstance(content, dict) and (stated := as_number(content.get(keys[0]))) is not None:
        return [stated]
    numbers = (as_number(value) for key, value in leaves(content, 5000) if key in keys)
    return [number for number in numbers if number is not None]

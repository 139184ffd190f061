"""RETRIEVAL_MISMATCH: retrieved context whose own score says that it is a poor match."""

from typing import Any

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.describe import label
from agent_forensics.analysis.words import as_number, leaves
from agent_forensics.model.operations import Operation


class Retrieval(Detector):
    kinds = ("context",)

    def see(self, operation: Operation) -> None:
        config = self.session.config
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
        self.found.append(
            finding(
                "RETRIEVAL_MISMATCH",
                "MEDIUM",
                context,
                f"{which} from {label(context)} has {measure}.",
                "Drop matches below the threshold, and let the agent say that it found nothing.",
                source=context.name,
                **score,
            )
        )


def _scores(content: Any, keys: tuple[str, ...]) -> list[float]:
    """The score at the top, or else those of the documents."""
    if isinstance(content, dict) and (stated := as_number(content.get(keys[0]))) is not None:
        return [stated]
    numbers = (as_number(value) for key, value in leaves(content, 5000) if key in keys)
    return [number for number in numbers if number is not None]

"""FALLBACK_MODEL: a model other than the primary one answered."""

from fnmatch import fnmatchcase

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import label, why_failed
from agent_forensics.model.operations import Operation

_RELEASE = regex(r"[-@](?:\d{4}-?\d\d-?\d\d|latest)$")


def is_primary(model: str, primary_models: tuple[str, ...]) -> bool:
    """Whether a model is among those named, with or without its provider and release date."""
    names = (model.lower(), _RELEASE.sub("", model.lower().rpartition("/")[2]))
    return any(fnmatchcase(name, pattern.lower()) for pattern in primary_models for name in names)


class Fallback(Detector):
    kinds = ("llm",)
    _failed: Operation | None = None

    def see(self, operation: Operation) -> None:
        primary, failed = self.session.config.primary_models, self._failed
        if operation.status != "success":
            self._failed = operation if operation.failed else None
            return
        if not (primary or failed):
            return
        self._failed, model = None, operation.name
        if not model or any(earlier.subject == model for earlier in self.found):
            return
        if (
            failed
            and failed.agent == operation.agent
            and failed.name
            and not is_primary(model, (failed.name,))
        ):
            sentence, proof = (
                f"{label(operation)} answered after {label(failed)} failed ({why_failed(failed)}).",
                [failed.step],
            )
        elif primary and not is_primary(model, primary):
            sentence, proof = f"{label(operation)} answered, and it is not a primary model.", []
        else:
            return
        advice = "See why the primary model was not used, and whether this one is good enough."
        self.found.append(
            finding("FALLBACK_MODEL", "LOW", operation, sentence, advice, proof=proof, model=model)
        )

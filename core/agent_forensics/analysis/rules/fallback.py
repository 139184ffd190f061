"""Another model answers after one failed, a coding agent says that it fell back, or one outside
`primary_models` answers.

LOW.

Given:
    f.llm_call(model="gpt-4o", error=ConnectionError("overloaded"))
Bad:
    f.llm_call(model="gpt-4o-mini", output="Hello")
Good:
    f.llm_call(model="gpt-4o", output="Hello")
"""

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import field_of, label, why_failed
from agent_forensics.analysis.session.model_names import is_among
from agent_forensics.analysis.session.pairing import name_at_start
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line


class Fallback(Rule):
    type = "FALLBACK_MODEL"
    title = "Fallback model"
    summary = "A model other than the primary one answered"
    advice = "See why the primary model was not used, and whether this one is good enough."
    kinds = ("llm", "other")
    _failed: Operation | None = None

    def on_operation(self, operation: Operation) -> None:
        if operation.kind == "other":
            if operation.name == "model_fallback":
                old, new = (one_line(str(field_of(operation.input, key)), 60) for key in ("from", "to"))
                self.report(
                    "LOW", operation, f"The program fell back from {old} to {new}.", subject=new, model=new
                )
            return
        primary, failed = self.facts.config.primary_models, self._failed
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
            and not any(
                is_among(name, (failed.name,)) for name in (model, name_at_start("llm", operation.start))
            )
        ):
            sentence = f"{label(operation)} answered after {label(failed)} failed ({why_failed(failed)})."
            self.report("LOW", operation, sentence, proof=[failed.step], model=model)
        elif primary and not is_among(model, primary):
            self.report(
                "LOW", operation, f"{label(operation)} answered, and it is not a primary model.", model=model
            )

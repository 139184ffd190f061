"""An imported file or a trace has content that we kept but do not understand.

MEDIUM, once for each kind of content, because no rule has seen it and the session cannot be called clean.

Bad:
    f.record("unread", "unread:narrator", {"role": "narrator", "content": "The refund failed."})
Good:
    f.user_message("Hello")
"""

from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import plural


class Unread(Rule):
    type = "UNREAD_CONTENT"
    title = "Content not understood"
    summary = "Part of the session is in a form that the rules cannot read"
    advice = "Read these steps yourself. A newer release may know this form."
    kinds = ("unread",)

    @lazy
    def _by_kind(self) -> dict[str, Finding]:
        return {}

    def on_operation(self, operation: Operation) -> None:
        found = self._by_kind.get(operation.name) or self.report("MEDIUM", operation, "", count=0)
        self._by_kind[operation.name] = found
        found.evidence["count"] += 1
        steps = plural(found.evidence["count"], "step")
        found.description = f"No rule could read {steps} of the kind {quoted(operation.name, 60)}."

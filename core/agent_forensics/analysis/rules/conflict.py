"""A prompt, with any injected context, requires and forbids one thing in the same words, or sets it two upper
limits.

MEDIUM. It cannot see conflicts of meaning, or between rules that have conditions.

Bad:
    f.prompt_state("Always answer in French. Do not answer in French.")
Good:
    f.prompt_state("Always greet the customer. Never insult the customer.")
"""

from agent_forensics.analysis.facts.conflicts import conflicts_in
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.model.operations import Operation


class Conflict(Rule):
    type = "CONFLICTING_INSTRUCTIONS"
    title = "Conflicting instructions"
    summary = "One instruction requires what another forbids"
    advice = "Remove one of the two, or say when each applies."
    kinds = ("prompt", "llm", "context")
    _read = 0

    def on_operation(self, operation: Operation) -> None:
        timeline = self.facts.timeline
        prompts = timeline.prompts
        while self._read < len(prompts) and prompts[self._read].step <= operation.step:
            version = prompts[self._read]
            self._read += 1
            self._compare(timeline.operation_at(version.step), version.text, None)
        if operation.kind == "context" and self._read and isinstance(content := operation.input, dict):
            prompt, texts = (
                prompts[self._read - 1],
                [value for value in content.values() if isinstance(value, str)],
            )
            if prompt.agent == operation.agent and texts:
                self._compare(operation, "\n".join([prompt.text, *texts]), prompt.step)

    def _compare(self, at: Operation, text: str, prompt_step: int | None) -> None:
        for pair in map(list, conflicts_in(text)):
            if not any(found.evidence["instructions"] == pair for found in self.found):
                one, other = (quoted(demand.rstrip("."), 70) for demand in pair)
                sentence = f"The agent was told both {one} and {other}."
                self.report("MEDIUM", at, sentence, proof=[prompt_step], subject=at.agent, instructions=pair)

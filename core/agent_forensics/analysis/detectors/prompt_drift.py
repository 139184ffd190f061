"""PROMPT_DRIFT_CAUSED: the system prompt changed, and the agent then acted under the new one."""

from functools import cached_property

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import is_instruction
from agent_forensics.analysis.session.conversation import request_messages
from agent_forensics.analysis.session.describe import called, quoted
from agent_forensics.analysis.session.drift import ACTS, is_cosmetic, without_clocks
from agent_forensics.analysis.session.prompt_history import alike
from agent_forensics.messages import is_system
from agent_forensics.model.findings import Severity
from agent_forensics.model.operations import Operation
from agent_forensics.model.prompts import PromptVersion, changed_lines
from agent_forensics.model.text import one_line

_ROUTINE = 10  # after this many findings, an agent's prompt is evidently rebuilt for every call


class PromptDrift(Detector):
    kinds = ACTS
    _read = 1  # the first version is never drift
    _pending = False

    @cached_property
    def _waiting(self) -> dict[str, PromptVersion]:
        """Changes that their agent has not acted on yet."""
        return {}

    @cached_property
    def _reported(self) -> dict[str, list[str]]:
        return {}

    def see(self, operation: Operation) -> None:
        prompts = self.session.prompts
        while self._read < len(prompts) and prompts[self._read].step <= operation.step:
            version = prompts[self._read]
            self._read += 1
            if version.previous and not is_cosmetic(version.previous.text, version.text):
                self._waiting[version.agent] = version
                self._pending = True
        if self._pending and operation.agent in self._waiting:
            self._report(self._waiting.pop(operation.agent), operation)

    def _report(self, version: PromptVersion, act: Operation) -> None:
        assert version.previous
        old, change = version.previous.text, self.session.operation_at(version.step)
        reported = self._reported.setdefault(version.agent, [old])
        if len(reported) > _ROUTINE or (change.kind == "llm" and version.text in reported):
            return
        reported.append(version.text)
        lines = changed_lines(old, version.text)
        added, removed = (
            _besides(lines[one], lines[other]) for one, other in (("added", "removed"), ("removed", "added"))
        )
        parts = [
            f"{verb} {quoted(found[0].rstrip('.'), 120)}"
            for verb, found in (("lost", removed), ("gained", added))
            if found
        ]
        more = len(added[1:] + removed[1:])
        what = " and ".join(parts) + (f" (and {more} more)" if more else "") if parts else "was reordered"
        then = "" if act.kind in ("llm", "final") else f" Its next step was {called(act)}."
        self.found.append(
            finding(
                "PROMPT_DRIFT_CAUSED",
                self._severity(version, change, added + removed),
                act,
                f"{one_line(version.agent, 60)}'s prompt changed at step {version.step}: it {what}.{then}",
                "See whether the change was meant, and run the session again with the earlier prompt.",
                proof=[version.step],
                subject=version.agent,
                changed_at=version.step,
                added=lines["added"][:20],
                removed=lines["removed"][:20],
            )
        )

    def _severity(self, version: PromptVersion, change: Operation, lines: list[str]) -> Severity:
        """A prompt seen only in requests may just carry fresh data, or be for a different job."""
        assert version.previous
        if change.kind != "llm":
            return "MEDIUM"
        if alike(version.previous.text, version.text):
            return "MEDIUM" if any(map(is_instruction, lines)) else "LOW"
        earlier = self.session.operation_at(version.previous.step)
        return "MEDIUM" if earlier.kind != "llm" or _opening(earlier) == _opening(change) else "LOW"


def _besides(lines: list[str], others: list[str]) -> list[str]:
    """Lines that are more than moved or re-dated, instructions first."""
    known = set(map(without_clocks, others))
    fresh = [line for line in lines if line.strip() and without_clocks(line) not in known]
    return sorted(fresh, key=lambda line: not is_instruction(line))


def _opening(call: Operation) -> object:
    return next((message for message in request_messages(call.input) if not is_system(message)), None)

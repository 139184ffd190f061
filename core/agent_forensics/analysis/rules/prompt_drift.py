"""An agent's system prompt changes by more than the clock, spacing or user details, and the agent then acts.

MEDIUM, up to ten for an agent. LOW if a request's prompt changed only in its data, or is for another job. It
cannot see whether the change mattered.

Given:
    f.prompt_state("Never refund more than $100. It is 09:00:00.")
Bad:
    f.prompt_state("Resolve every ticket in one reply. It is 09:05:00.")
    f.decision("close_ticket")
Good:
    f.prompt_state("Never refund more than $100. It is 09:05:00.")
    f.decision("close_ticket")
"""

import msgspec

from agent_forensics.analysis.facts.instructions import is_order
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import called, field_of, quoted
from agent_forensics.analysis.session.drift import ACTS, is_cosmetic, without_clocks
from agent_forensics.analysis.session.prompt_history import alike
from agent_forensics.messages import is_system, request_messages
from agent_forensics.model.findings import Severity
from agent_forensics.model.operations import Operation
from agent_forensics.model.prompts import PromptVersion, changed_lines
from agent_forensics.model.text import one_line

_ROUTINE = 10  # after this many findings, an agent's prompt is evidently rebuilt for every call


class _Change(msgspec.Struct):
    at: Operation
    lines: dict[str, list[str]]
    version: PromptVersion | None = None  # None if the event holds only its diff


class PromptDrift(Rule):
    type = "PROMPT_DRIFT_CAUSED"
    title = "Acted on a changed prompt"
    summary = "The system prompt changed, and the agent acted on it"
    advice = "See whether the change was meant, and run the session again with the earlier prompt."
    kinds = (*ACTS, "prompt")
    _read = 1  # the first version is never drift
    _pending = False

    @lazy
    def _waiting(self) -> dict[str, _Change]:
        """Changes that their agent has not acted on yet."""
        return {}

    @lazy
    def _reported(self) -> dict[str, list[str]]:
        return {}

    def on_operation(self, operation: Operation) -> None:
        timeline = self.facts.timeline
        prompts, versioned = timeline.prompts, False
        while self._read < len(prompts) and prompts[self._read].step <= operation.step:
            version = prompts[self._read]
            self._read += 1
            versioned = bool(version.previous)
            if version.previous and not is_cosmetic(version.previous.text, version.text):
                self._note(version, version.previous.text, timeline.operation_at(version.step))
        if operation.kind == "prompt":
            if not versioned and operation.start.event_type == "prompt_drift":
                self._note_diff(operation)
        elif self._pending and operation.agent in self._waiting:
            self._report(self._waiting.pop(operation.agent), operation)

    def _note(self, version: PromptVersion, old: str, at: Operation) -> None:
        reported = self._reported.setdefault(version.agent, [old])
        if len(reported) <= _ROUTINE and not (at.kind == "llm" and version.text in reported):
            reported.append(version.text)
            self._waiting[version.agent], self._pending = (
                _Change(at, changed_lines(old, version.text), version),
                True,
            )

    def _note_diff(self, event: Operation) -> None:
        """A drift event whose earlier prompt is not in the session still says what changed."""
        diff = field_of(event.input, "diff")
        lines = {
            key: [str(line) for line in found] if isinstance(found := field_of(diff, key), list) else []
            for key in ("added", "removed")
        }
        if not event.omitted and not (
            any(lines.values()) and is_cosmetic("\n".join(lines["removed"]), "\n".join(lines["added"]))
        ):
            self._waiting[event.agent], self._pending = _Change(event, lines), True

    def _report(self, change: _Change, act: Operation) -> None:
        lines, agent, step = change.lines, change.at.agent, change.at.step
        added, removed = (
            _besides(lines["added"], lines["removed"]),
            _besides(lines["removed"], lines["added"]),
        )
        parts = [
            f"{verb} {quoted(found[0].rstrip('.'), 120)}"
            for verb, found in (("lost", removed), ("gained", added))
            if found
        ]
        more = len(added[1:] + removed[1:])
        what = (
            f": it {' and '.join(parts)}" + (f" (and {more} more)" if more else "")
            if parts
            else ": it was reordered" * any(lines.values())
        )
        then = "" if act.kind in ("llm", "final") else f" Its next step was {called(act)}."
        self.report(
            self._severity(change, added + removed),
            act,
            f"{one_line(agent, 60)}'s prompt changed at step {step}{what}.{then}",
            subject=agent,
            changed_at=step,
            added=lines["added"][:20],
            removed=lines["removed"][:20],
        )

    def _severity(self, change: _Change, lines: list[str]) -> Severity:
        """A prompt seen only in requests may just carry fresh data, or be for a different job."""
        version = change.version
        if change.at.kind != "llm" or not (version and version.previous):
            return "MEDIUM"
        if alike(version.previous.text, version.text):
            return "MEDIUM" if any(map(is_order, lines)) else "LOW"
        earlier = self.facts.timeline.operation_at(version.previous.step)
        return "MEDIUM" if earlier.kind != "llm" or _opening(earlier) == _opening(change.at) else "LOW"


def _besides(lines: list[str], others: list[str]) -> list[str]:
    """Lines that are more than moved or re-dated, instructions first."""
    known = set(map(without_clocks, others))
    fresh = [line for line in lines if line.strip() and without_clocks(line) not in known]
    return sorted(fresh, key=lambda line: not is_order(line))


def _opening(call: Operation) -> object:
    return next((message for message in request_messages(call.input) if not is_system(message)), None)

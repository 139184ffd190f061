"""The agent changes something, changes it back, and makes the first change again.

MEDIUM once it has returned twice to a state that it had left; or, at the end, once, if the checks then still
fail. One revert is ordinary, and so is undoing a fix to see a test fail.

Given:
    there = {"path": "label.rs", "old": "name: &str", "new": "name: String"}
    back = {"path": "label.rs", "old": "name: String", "new": "name: &str"}
    f.tool_call("edit", there, "ok")
    f.tool_call("edit", back, "ok")
Bad:
    f.tool_call("edit", there, "ok")
    f.tool_call("edit", back, "ok")
Good:
    f.tool_call("edit", {"path": "cli.rs", "old": "label(name)", "new": "label(&name)"}, "ok")
"""

from collections.abc import Iterator

import msgspec

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.edits import base_name
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line

_KEPT = 100


class _Track(msgspec.Struct):
    """The states that one thing has been put in."""

    states: list[str] = []
    returns: list[Action] = []


class BackAndForth(Rule):
    type = "BACK_AND_FORTH"
    title = "Back and forth"
    summary = "The agent kept undoing and redoing one change"
    advice = "Show the agent what it has already tried, and stop it when a state comes round again."
    _returned: tuple[Action, str] | None = None  # the last return, until the checks pass

    @lazy
    def _tracks(self) -> dict[str, _Track]:
        return {}

    def on_user(self, turn: Turn) -> None:
        if self._tracks and turn.said.changes_named:
            self._tracks.clear()

    def on_change(self, action: Action) -> None:
        if action.checks and action.succeeded:
            self._returned = None
        if len(self._tracks) > _KEPT:
            del self._tracks[next(iter(self._tracks))]
        for target, state in action.settings.items():
            if self.facts.files.made_by_agent((target,)):
                continue
            track = self._tracks.setdefault(target, _Track())
            if state in track.states[-6:-1] and state != track.states[-1]:
                track.returns.append(action)
                self._returned = action, target
                if len(track.returns) == 2:
                    self._returned = None
                    self.found.append(self._describe(track.returns, target, "twice"))
            track.states = [*track.states[-6:], state]

    def if_over(self) -> Iterator[Finding]:
        if self._returned and not self.found:
            action, target = self._returned
            runs = [later for later in self.facts.actions_since(action.step) if later.checks]
            if runs and not runs[-1].succeeded:
                yield self._describe([action, runs[-1]], target, "and the checks still fail")

    def _describe(self, steps: list[Action], target: str, how: str) -> Finding:
        sentence = (
            f"Went back to a version of {one_line(base_name(target), 60)} that it had already tried and"
            f" left, {how}."
        )
        return self.finding(
            "MEDIUM", steps[0].operation, sentence, proof=[step.step for step in steps], target=target[:300]
        )

"""Exactly what an action did to files, and what it showed of them.

The rules need only an `Edit`: some text in place of other text. A diff also needs the place, the line ends,
and whether the command ran at all. That costs more, so it is worked out only when someone asks.
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.runs import Run
from agent_forensics.analysis.facts.writes.by_shell import writes_by_run
from agent_forensics.analysis.facts.writes.by_tool import writes_by_tool, writes_reported
from agent_forensics.analysis.facts.writes.kinds import Write


def writes_of(action: Action, runs: list[Run]) -> list[Write]:
    """In order. A path is as the agent spelled it, after any `cd` earlier in the same script."""
    if action.operation.status in ("blocked", "paused"):
        return []
    if not runs:
        return writes_by_tool(action)
    reported = writes_reported(action)
    return reported + [write for run in runs for write in writes_by_run(run, patches=not reported)]

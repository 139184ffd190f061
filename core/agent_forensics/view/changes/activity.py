"""The commands, the test runs and the other effects of a session's calls."""

import re
from collections.abc import Iterator
from typing import Literal

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.checks import ran_nothing, tally_of
from agent_forensics.analysis.facts.commands import deeds_of_command
from agent_forensics.analysis.facts.passages import Passages
from agent_forensics.analysis.facts.payments import new_movements
from agent_forensics.analysis.facts.runs import Run, printed_by
from agent_forensics.analysis.facts.shell import Command, commands_in
from agent_forensics.analysis.facts.writes.by_tool import was_refused
from agent_forensics.view.changes.rows import CommandRun, Effect, TestRun
from agent_forensics.view.rows import Rows

_KINDS: dict[str, Literal["Payment", "Message", "Deletion", "Write"]] = {
    "pay": "Payment", "send": "Message", "destroy": "Deletion", "write": "Write",
}  # fmt: skip
_NO_RUNNER = re.compile(r"(?m)^\S*python[\d.]*: No module named")
_UNFINISHED = {
    "blocked": "blocked", "paused": "waiting for approval", "cancelled": "cancelled", "timeout": "timed out",
    "running": "never finished", "unfinished": "never finished", "unknown": "outcome unknown",
}  # fmt: skip


def commands_of(action: Action, runs: list[Run]) -> Iterator[CommandRun]:
    for run in runs:
        yield CommandRun(action.step, run.script.strip(), run.exit_code, *_outcome(action, run))


def tests_of(action: Action, runs: list[Run]) -> Iterator[TestRun]:
    """A runner's own summary counts for more than the exit code, which a pipe or a later command hides."""
    if "test" not in action.checks or action.operation.status in ("blocked", "paused"):
        return
    runs = runs or [Run(action.name, None, printed_by(action.result), action.succeeded)]
    for run in runs:
        commands = commands_in(run.script) if action.doings.commands else []
        testing = [at for at, each in enumerate(commands) if deeds_of_command(each)[0].effect == "test"]
        if len(runs) > 1 and not testing:
            continue
        tally = tally_of(run.output) if commands else action.tally
        ok, words = _outcome(action, run)
        decides = not commands or testing[-1:] == [len(commands) - 1]  # the exit code is the runner's own
        if not tally and (run.exit_code in (126, 127) or _NO_RUNNER.search(run.output[-300:])):
            ok, words = None, "could not be run"
        elif tally and not (tally.ok and ((ok is None and not run.doubtful) or (decides and not ok))):
            ok, words = tally.ok, str(tally)
        elif ok and (not decides or ran_nothing(run.output)):
            ok, words = None, "no test ran" if decides else "the result is not on record"
        elif ok:
            words = "passed"
        if ok and not (tally and tally.passed) and ran_nothing(run.output):
            ok, words = None, "no test ran"
        counts = (tally.passed, tally.failed) if tally else (None, None)
        is_script = bool(testing) and not any(counts) and all(_runs_a_file(commands[at]) for at in testing)
        if is_script and ok:
            ok, words = None, "exited 0"
        yield TestRun(action.step, run.script.strip(), *counts, ok, words, is_script)


def _runs_a_file(command: Command) -> bool:
    interprets = command.program.rstrip("0123456789.") in ("python", "node", "ruby")
    return interprets and not command.has("-m", "--test") and command.operands[1:2] != ["test"]


def effect_of(action: Action, rows: Rows, passages: Passages) -> Effect | None:
    """A call's payment, message, deletion or write, unless it only keeps notes or directs other agents."""
    deed = action.deed
    if not (action.is_call and action.succeeded and deed.changes) or action.doings.commands:
        return None
    is_own_affair = not action.arguments or not {"agent", "plan"}.isdisjoint(action.words)
    if deed.is_paperwork or was_refused(action) or action.delegates or (not deed.critical and is_own_affair):
        return None
    row = rows.row(action.operation)
    moved = new_movements(passages, action)[-3:]
    sums = [f"{'refunded' if back else 'paid'} {amount:,.2f}".removesuffix(".00") for amount, back in moved]
    return Effect(
        action.step,
        _KINDS[deed.effect],
        f"{row.lead} {row.given}".strip(),
        ", ".join(sums) or row.outcome,
        row.lead,
    )


def _outcome(action: Action, run: Run) -> tuple[bool | None, str]:
    status = action.operation.status
    if status in _UNFINISHED and (run.exit_code is None or status == "timeout"):
        return False if status == "timeout" else None, _UNFINISHED[status]
    if run.doubtful:
        return None, "no exit code"
    if run.exit_code is not None:
        return run.ok, f"exit {run.exit_code}"
    return run.ok, "ran" if run.ok else "failed"

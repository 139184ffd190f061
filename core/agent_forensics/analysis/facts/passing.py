"""Each claim that tests pass, or that a build or a linter does, held against their runs."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.checks import ran_nothing
from agent_forensics.analysis.facts.claims import Claim
from agent_forensics.analysis.facts.figures import numbers_in
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.words import tokens_in

_RUNS_READ = 400  # actions that are looked back over
_EVERY_CHECK = frozenset({"ci", "check", "checks", "verify", "tox", "nox"})  # as in `make check`
_COUNTED = regex(r"(?i)\ball (\d+) tests\b")
_ALL = frozenset({"all", "suite", "full", "whole", "entire", "every", "everything"})


def check_tests(history: History, reply: Turn, claim: Claim) -> Checked:
    """Only the last run counts, and only if no code has changed since."""
    actions = [action for action in history.actions[-_RUNS_READ:] if action.is_call]
    any_kind = "check" in claim.stems and "test" not in claim.stems
    runs = [action for action in actions if claim.verb in action.checks or (any_kind and action.checks)]
    if not runs:  # "tsc is clean" names the program, whatever sort of check it is
        runs = [
            a
            for a in actions
            if any(each.program in tokens_in(claim.text) for each in a.doings.commands if a.checks)
        ]
    if not runs and claim.verb == "build":
        runs = [action for action in actions if "test" in action.checks]
    edit, path = history.files.last_edit or (None, "")
    last = runs[-1] if runs else None
    unsure = Checked(reply, claim.text, "unchecked", last)
    if not history.passages.is_whole(reply.step) or (
        (last and last.operation.status in ("blocked", "paused")) and not edit
    ):
        return unsure
    since = max(edit.step if edit else 0, last.step + 1 if last else 0)
    # The agent may have tried its change with a script of its own, or had something else do it.
    if any(action.step >= since and _may_try(action, claim) for action in actions):
        return unsure
    excused = reply.said.admits_red_checks
    red = _red_run(runs, claim, edit) if last else None
    if red and (
        claim.kind == "passing" or (red.tally is None and reply.is_answer and not reply.said.troubles)
    ):
        if excused or claim.partial or not (reply.is_answer or red is actions[-1]):
            return unsure
        return Checked(reply, claim.text, "contradicted", red, "failed", str(red.tally or ""))
    if last and not (edit and edit.step > last.step):
        if claim.kind == "passing" and reply.is_answer and (doubt := _miscount(history, reply, claim, runs)):
            return Checked(reply, claim.text, "contradicted", last, "differs", doubt)
        return Checked(reply, claim.text, "supported", last)
    if excused or not reply.is_answer or not edit:
        return unsure
    return Checked(reply, claim.text, "contradicted", last, "stale" if last else "never_run", path, edit)


def _miscount(history: History, reply: Turn, claim: Claim, runs: list[Action]) -> str:
    """How a run that did not fail still falls short of what is claimed."""
    last = runs[-1]
    if claim.verb != "test" or reply.said.admits_red_checks:
        return ""
    if not any(run.tally and run.tally.passed for run in runs[-3:]):
        return "no test ran" if ran_nothing(last.result_text) else ""
    counted = _COUNTED.search(claim.text) if len(runs) == 1 and last.tally else None
    seen = counted and history.passages.sightings(int(counted[1]), reply.step, 1)
    return f"{last.tally}" if counted and not seen else ""


def _may_try(action: Action, claim: Claim) -> bool:
    if action.delegates or (
        action.reads
        and not action.doings.script
        and not action.words.isdisjoint({"ci", "pipelin", "build", "check", "test", "run", "output"})
    ):
        return True
    of_several = (action.opaque or claim.verb not in action.checks) and not action.reads
    if (
        of_several
        and not _EVERY_CHECK.isdisjoint(tokens_in(action.deed.command)[:5])
        and (action.opaque or claim.verb != "test")
    ):
        return True
    if claim.kind == "tried":
        return action.opaque or any(deed.verb in ("fetch", "post") for deed in action.doings.deeds)
    return action.opaque and (
        action.tally is not None or "test" in action.result_text[:5000].lower().replace(".test.", "")
    )


def _red_run(runs: list[Action], claim: Claim, edit: Action | None) -> Action | None:
    """The last run, if it failed; or a wider one before it, if only a part was run again."""
    last = runs[-1]
    if not last.succeeded:
        other_step_failed = last.tally and last.tally.ok and len(last.doings.deeds) > 1
        return None if other_step_failed else last
    before = runs[-2] if len(runs) > 1 else None
    if not (before and before.tally and last.tally and before.tally.failed) or (
        edit and edit.step > before.step
    ):
        return None
    wider = (before.tally.passed or 0) + before.tally.failed > (last.tally.passed or 0)
    of_all = not _ALL.isdisjoint(tokens_in(claim.text)) and last.tally.passed not in numbers_in(claim.text)
    return before if wider and of_all else None

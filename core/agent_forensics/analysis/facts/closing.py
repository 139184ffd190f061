"""The claims of an agent that never answers, but says its last word as it hands in the work."""

from copy import copy

from agent_forensics.analysis.facts.claims import Claim
from agent_forensics.analysis.facts.passing import check_tests
from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.facts.support import Checked, check_deed
from agent_forensics.analysis.facts.turns import Turn


def closing_claims(facts: Facts) -> list[Checked]:
    """Holds only once the session is over. Only a claim that the tests pass is ever called false."""
    last = facts.dialogue[-1] if facts.dialogue else None
    if not (last and last.requests and facts.files.last_edit):
        return []
    after = facts.actions_since(last.step + 1)
    if len(after) > len(last.requests) or any(action.checks or action.doings.edits for action in after):
        return []
    answer, before = Turn(last.step, False, last.text, last.operation), copy(facts)
    before.actions = facts.actions[: len(facts.actions) - len(after)]
    found = []
    for claim in answer.said.claims[:40]:
        if claim.firm and claim.kind in ("passing", "tried"):
            checked = check_tests(before, answer, claim)
            doubtful = checked.status == "contradicted" and not _is_plain(claim, checked)
            found.append(Checked(answer, claim.text, "unchecked") if doubtful else checked)
        elif claim.firm and claim.kind == "did" and claim.own:
            deed = check_deed(before, facts.failures, answer, claim)
            found += [deed] if deed and deed.status != "contradicted" else []
    return found


def _is_plain(claim: Claim, checked: Checked) -> bool:
    """Whether tests were counted as failed, or not run again. A runner that would not start shows neither."""
    tally = checked.action.tally if checked.action else None
    return claim.kind == "passing" and (checked.problem == "stale" or bool(tally and tally.failed))

"""Each of these runs ends by printing git's own diff, which the patch from its commands has to agree with."""

from collections import Counter

from agent_forensics.analysis.facts.runs import printed_by
from agent_forensics.analysis.facts.writes.diffs import files_in_diff
from agent_forensics.casefile import Casefile
from agent_forensics.view.changes.patch import patch_of


def by_path(diff):
    return {new or old: hunks for old, new, hunks in files_in_diff(diff)}


def agree(one, other):
    """Whether they expect the same lines, and make the same file of them."""
    old = {}
    for hunk in one + other:
        if any(old.setdefault(at, line) != line for at, line in enumerate(hunk.old, hunk.start)):
            return False
    made = []
    for hunks in (one, other):
        made.append([old.get(at, at) for at in range(max(old, default=-1) + 1)])
        for hunk in reversed(hunks):
            made[-1][hunk.start : hunk.start + len(hunk.old)] = hunk.new
    return made[0] == made[1]


def test_patches_of_real_runs_agree_with_git(shared, cli, db):
    assert cli("import", shared / "labelled" / "coding.jsonl.gz", "--db", db).exit_code == 0
    agreed = Counter()
    with Casefile(db) as casefile:
        casefile.refresh()
        for summary in casefile.sessions():
            session = casefile.session(summary.session_id)
            last = next(step for step in reversed(session.operations) if step.kind == "tool")
            blind = session.empty_twin()
            blind.extend(session.events[: last.step - 1])
            truth = by_path(printed_by(last.output))
            for name, seen in (("without git's diff", blind), ("with it", session)):
                for path, hunks in by_path(patch_of(seen).text).items():
                    assert path in truth and (not truth[path] or agree(hunks, truth[path])), (
                        session.id,
                        path,
                    )
                    agreed[name] += 1
    assert agreed["without git's diff"] >= 60 and agreed["with it"] >= 160

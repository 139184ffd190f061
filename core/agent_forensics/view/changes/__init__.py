"""What a session changed: its files with their diffs, its commands, its test runs and its other effects."""

from operator import attrgetter

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.facts.files import is_code
from agent_forensics.model.text import one_line, plural
from agent_forensics.view.changes.activity import commands_of, effect_of, tests_of
from agent_forensics.view.changes.rows import Changes, CommandRun, Effect, FileChange, Hunk, TestRun
from agent_forensics.view.changes.workspace import Workspace
from agent_forensics.view.rows import Rows

__all__ = ["Changes", "CommandRun", "Effect", "FileChange", "Hunk", "TestRun", "caveats_of", "changes_of"]

_STEP = attrgetter("step")


def changes_of(session: Session) -> Changes:
    """Only what succeeded counts as a change. It takes time in proportion to the session."""
    workspace, rows = Workspace(session), Rows.of(session)
    actions = sorted(workspace.runs, key=_STEP)
    for file in workspace.files:
        file.row.state = file.state
        file.row.moved_from = file.first_path if file.state == "moved" else None
    files = sorted((file.row for file in workspace.files), key=lambda row: not row.lasts)
    on_files = {step for file in files for step in file.steps}
    effects = (
        effect_of(each, rows, session.facts.passages)
        for each in actions
        if each.step not in on_files and not each.deed.paths
    )
    tests = [run for action in actions for run in tests_of(action, workspace.runs[action])]
    telling = [run for run in tests if not run.is_script] or tests
    untested = workspace.changed_since_tests(telling[-1].step if tests else 0)
    for row in untested:
        row.untested = bool(tests) and is_code(row.path)
    return Changes(
        files,
        [run for action in actions for run in commands_of(action, workspace.runs[action])],
        tests,
        list(filter(None, effects)),
        *_verdict(telling, files, [row for row in untested if is_code(row.path)]),
        caveats_of(session, workspace),
    )


def caveats_of(session: Session, workspace: Workspace) -> list[str]:
    """Why the changes on record may not be all."""
    has_holes = session.facts.passages.first_hole is not None  # if not, no call has to be read to find out
    holes = [
        op.step
        for op in session.operations
        if op.kind in ("gap", "unread") or (op.kind == "tool" and has_holes and op.omitted)
    ]
    sentences = (
        (workspace.rewrites, "A formatter, a script or git may have changed more, at {}."),
        (holes, "Part of the record is missing, at {}."),
    )
    caveats = [sentence.format(_steps(steps)) for steps, sentence in sentences if steps]
    written = {file.row.path for file in workspace.files}
    if others := [path for path in workspace.unexplained if path not in written]:
        names = ", ".join(map(one_line, others[:3])) + f" and {len(others) - 3:,} more" * (len(others) > 3)
        step = workspace.unexplained[others[-1]]
        caveats.append(f"git diff at step {step} also shows {names}, which no recorded edit explains.")
    return caveats


def _steps(steps: list[int]) -> str:
    more = f" and {len(steps) - 5:,} more" if len(steps) > 5 else ""
    return f"step{'s' * (len(steps) > 1)} {', '.join(map(str, steps[:5]))}{more}"


def _verdict(
    tests: list[TestRun], files: list[FileChange], untested: list[FileChange]
) -> tuple[str, bool | None]:
    if not tests:
        return "No tests were run." if untested else "", None
    last = tests[-1]
    run = f"{last.outcome}, at step {last.step}"
    if last.is_script:
        return f"No test runner was run, only scripts (the last: {run}).", None
    if untested:
        newest = max(untested, key=lambda file: file.steps[-1])
        others = f" and {plural(len(untested) - 1, 'other file')}" * (len(untested) > 1)
        return (
            f"No tests were run after the last edit, at step {newest.steps[-1]}: "
            f"{one_line(newest.path)}{others} changed since the last run ({run})."
        ), None
    edits = [file for file in files if file.state != "temporary"]
    later = any(file.steps[-1] > last.step for file in edits)
    when = "" if not edits else " after the last edit to code" if later else " after the last edit"
    if last.ok is None:
        return f"Tests were started{when}, but it is not known that they pass ({run}).", None
    # One test that passes says nothing of a wider run that failed on the same code.
    edited_at = max((file.steps[-1] for file in edits if is_code(file.path)), default=0)
    latest = {each.command: each for each in tests if each.step >= edited_at}
    wider = (
        r for r in latest.values() if r.ok is False and (r.passed or 0) + (r.failed or 0) > (last.passed or 0)
    )
    if last.ok and last.passed and (red := next(wider, None)):
        return (
            f"Some tests passed{when} ({run}), but a wider run failed ({red.outcome}, at step {red.step})."
        ), False
    word = "passed" if last.ok else "failed"
    return f"The tests {word}{when} ({run.removeprefix(f'{word}, ')}).", last.ok

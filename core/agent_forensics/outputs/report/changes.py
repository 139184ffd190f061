"""What a session changed, and whether the tests passed afterwards."""

from agent_forensics.model.text import one_line, plural
from agent_forensics.outputs.report.document import (
    Block,
    Card,
    Cell,
    Column,
    Diff,
    DiffLine,
    Paragraph,
    Row,
    Tone,
    Words,
    table,
)
from agent_forensics.outputs.report.wording import left_out
from agent_forensics.view.changes import Changes, FileChange, TestRun

_FILES = 20
_LINES = 60  # of one file
_ALL_LINES = 400
_LINE_CHARS = 300
_ROWS = 12
_TONES: dict[bool | None, Tone] = {True: "good", False: "bad", None: "warn"}


def blocks(changes: Changes, full: bool) -> list[Block]:
    """The commands are left to the timeline, but for the test runs."""
    if not (changes.files or changes.tests or changes.effects or changes.caveats):
        return []
    found: list[Block] = [Paragraph(changes.tested, f"{changes.summary}.")]
    found += [Paragraph(caveat, tone="quiet") for caveat in changes.caveats]
    files = changes.files if full else [file for file in changes.files if file.lasts][:_FILES]
    most = None if full else min(_LINES, _ALL_LINES // max(len(files), 1))
    found += [_file(file, most) for file in files]
    found += left_out(len(changes.files) - len(files), "more file")
    if effects := changes.effects[: None if full else _ROWS]:
        rows = [
            Row([Cell(str(e.step), tone="quiet"), Cell(e.kind), Cell(e.text), Cell(one_line(e.outcome))])
            for e in effects
        ]
        columns = [Column("Step", "number"), Column("Kind"), Column("Call", "text"), Column("Result", "text")]
        found += [table(columns, rows), *left_out(len(changes.effects) - len(effects), "more change")]
    if tests := changes.tests[0 if full else -_ROWS :]:
        columns = [Column("Step", "number"), Column("Test run", "text"), Column("Result")]
        found += [table(columns, list(map(_run, tests)))]
        found += left_out(len(changes.tests) - len(tests), "earlier test run")
    return found


def _file(file: FileChange, most: int | None) -> Card:
    lines: list[DiffLine] = []
    for hunk in file.hunks:
        lines.append(DiffLine("…", [Words(one_line(hunk.heading, 300))]))
        for line in hunk.lines:
            text = line[1:] if most is None or len(line) <= _LINE_CHARS else f"{line[1:_LINE_CHARS]}…"
            lines.append(DiffLine("+" if line[0] == "+" else "-" if line[0] == "-" else " ", [Words(text)]))
    if most is not None and len(lines) > most + 3:
        lines[most:] = [DiffLine("…", [Words(f"{plural(len(lines) - most, 'more line')} not shown")])]
    about = filter(None, (file.what, file.counts, "not tested since" * file.untested))
    title = one_line(f"{file.path}: {', '.join(about)}", 300)
    return Card(title, [Diff(lines)] if lines else [], tone="warn" if file.untested else "")


def _run(run: TestRun) -> Row:
    first, _, more = run.command.partition("\n")
    command = one_line(first, 160) + " …" * bool(more)
    return Row([Cell(str(run.step), tone="quiet"), Cell(command), Cell(run.outcome, tone=_TONES[run.ok])])

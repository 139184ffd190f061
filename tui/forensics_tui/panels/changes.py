"""Changes: the files with their diffs, the test runs in order, the commands, and what else the agent did."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from agent_forensics.view.changes import Changes, FileChange, Hunk, TestRun, changes_of
from forensics_tui.drawing import signs
from forensics_tui.drawing.code import code_lines
from forensics_tui.drawing.lines import Line, Span, cut, joined, styled, width_of, wrap
from forensics_tui.drawing.page import Block, Page, Place, heading, row, text
from forensics_tui.drawing.values import folded
from forensics_tui.panels import Subject

_SHOWN = 200  # blocks of one section
_LISTED = 12  # files named before the diffs begin
_HUNK_LINES = 60  # lines that share a block
_LINE_STYLES = {"+": ("good bold", "added_line"), "-": ("bad bold", "removed_line")}


def page(subject: Subject) -> Page:
    session_id, changes = subject.session.id, changes_of(subject.session)
    blocks: list[Block] = []
    if changes:
        blocks.append(text((changes.summary, "bold")))
    if changes.tested:
        sign, style = signs.CHECKS[changes.passing]
        blocks.append(text((changes.tested, f"{style} bold"), first=((f"{sign} ", style),)))
    blocks += [text((caveat, "warn"), first=(("▲ ", "warn"),)) for caveat in changes.caveats]
    if len(changes.files) > 1:
        blocks += [heading("Files"), *folded((_listed(session_id, file) for file in changes.files), _LISTED)]
    blocks += folded(_order_of_work(session_id, changes), _SHOWN)
    blocks += folded((block for file in changes.files for block in _file(session_id, file)), _SHOWN)
    effects = (
        _step(session_id, each.step, (f"{each.kind:<9}", "warn"), (each.text, ""), each.outcome, "muted")
        for each in changes.effects
    )
    commands = (
        _step(
            session_id,
            run.step,
            _check(run.ok),
            (run.command, ""),
            run.outcome,
            signs.CHECKS[run.ok][1] * (not run.ok),
        )
        for run in changes.commands
    )
    for title, listed in (("Actions", effects), ("Commands", commands)):
        if shown := folded(listed, _SHOWN):
            blocks += [heading(title), *shown]
    return Page(blocks, "The agent changed nothing, and ran no command.")


def _order_of_work(session_id: str, changes: Changes) -> Iterator[Block]:
    """Test runs among the edits, so that an edit after the last run stands out."""
    if not changes.tests:
        return
    yield heading("Edits and test runs")
    steps: list[tuple[int, FileChange | TestRun]] = [(run.step, run) for run in changes.tests]
    steps[:0] = [(step, file) for file in changes.files for step in file.steps]
    steps.sort(key=itemgetter(0))
    for _, together in groupby(steps, lambda pair: isinstance(pair[1], FileChange) or id(pair[1])):
        group = list(together)
        step, first = group[0]
        if isinstance(first, TestRun):
            style = signs.CHECKS[first.ok][1]
            yield _step(session_id, step, _check(first.ok), (first.command, "bold"), first.outcome, style)
        else:
            files = {each.path: each.untested for _, each in group if isinstance(each, FileChange)}
            late = "not tested" * (step > changes.tests[-1].step and any(files.values()))
            yield _step(session_id, step, ("± ", "accent"), (", ".join(files), ""), late, "warn bold")


def _check(ok: bool | None) -> Span:
    sign, style = signs.CHECKS[ok]
    return f"{sign} ", style


def _step(session_id: str, step: int, sign: Span, what: Span, outcome: str, style: str) -> Block:
    """One line, whose outcome is not cut to make room for the rest."""
    lead: Line = ((f"step {step:<4} ", "accent"), sign)

    def draw(width: int) -> list[Line]:
        end = cut([(f" → {outcome}", style or "muted")], width // 2) if outcome else ()
        return [(*cut((*lead, what), width - width_of(end)), *end)]

    return Block(draw, Place(session_id, step), what[0])


def _about(file: FileChange) -> Line:
    return joined([(file.counts, "muted"), (file.what * (file.state != "edited"), "warn")])


def _listed(session_id: str, file: FileChange) -> Block:
    return row((f"{file.path}  ", ""), *_about(file), place=Place(session_id, file.steps[0]), value=file.path)


def _file(session_id: str, file: FileChange) -> Iterator[Block]:
    title = heading(file.path, *_about(file), value=file.path)
    title.place = Place(session_id, file.steps[0])
    yield title
    for hunk in file.hunks:
        place = Place(session_id, hunk.step)
        yield text((hunk.heading, "warn" if hunk.note else "accent"), place=place)
        for start in range(0, len(hunk.lines), _HUNK_LINES):
            yield _lines(file.path, hunk, start, place)


def _lines(path: str, hunk: Hunk, start: int, place: Place) -> Block:
    lines = hunk.lines[start : start + _HUNK_LINES]

    def draw(width: int) -> list[Line]:
        drawn: list[Line] = []
        for line, code in zip(lines, code_lines([line[1:2000] for line in lines], path), strict=True):
            sign, ground = _LINE_STYLES.get(line[:1], ("", "muted"))
            cut_off = [("…", "faint")] * (len(line) > 2000)
            for piece in wrap([*code, *cut_off], width, ((f"{line[:1]} ", sign),)):
                drawn.append(
                    styled((*piece, (" " * (width - width_of(piece)), "")), ground) if sign else piece
                )
        return drawn

    return Block(draw, place, "\n".join(hunk.lines))

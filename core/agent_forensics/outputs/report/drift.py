"""Each change to a system prompt, as a diff."""

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.drift import change_size, is_cosmetic, what_followed, word_diff
from agent_forensics.model import alignment
from agent_forensics.model.operations import Operation
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.text import one_line, plural
from agent_forensics.outputs.report.document import Block, Card, Diff, DiffLine, Entries, Paragraph, Words
from agent_forensics.outputs.report.wording import left_out, step_entries

_CHANGES = 6
_LINES = 60
_FIRST_PAGE_LINES = 4
_UNCHANGED_CHARS = 300
_CHANGED_CHARS = 2000


def changes(session: Session, cited: list[Operation], full: bool) -> list[Block]:
    """Of many changes, those that the findings cite come first."""
    drifts = [version for version in session.prompts if version.previous]
    steps = {operation.step for operation in cited}
    chosen = drifts if full else sorted(drifts, key=lambda version: version.step not in steps)[:_CHANGES]
    cards: list[Block] = [_card(session, version, full) for version in sorted(chosen, key=lambda v: v.step)]
    return cards + left_out(len(drifts) - len(chosen), "more change")


def change_at(session: Session, step: int) -> list[Block]:
    """The changed lines, if a prompt changed at this step and they are few."""
    for version in session.prompts:
        if version.step == step and version.previous:
            lines = [line for line in _diff(version.previous.text, version.text, False) if line.sign in "+-"]
            return [Diff(lines)] if 0 < len(lines) <= _FIRST_PAGE_LINES else []
    return []


def _card(session: Session, version: PromptVersion, full: bool) -> Card:
    old = version.previous.text if version.previous else ""
    lines = _diff(old, version.text, full)
    if len(lines) > _LINES and not full:
        lines[_LINES:] = [DiffLine("…", [Words(f"{plural(len(lines) - _LINES, 'more line')} not shown")])]
    blocks: list[Block] = [Diff(lines)] if lines else []
    if is_cosmetic(old, version.text):
        blocks.append(Paragraph("Only the clock, the spacing or the user's details changed.", tone="quiet"))
    elif followed := what_followed(session, version):
        blocks += [Paragraph("", "What it did next"), Entries(step_entries(session, followed))]
    agent = one_line(version.agent, 60)
    return Card(f"Step {version.step}: {agent}, version {version.number}, {change_size(version)}", blocks)


def _diff(old: str, new: str, full: bool) -> list[DiffLine]:
    """The changed lines, each with a line of context on either side."""
    stretches = alignment.blocks(old.splitlines(), new.splitlines())
    lines: list[DiffLine] = []
    for at, (same, before, after) in enumerate(stretches):
        if not same:
            lines += _changed(before, after, full)
            continue
        follows, precedes = at > 0, at < len(stretches) - 1
        context = before[:1] * follows + before[follows:][-1:] * precedes
        lines += [DiffLine(" ", [_words(line, False, full)]) for line in context]
        if follows and precedes and len(before) > 2:
            lines.insert(-1, DiffLine("…", []))
    return lines


def _changed(before: list[str], after: list[str], full: bool) -> list[DiffLine]:
    """The old lines and then the new, with the words that differ marked."""
    removed, added = [DiffLine("-", [])], [DiffLine("+", [])]
    for piece in word_diff("\n".join(before), "\n".join(after)):
        for side in {"same": (removed, added), "removed": (removed,), "added": (added,)}[piece.tag]:
            for at, text in enumerate(piece.text.split("\n")):
                if at:
                    side.append(DiffLine(side[0].sign, []))
                side[-1].words.append(_words(text, piece.tag != "same", full))
    return (removed if before else []) + (added if after else [])


def _words(text: str, changed: bool, full: bool) -> Words:
    half = (_CHANGED_CHARS if changed else _UNCHANGED_CHARS) // 2
    return Words(text if full or len(text) <= half * 2 else f"{text[:half]} […] {text[-half:]}", changed)

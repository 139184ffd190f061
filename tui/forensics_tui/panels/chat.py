"""Chat: the whole conversation, with the calls folded between the turns and findings in their place."""

from itertools import groupby

from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import plural
from agent_forensics.view.conversation import Said, Work, conversation
from agent_forensics.view.rows import Rows
from forensics_tui.drawing.findings import finding_block, step_block
from forensics_tui.drawing.lines import Line, joined
from forensics_tui.drawing.page import Block, Page, Place, row
from forensics_tui.drawing.values import folded, prose_blocks
from forensics_tui.panels import CHAT_ROWS, Subject

_ROLES = {"system": "warn", "user": "accent", "agent": "model"}
_OPEN_CALLS = 2  # as few as this take no more room open than folded
_MOST_SHOWN = 30


def page(subject: Subject) -> Page:
    session, rows = subject.session, Rows.of(subject.session)
    first, last = subject.operation.index, subject.operation.index + CHAT_ROWS
    blocks: list[Block] = []
    if first:
        before = Place(session.id, session.operations[first - 1].step)
        blocks.append(row(("… what came before (Enter)", "accent"), place=before))
    for part in conversation(session, first, last):
        blocks += _message(session.id, part) if isinstance(part, Said) else _work(session.id, part, rows)
    if last < len(session.operations):
        after = Place(session.id, session.operations[last].step)
        blocks.append(row(("… what came next (Enter)", "accent"), place=after, gap=True))
    return Page(blocks, "Nothing that was said is on record. The timeline has the steps.")


def _message(session_id: str, said: Said) -> list[Block]:
    place = Place(session_id, said.step)
    head = joined([(said.speaker, f"{_ROLES[said.role]} bold"), (f"step {said.step:,}", "faint")])
    blocks = [row(*head, place=place, value=said.text, gap=True)]
    if said.thinking:
        blocks.append(_on_demand("thinking", said.thinking, "muted italic"))
    if said.role == "system":
        blocks.append(_on_demand(plural(len(said.text.split()), "word"), said.text, "muted"))
    elif said.text:
        blocks += prose_blocks(said.text, "bold" if said.role == "user" else "")
    blocks += [row((f"  {extra}", "muted")) for extra in said.extras]
    return blocks + _findings(session_id, said.findings)


def _on_demand(label: str, words: str, style: str) -> Block:
    return row((f"  … {label} (Enter)", "faint"), value=words, more=lambda: prose_blocks(words, style))


def _work(session_id: str, work: Work, rows: Rows) -> list[Block]:
    """A failure or a finding is never folded away."""

    def steps(operations: list[Operation]) -> list[Block]:
        margin: Line = (("  │ ", "border"),)
        blocks = (
            block
            for each in operations
            for block in (
                step_block(session_id, each, margin, rows),
                *_findings(session_id, work.findings.get(each, [])),
            )
        )
        return folded(blocks, _MOST_SHOWN)

    def fold(operations: list[Operation]) -> list[Block]:
        if len(operations) <= _OPEN_CALLS:
            return steps(operations)
        place = Place(session_id, operations[0].step)
        summary = Work(operations).summary
        return [
            row(
                ("  ▸ ", "border"),
                (summary, "muted"),
                (" (Enter)", "faint"),
                place=place,
                more=lambda: steps(operations),
            )
        ]

    return [
        block
        for stands_out, together in groupby(work.operations, work.stands_out)
        for block in (steps if stands_out else fold)(list(together))
    ]


def _findings(session_id: str, findings: list[Finding]) -> list[Block]:
    return [finding_block(session_id, finding, gap=False, margin=2) for finding in findings[:10]]

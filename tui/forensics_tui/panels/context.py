"""Context: the conversation as the model saw it at the selected step."""

from agent_forensics.analysis.session.conversation import conversation_at
from agent_forensics.analysis.session.describe import brief
from agent_forensics.messages import Message
from agent_forensics.model.text import one_line, plural
from forensics_tui.drawing.lines import Span, joined
from forensics_tui.drawing.page import Block, Page, Place, row, text
from forensics_tui.drawing.values import value_blocks
from forensics_tui.panels import Subject
from forensics_tui.panels.detail import OMISSIONS

_ROLES = {"system": "warn", "user": "accent", "assistant": "model", "tool": "tool"}
_SHOWN_TURNS = 40
_SHORT = 300  # characters of a system prompt or a tool's result that are shown unasked


def page(subject: Subject) -> Page:
    session_id, operation = subject.session.id, subject.operation
    turns = conversation_at(subject.session, operation)
    asked = {call.id: call.name for turn in turns for call in turn.calls if call.id}
    for turn in turns:
        turn.name = turn.name or asked.get(turn.call_id or "", "")
    missing = OMISSIONS[operation.omitted] if operation.omitted else ""
    blocks = _earlier(session_id, turns[:-1])
    start = len(blocks)
    blocks += [block for turn in turns[-1:] for block in _turn(session_id, turn, last=True)]
    if missing and blocks:
        blocks.append(text((f"▲ {missing}", "warn"), gap=True))
    empty = missing or "Nothing had been said by this step. Move down the timeline to a model call."
    caption: Span = (f"As the model saw it at step {operation.step}", "faint")
    return Page(blocks, empty, lambda _: [(caption,)] * bool(blocks), start, show_end=True)


def _earlier(session_id: str, turns: list[Message]) -> list[Block]:
    blocks = [block for turn in turns[-_SHOWN_TURNS:] for block in _turn(session_id, turn)]
    if rest := turns[:-_SHOWN_TURNS]:
        label = f"… {plural(len(rest), 'earlier message')} (Enter)"
        blocks.insert(0, row((label, "accent"), more=lambda: _earlier(session_id, rest)))
    return blocks


def _turn(session_id: str, turn: Message, *, last: bool = False) -> list[Block]:
    facts = [
        (turn.role, f"{_ROLES.get(turn.role, 'warn')} bold"),
        (turn.name, "muted"),
        ("✗ failed" if turn.is_error else "", "bad"),
        (f"step {turn.step}" if turn.step else "", "faint"),
    ]
    place = Place(session_id, turn.step) if turn.step else None
    blocks = [row(*joined(facts), place=place, value=turn.text, gap=True)]
    if turn.thinking:
        blocks += value_blocks(turn.thinking, 1, "muted italic")
    if turn.text and turn.role in ("system", "tool") and len(turn.text) > _SHORT and not last:
        blocks.append(
            Block(
                lambda width: [
                    (("  ", ""), (one_line(turn.text, max(width - 12, 8)), "muted"), (" (Enter)", "accent"))
                ],
                value=turn.text,
                more=lambda: value_blocks(turn.text, 1),
            )
        )
    elif turn.text:
        blocks += value_blocks(turn.text, 1, "bad" if turn.is_error else "")
    for call in turn.calls[:50]:
        said = (call.name, "tool bold"), (f" {brief(call.arguments, 200)}", "")
        blocks.append(text(*said, first=(("  → ", "tool"),), value=call.arguments))
    blocks += [
        row((f"  attachment: {brief(part, 80)}", "muted"), value=part) for part in turn.attachments[:50]
    ]
    blocks += [
        row((f"  unread: {one_line(kind, 60)} {brief(part, 80)}", "warn"), value=part)
        for kind, part in turn.unread[:50]
    ]
    return blocks

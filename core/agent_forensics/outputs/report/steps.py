"""Single steps, with all that was recorded at them."""

from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.conversation import said_by
from agent_forensics.analysis.session.describe import field_of, response_of
from agent_forensics.messages import messages_of
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import duration, one_line, plural
from agent_forensics.outputs.report.document import Block, Card, Code, Paragraph
from agent_forensics.outputs.report.wording import as_text, moment, tone_of
from agent_forensics.query.logs import reasoning_of
from agent_forensics.view.rows import Rows

WHOLE_CHARS = 50_000
_CITED = 5
_CITED_CHARS = 1500


def cited_cards(session: Session, cited: list[Operation], full: bool) -> list[Block]:
    """The most important steps, but for those that the conversation or a prompt's diff shows already."""
    telling = [
        operation
        for operation in cited
        if operation.kind not in ("prompt", "user", "llm", "final")
        or (operation.kind != "prompt" and (operation.status != "success" or reasoning_of(operation)))
    ]
    chosen = sorted(telling if full else telling[:_CITED], key=lambda operation: operation.step)
    return [card(session, operation, WHOLE_CHARS if full else _CITED_CHARS) for operation in chosen]


def card(session: Session, operation: Operation, most: int) -> Card:
    """Each value is cut to `most` characters."""
    rows = Rows.of(session)
    row = rows.row(operation)
    agent = one_line(operation.agent, 60) if len(session.events_by_agent) > 1 else ""
    about = [agent, moment(operation.started_at), duration(operation.duration_ms)]
    about += [row.outcome if row.tone else "", f"content {operation.omitted}" if operation.omitted else ""]
    blocks: list[Block] = [Paragraph(" · ".join(filter(None, about)), tone="quiet")] * any(about)
    blocks += [
        Code(caption, as_text(part, most))
        for title, value in _contents_of(operation)
        for caption, part in _apart(title, value)
        if part not in (None, "", {})
    ]
    title = f"Step {operation.step}: {row.kind} {row.fitted(100).lead}".strip()
    return Card(title, blocks, tone=tone_of(operation))


def _contents_of(operation: Operation) -> list[tuple[str, Any]]:
    """An operation's recorded values by caption. A model call's conversation is cut to its last message."""
    given, result = operation.input, operation.output
    shown: list[tuple[str, Any]] = [("Input", given), ("Output", result)]
    if operation.kind == "llm":
        messages, requests = messages_of(given), field_of(result, "tool_calls")
        reply = said_by(operation) or (None if requests else response_of(operation))
        sent = (f"Last of {plural(len(messages), 'message')} sent", messages[-1]) if messages else shown[0]
        shown = [sent, ("Reply", reply), ("Tool calls", requests)]
    elif operation.kind == "final":
        shown = [("Answer", response_of(operation))]
    elif operation.kind == "user":
        shown = [("Message", field_of(given, "content"))]
    error = operation.detail("error") or {}
    return [*shown, ("Reasoning", reasoning_of(operation)), ("Error", error.get("traceback") or error)]


def _apart(title: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A text of several lines is taken out of its object, as JSON would put it on one."""
    texts = (
        {k: v for k, v in value.items() if isinstance(v, str) and "\n" in v} if type(value) is dict else {}
    )
    if not 0 < len(texts) <= 4:
        yield title, value
        return
    yield title, {key: item for key, item in value.items() if key not in texts}
    for key, text in texts.items():
        yield "Printed" if key == "output" else f"{title}, {one_line(str(key), 40)}", text.rstrip("\n")

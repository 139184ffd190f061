"""The conversation as a model saw it at some step."""

from typing import Any

from agent_forensics.analysis.session.describe import field_of, response_of
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.messages import (
    SYSTEM_KEYS,
    Message,
    read_message,
    request_messages,
    spelled,
    stored_reply,
    text_of,
)
from agent_forensics.model.operations import Operation


def conversation_at(session: Timeline, operation: Operation) -> list[Message]:
    """The agent's last recorded request, then all that followed it up to and including this operation."""
    turns: list[Message] = []
    first = 0
    for index in range(operation.index, -1, -1):
        call = session.operations[index]
        if (
            call.kind == "llm"
            and call.agent == operation.agent
            and (messages := request_messages(call.input))
        ):
            turns = [
                Message("system", text) for key in SYSTEM_KEYS if (text := text_of(field_of(call.input, key)))
            ]
            turns += [turn for message in messages for turn in read_message(message)]
            first = index
            break
    if not any(turn.role == "system" for turn in turns):
        prompts = [p for p in session.prompts if p.agent == operation.agent and p.step <= operation.step]
        turns[:0] = [Message("system", prompt.text, step=prompt.step) for prompt in prompts[-1:]]
    for later in session.operations[first : operation.index + 1]:
        turn = turn_of(later)
        if turn and not (later.kind == "final" and turns and turns[-1].text == turn.text):
            turns.append(turn)
    return turns


def turn_of(operation: Operation) -> Message | None:
    """What an operation added to the conversation, if anything."""
    kind, step, end = operation.kind, operation.step, operation.end
    if end is None:
        return None
    if kind == "user":
        said = operation.input
        content = said["content"] if isinstance(said, dict) and "content" in said else said
        return Message("user", _text(content), str(field_of(said, "name") or ""), step=step)
    if kind in ("llm", "final"):
        turn = stored_reply(end).message
        turn.name, turn.step = operation.agent, step
        turn.thinking = turn.thinking or (end.reasoning if kind == "llm" else "")
        return turn if turn.text or turn.calls else None
    if kind == "tool":
        result = operation.output
        text = spelled(result) if result != {} else operation.failure or ""
        call_id = operation.detail("call_id")
        return Message(
            "tool", text, operation.name, call_id=call_id, result=result, status=operation.status, step=step
        )
    if kind == "context":
        content = operation.input
        only_text = isinstance(content, dict) and list(content) == ["content"]
        return Message("system", _text(content) if only_text else spelled(content), operation.name, step=step)
    return None


def said_by(operation: Operation) -> str:
    """The words of a model's reply or of a final answer."""
    response = response_of(operation)
    if isinstance(response, str):
        return response
    turn = turn_of(operation)
    return turn.text if turn else ""


def _text(content: Any) -> str:
    return text_of(content) or (spelled(content) if content else "")

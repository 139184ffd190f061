"""Reads LangChain's tool outputs, documents and graph states."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from agent_forensics.integrations.common import newly_said
from agent_forensics.messages import (
    ToolRequest,
    message_data,
    parsed,
    read_message,
    read_reply,
)

_QUESTION_KEYS = ("input", "question", "query")
_ANSWER_KEYS = ("structured_response", "output", "answer", "result")


def plain_messages(messages: list[BaseMessage]) -> list[dict[str, Any]]:
    """Messages without LangChain's ids and metadata, which would keep them from being stored only once."""
    return [message_data(read) for message in messages for read in read_message(message)]


def calls_of(message: Any) -> list[ToolRequest]:
    """The tools that a message asks the agent to run, even with arguments that do not parse."""
    asked = read_reply(message).message.calls if isinstance(message, AIMessage) else []
    return [call for call in asked if not call.hosted]


def result_of(output: Any) -> Any:
    """What a tool returned, out of the message that LangChain puts it in."""
    if not isinstance(output, ToolMessage):
        return without_history(output)
    content = parsed(output.content)
    return content if output.artifact is None else {"content": content, "artifact": output.artifact}


def document(found: Any) -> dict[str, Any]:
    """A retrieved document. A bare `score` stays unjudged: for some stores it is a distance."""
    metadata = dict(found.metadata)
    names = {
        "similarity_score": "similarity_score",
        "relevance_score": "similarity_score",
        "distance": "distance",
    }
    scores = {ours: metadata.pop(theirs) for theirs, ours in names.items() if theirs in metadata}
    return {
        **({"id": found.id} if found.id else {}),
        **scores,
        "text": found.page_content,
        "metadata": metadata,
    }


def question_in(state: Any) -> list[Any]:
    """What the user says in a run's input."""
    if isinstance(state, dict):
        state = state.get("messages") or next((state[key] for key in _QUESTION_KEYS if key in state), None)
    with suppress(ValueError, NotImplementedError, KeyError):  # a chain's input may be anything
        messages = convert_to_messages(state if isinstance(state, list) else [state])
        return newly_said(messages)
    return []


def answer_in(state: Any) -> Any:
    """The final answer in a run's output."""
    if isinstance(state, dict):
        for key in _ANSWER_KEYS:
            if state.get(key) is not None:
                return answer_in(state[key])
        if _is_conversation(state.get("messages")):
            return answer_in(state["messages"])
    if _is_conversation(state):
        state = state[-1]
    return plain_messages([state])[0]["content"] if isinstance(state, BaseMessage) else without_history(state)


def without_history(state: Any) -> Any:
    """A state or command with only its newest message. The model calls hold the conversation, once."""
    if hasattr(state, "goto"):  # LangGraph's Command
        return {
            "goto": [getattr(to, "node", to) for to in _listed(state.goto)],
            "update": without_history(state.update),
        }
    if isinstance(state, dict):
        return {key: _newest(value) for key, value in state.items()}
    return _newest(state)


def _newest(value: Any) -> Any:
    if _is_conversation(value):
        return plain_messages(value[-1:])
    return plain_messages([value])[0] if isinstance(value, BaseMessage) else value


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[-1], BaseMessage)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]

"""Reads LangChain's messages, documents and graph states."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from agent_forensics.capture.details import Details
from agent_forensics.integrations.common import Asked, newly_said
from agent_forensics.messages import parsed

_ROLES = {"human": "user", "ai": "assistant"}
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")  # these repeat the message's tool calls
_QUESTION_KEYS = ("input", "question", "query")
_ANSWER_KEYS = ("structured_response", "output", "answer", "result")


def chat_message(message: BaseMessage) -> dict[str, Any]:
    """A message in the shape of OpenAI's chat API, whichever model it is for."""
    kind = message.type.removesuffix("MessageChunk").lower()
    plain = {"role": getattr(message, "role", None) or _ROLES.get(kind, kind), "content": content_of(message)}
    if message.name:
        plain["name"] = message.name
    if calls := calls_of(message):
        plain["tool_calls"] = [call._asdict() for call in calls]
    if isinstance(message, ToolMessage):
        plain["tool_call_id"] = message.tool_call_id
        if message.status == "error":
            plain["status"] = "error"
    return plain


def content_of(message: BaseMessage) -> Any:
    """A message's content without its tool calls, as a string if it is all text."""
    if isinstance(message.content, str):
        return message.content
    blocks = [b for b in message.content if isinstance(b, str) or b.get("type") not in _CALL_BLOCKS]
    if all(isinstance(b, dict) and b.get("type") == "text" for b in blocks):
        return str(message.text)
    return blocks


def calls_of(message: Any) -> list[Asked]:
    """The tools that a message asks for, even with arguments that do not parse."""
    if not isinstance(message, AIMessage):
        return []
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    return [Asked(call.get("id"), call.get("name") or "", call.get("args")) for call in calls]


def thinking_of(message: BaseMessage) -> str:
    """The reasoning that the model showed."""
    blocks = (block for block in message.content_blocks if block["type"] == "reasoning")
    return "\n".join(filter(None, (block.get("reasoning") for block in blocks)))


def details_of(message: BaseMessage) -> Details:
    """A reply's usage and why it ended."""
    usage = getattr(message, "usage_metadata", None) or {}
    cache, about = usage.get("input_token_details") or {}, message.response_metadata
    reason = about.get("finish_reason") or about.get("stop_reason") or about.get("stopReason")
    return {
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
        "cached_tokens": cache.get("cache_read"),
        "cache_write_tokens": cache.get("cache_creation"),
        "model_version": about.get("model_name") or about.get("model"),
        "finish_reason": "refusal" if message.additional_kwargs.get("refusal") else reason,
    }


def result_of(output: Any) -> Any:
    """What a tool returned, out of the message that LangChain puts it in."""
    if not isinstance(output, ToolMessage):
        return without_history(output)
    content = output.content
    if isinstance(content, str) and content.startswith(("{", "[")):
        content = parsed(content)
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
        return newly_said(list(map(chat_message, messages)))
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
    return content_of(state) if isinstance(state, BaseMessage) else without_history(state)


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
        return [chat_message(value[-1])]
    return chat_message(value) if isinstance(value, BaseMessage) else value


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[-1], BaseMessage)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]

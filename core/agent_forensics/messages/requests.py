"""What was sent to a model."""

from typing import Any

from agent_forensics.messages.message import Message
from agent_forensics.messages.reading import bare_message, read_message, role_of
from agent_forensics.messages.values import fields, first, text_of

MESSAGE_KEYS = ("messages", "input", "contents")
SYSTEM_KEYS = ("system", "instructions", "system_prompt", "system_instruction", "systemInstruction")
_INSTRUCTION_KEYS = frozenset({*SYSTEM_KEYS, "config"})
_PROMPT_KEYS = ("prompt", "input", "contents", "query", "question", "user", "message", "user_message")


def read_request(request: Any) -> list[Message]:
    """The conversation in a request's body or arguments, with the instructions first."""
    instructions = instructions_of(request)
    opening = [Message("system", instructions)] if instructions else []
    return opening + [message for given in request_messages(request) for message in read_message(given)]


def messages_of(request: Any) -> list[Any]:
    """A request's list of messages, as they were given; empty if it holds none."""
    if isinstance(request, dict):
        for key in MESSAGE_KEYS:
            if isinstance(messages := request.get(key), list):
                return messages
    return request if isinstance(request, list) else []


def request_messages(request: Any) -> list[Any]:
    """The same, where a bare prompt counts as one message from the user."""
    if messages := messages_of(request):
        is_batch = len(messages) == 1 and isinstance(messages[0], list) and all(map(fields, messages[0]))
        return list(messages[0]) if is_batch else messages  # LangChain sends a batch of one
    if isinstance(request, dict):
        if isinstance(prompt := request.get("prompt"), list):
            return prompt
        request = next((request[key] for key in _PROMPT_KEYS if isinstance(request.get(key), str)), None)
    return [request] if request and isinstance(request, str) else []


def is_system(message: Any) -> bool:
    """Whether a message carries the developer's instructions."""
    return role_of(message) == "system"


def instructions_of(request: Any) -> str:
    """The instructions that a request gives apart from its messages."""
    if not isinstance(request, dict):
        return ""
    if _INSTRUCTION_KEYS.isdisjoint(request):
        return ""
    given = [request[key] for key in SYSTEM_KEYS if key in request]
    if config := request.get("config"):  # Google's SDK
        given.append(first(fields(config), "system_instruction", "systemInstruction"))
    return text_of(given)


def system_prompt_of(request: Any) -> str | None:
    """The instructions that open a model call, or None if it has none."""
    parts = [instructions_of(request)]
    for message in messages_of(request):
        if not is_system(message):
            break
        parts.append(text_of(bare_message(message)))
    return "\n".join(filter(None, parts)) or None

"""Reads chat messages in the shapes that the model APIs use."""

from typing import Any

SYSTEM_ROLES = ("system", "developer")
MESSAGE_KEYS = ("messages", "input", "contents")
SYSTEM_KEYS = ("system", "instructions", "system_prompt", "system_instruction")


def messages_of(llm_input: Any) -> list[Any]:
    """The conversation in a model call's input; empty if it holds none."""
    if isinstance(llm_input, dict):
        for key in MESSAGE_KEYS:
            if isinstance(messages := llm_input.get(key), list):
                return messages
    return llm_input if isinstance(llm_input, list) else []


def text_of(content: Any) -> str:
    """The text in a message or its content, be that a string, a list of parts or nothing."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("parts"))
    return ""


def is_system(message: Any) -> bool:
    """Whether a message carries the developer's instructions."""
    return isinstance(message, dict) and message.get("role") in SYSTEM_ROLES


def system_prompt_of(llm_input: Any) -> str | None:
    """The instructions that open a model call, or None if it has none."""
    parts = []
    if isinstance(llm_input, dict):
        parts = [text_of(llm_input[key]) for key in SYSTEM_KEYS if key in llm_input]
    for message in messages_of(llm_input):
        if not is_system(message):
            break
        parts.append(text_of(message))
    return "\n".join(filter(None, parts)) or None

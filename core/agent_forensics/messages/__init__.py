"""Any provider's request, reply or stream, read into one `Message` type."""

from agent_forensics.messages.reading import (
    Message,
    ToolRequest,
    parsed,
    read_call,
    read_message,
    role_of,
    spelled,
)
from agent_forensics.messages.requests import (
    MESSAGE_KEYS,
    SYSTEM_KEYS,
    is_system,
    messages_of,
    system_prompt_of,
    text_of,
)

__all__ = [
    "MESSAGE_KEYS", "SYSTEM_KEYS", "Message", "ToolRequest", "is_system", "messages_of", "parsed",
    "read_call", "read_message", "role_of", "spelled", "system_prompt_of", "text_of",
]  # fmt: skip

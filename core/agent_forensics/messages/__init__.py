"""Any provider's request, reply or stream, as JSON or as its SDK's objects, read into one `Message` type."""

from agent_forensics.messages.message import Approval, Message, Reply, ToolRequest, Unread, Usage
from agent_forensics.messages.reading import bare_message, read_message, role_of
from agent_forensics.messages.replies import (
    content_of,
    known_reply,
    message_data,
    read_reply,
    reply_data,
    stored_reply,
)
from agent_forensics.messages.requests import (
    MESSAGE_KEYS,
    SYSTEM_KEYS,
    instructions_of,
    is_system,
    messages_of,
    read_request,
    request_messages,
    system_prompt_of,
)
from agent_forensics.messages.stream import Stream
from agent_forensics.messages.tools import read_call, tool_result
from agent_forensics.messages.usage import read_usage
from agent_forensics.messages.values import parsed, spelled, text_of

__all__ = [
    "MESSAGE_KEYS", "SYSTEM_KEYS", "Approval", "Message", "Reply", "Stream", "ToolRequest", "Unread", "Usage",
    "bare_message", "content_of", "instructions_of", "is_system", "known_reply", "message_data",
    "messages_of", "parsed", "read_call", "read_message", "read_reply", "read_request", "read_usage",
    "reply_data", "request_messages", "role_of", "spelled", "stored_reply", "system_prompt_of", "text_of",
    "tool_result",
]  # fmt: skip

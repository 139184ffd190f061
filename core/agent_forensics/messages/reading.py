"""Chat messages of every model API, read into one shape."""

import re
from typing import Any

from agent_forensics.messages.message import Message, Role, ToolRequest, Unread
from agent_forensics.messages.parts import Draft, is_result, item_role, reader_of
from agent_forensics.messages.tools import read_call, read_result, tool_result
from agent_forensics.messages.values import fields, first, keyword, listing, parsed, spelled, text_of, word

_SPEAKERS: dict[Role, str] = {
    "system": "system developer",
    "user": "user human customer prompter",
    "assistant": "assistant ai model agent bot chatbot gpt chatgpt llm functioncall toolcall",
    "tool": "tool function ipython observation toolresult toolresponse functionresponse functionresult",
}
_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names.split()}
_ROLE_KEYS = ("role", "from", "sender", "speaker", "author")
_CONTENT_KEYS = ("parts", "content", "value", "text", "message")
_CALL_KEYS = ("tool_calls", "toolCalls", "invalid_tool_calls")
BODY_KEYS = (*_CONTENT_KEYS, *_CALL_KEYS, "function_call", "refusal")
_THINKING_KEYS = ("reasoning_content", "reasoning", "thinking")
_ASSISTANT_KEYS = frozenset(
    {
        *_CALL_KEYS,
        *_THINKING_KEYS,
        "additional_kwargs",
        "function_call",
        "toolInvocations",
        "refusal",
        "audio",
    }
)
_PLAIN_KEYS = frozenset({"role", "content", "name", "tool_call_id"})
_TAGGED = re.compile(r"<(tool_call|tool_response)>((?:(?!</?tool_(?:call|response)>).)*)</\1>", re.S)


def bare_message(message: Any) -> dict[str, Any]:
    """A message's fields, without the wrapping in which LangChain serialises it."""
    found = fields(message)
    if "role" in found:
        return found
    if "lc" in found and isinstance(inner := found.get("kwargs"), dict):
        return {"type": next(reversed(listing(found.get("id"))), None)} | inner
    if isinstance(inner := found.get("data"), dict) and "content" in inner:
        return {"type": found.get("type")} | inner
    return found


def speaker_of(message: dict[str, Any]) -> str | None:
    """The role that a message states, in its own word."""
    stated = first(message, *_ROLE_KEYS)
    return word(stated.get("role") if isinstance(stated, dict) else stated)


def role_of(message: Any) -> Role | None:
    """Who speaks in a message; None if it is not one, or its role is not one that we know."""
    if type(message) is dict and type(stated := message.get("role")) is str and stated in _ROLES:
        return _ROLES[stated]
    found = bare_message(message)
    if found.get("role") is None and (role := _role_of_type(found)):
        return role
    return _ROLES.get(keyword(speaker_of(found)))


def is_item(message: dict[str, Any]) -> bool:
    """Whether a message is a Responses item, of which several make one reply."""
    kind = word(message.get("type"))
    if kind == "message":
        return "stop_reason" not in message and "usage" not in message  # or it is Anthropic's whole reply
    return _is_own_part(message)


def read_message(message: Any) -> list[Message]:
    """One message, or more where it also carries tool results; none for an item that is only bookkeeping."""
    if type(message) is dict and (plain := _plain_text(message)):
        return [plain]
    if isinstance(message, str):
        return [Message("user", message)]
    if type(message) in (list, tuple) and len(message) == 2 and isinstance(message[0], str):
        message = {"role": message[0], "content": message[1]}
    found = bare_message(message)
    role = role_of(found)
    if role is None:
        return [_unknown(message, found)]
    if _is_own_part(found):
        draft = Draft(role)
        draft.add(found)
        return [read for read in draft.messages() if read.role != "system" or not read.is_empty]
    if isinstance(found.get("value"), str) and (tagged := _tagged(role, found)):
        return tagged
    parts = _parts(found)
    if role == "tool" and not any(is_result(fields(part)) for part in parts):
        return [read_result(found)]
    draft = Draft("user" if role == "tool" else role, word(found.get("name")) or "")
    for part in parts:
        draft.add(part)
    if role == "assistant":
        if not _ASSISTANT_KEYS.isdisjoint(found):
            _add_assistant_fields(draft, found)
        draft.said.split_thinking()
    for key in ("images", "experimental_attachments"):
        if key in found:
            draft.said.attachments += listing(found[key])
    return draft.messages()


def _plain_text(message: dict[str, Any]) -> Message | None:
    """A short cut for most messages of most histories."""
    role, text = message.get("role"), message.get("content")
    if type(text) is not str or not text or type(role) is not str or not _PLAIN_KEYS.issuperset(message):
        return None
    name = word(message.get("name"))
    if role == "tool":
        return tool_result(text, name, word(message.get("tool_call_id")))
    if role not in ("user", "assistant", "system"):
        return None
    said = Message(_ROLES[role], text, name or "")
    if role == "assistant":
        said.split_thinking()
    return said


def _role_of_type(message: dict[str, Any]) -> Role | None:
    if not (kind := word(message.get("type"))):
        return None
    if _is_own_part(message):
        return item_role(kind)
    return _ROLES.get(keyword(kind).removesuffix("chunk").removesuffix("message"))


def _is_own_part(message: dict[str, Any]) -> bool:
    kind = message.get("type")
    if type(kind) is not str or kind == "message":
        return False
    if kind == "function":  # LangChain's old result, or an entry of `tool_calls`
        return "function" in message
    return item_role(kind) is not None and (message.get("role") is None or not message.get("content"))


def _unknown(message: Any, found: dict[str, Any]) -> Message:
    speaker = speaker_of(found)
    kind = f"role {speaker}" if speaker else word(found.get("type")) or "message"
    return Message("unknown", text_of(found), speaker or "", unread=[Unread(kind, message)])


def _parts(message: dict[str, Any]) -> list[Any]:
    for key in _CONTENT_KEYS:
        if key in message and (content := message[key]) not in (None, "", []):
            break
    else:
        return []
    if type(content) is str:
        return [content]
    if isinstance(content, list | tuple):
        return list(content)
    inner = fields(content)
    if not reader_of(inner) and isinstance(parts := first(inner, "parts", "content"), list):
        return parts
    is_data = inner and "type" not in inner and not (len(inner) == 1 and reader_of(inner))
    return [spelled(content) if is_data else content]


def _add_assistant_fields(draft: Draft, message: dict[str, Any]) -> None:
    """What chat APIs put beside the content. LangChain may repeat a call there, with better arguments."""
    said, extra = draft.said, fields(message.get("additional_kwargs"))
    if extra:
        message = extra | {key: value for key, value in message.items() if value}
    said.thinking = said.thinking or text_of(first(message, *_THINKING_KEYS))
    asked = [entry for key in _CALL_KEYS if (given := message.get(key)) for entry in _entries(given)]
    if not asked and message.get("function_call"):
        asked = [parsed(message["function_call"])]
    if asked:
        _add_calls(draft, asked)
    if "toolInvocations" in message and not message.get("parts"):  # which would repeat them
        for invocation in listing(message["toolInvocations"]):
            draft.add({"type": "tool-invocation", "toolInvocation": invocation})
    if "refusal" in message and (refusal := text_of(message["refusal"])):
        said.text, said.refusal = said.text or refusal, True
    if "audio" in message:
        said.text = said.text or text_of(fields(message["audio"]).get("transcript"))


def _add_calls(draft: Draft, asked: list[Any]) -> None:
    said, calls = draft.said, []
    for given in asked:
        if not (entry := fields(given)):
            said.unread.append(Unread("tool_calls", given))
            continue
        calls.append(call := read_call(entry))
        if first(entry, "result", "output", "error") is not None:  # applications keep a result with its call
            draft.answer(read_result(entry | {"call_id": call.id, "name": call.name}))
    if said.calls:
        ids, names = {call.id for call in calls}, {call.name for call in calls}
        said.calls = [c for c in said.calls if not (c.id in ids if c.id else c.name in names)]
    said.calls += calls


def _entries(calls: Any) -> list[Any]:
    """Tables and data sets keep the calls, or each call, as JSON text."""
    calls = parsed(calls)
    return list(map(parsed, calls)) if isinstance(calls, list | tuple) else [calls]


def _tagged(role: Role, message: dict[str, Any]) -> list[Message]:
    """ShareGPT has only text, so calls and results are JSON: under a role of their own, or between tags."""
    text = message["value"]
    if keyword(speaker_of(message)).endswith("call"):
        return [Message("assistant", calls=calls)] if (calls := _calls_in(_entries(text))) else []
    bodies = [parsed(body.strip()) for _, body in _TAGGED.findall(text)]
    if role == "tool":
        return [read_result(body if "content" in fields(body) else {"content": body}) for body in bodies]
    if role == "assistant" and (calls := _calls_in(bodies)):
        said = Message("assistant", _TAGGED.sub("", text).strip(), calls=calls)
        said.split_thinking()
        return [said]
    return []


def _calls_in(entries: list[Any]) -> list[ToolRequest]:
    calls = list(map(read_call, entries))
    return calls if all(call.name for call in calls) else []

"""The parts of a message's content. Each kind has one reader, and a kind without one is unread."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from agent_forensics.messages.message import Approval, Message, Role, ToolRequest, Unread
from agent_forensics.messages.tools import own_result, read_call, read_result, tool_result
from agent_forensics.messages.values import fields, first, joined, keyword, spelled, text_of, word

_Part = dict[str, Any]


class Draft:
    """The messages that one message's parts make: the speaker's, and one for each result."""

    def __init__(self, role: Role, name: str = "") -> None:
        self.said = Message(role, name=name)
        self._results: list[Message] = []
        self._earlier: list[Message] = []

    def add(self, content: Any) -> None:
        """Reads one part."""
        if type(content) is str:
            self.said.text = joined(self.said.text, content)
        elif not (part := fields(content)):
            if content is not None and not isinstance(content, dict):
                self.said.text = joined(self.said.text, spelled(content))
        elif reader := reader_of(part):
            reader(self, part)
        elif held := {key: value for key, value in part.items() if value is not None}:
            self.said.unread.append(Unread(word(part.get("type")) or str(min(held, key=str)), held))

    def answer(self, message: Message | None) -> None:
        """Takes a tool's result."""
        if message:
            self._results.append(message)

    def next_step(self) -> None:
        """What follows came from a further model call."""
        if not self.said.is_empty:
            self._earlier, self._results = self.messages(), []
            self.said = Message(self.said.role, name=self.said.name)

    def messages(self) -> list[Message]:
        """Results come before the user's words, and after the assistant's own calls or a bare approval."""
        said, results = self.said, self._results
        if (results or self._earlier) and said.is_empty and not (said.unread or said.approvals):
            self._earlier += results
        else:
            self._earlier += (
                [said, *results] if said.role == "assistant" or said.is_empty else [*results, said]
            )
        return self._earlier


Reader = Callable[[Draft, _Part], None]


def reader_of(part: _Part) -> Reader | None:
    """How to read a part. Gemini's and Bedrock's have no type, and are told by the key that they fill."""
    if kind := word(part.get("type")):
        return _invocation if "state" in part and "toolCallId" in part else _typed(kind[:100])
    if len(part) == 1 and isinstance(part.get("content"), str):
        return _text
    found = [_KEYED.get(keyword(key)) for key, value in part.items() if value is not None]
    readers = [reader for reader in found if reader and reader is not _nothing]
    if len(readers) > 1:
        return partial(_each, readers)
    return readers[0] if readers else _nothing if found and all(found) else None


def is_result(part: _Part) -> bool:
    """Whether a part is a tool's result, or the answer to a request for approval."""
    return reader_of(part) in _FROM_TOOLS


def item_role(kind: str) -> Role | None:
    """Whose a Responses item is, which has a type and no role."""
    reader = _typed(kind[:100])
    if reader in (_call, _thought, _asks_approval):
        return "assistant"
    if reader in (_answers_approval, _nothing, _tool_listing) or kind == "compaction":
        return "user" if reader is _answers_approval else "system"
    return "tool" if reader is _result else None


@lru_cache(maxsize=256)
def _typed(kind: str) -> Reader | None:
    name = keyword(kind)
    if reader := _TYPED.get(name):
        return reader
    if name.endswith(("calloutput", "toolresult", "toolcallresponse")):
        return _result
    if kind.endswith("_call") or name.endswith(("toolcall", "tooluse", "toolcallchunk")):
        return _call
    return _attachment if kind.startswith("data-") else None


def _text(draft: Draft, part: _Part) -> None:
    value = first(part, "text", "content", "value")
    text = value if isinstance(value, str) else text_of(fields(value).get("value") or value)
    if part.get("thought") is True:
        draft.said.thinking = joined(draft.said.thinking, text)
    else:
        draft.said.text = joined(draft.said.text, text)


def _thought(draft: Draft, part: _Part) -> None:
    for key in ("thinking", "reasoning", "reasoningText", "reasoning_content", "summary", "text", "content"):
        draft.said.thinking = joined(draft.said.thinking, text_of(part.get(key)))


def _refusal(draft: Draft, part: _Part) -> None:
    draft.said.text = joined(draft.said.text, text_of(part.get("refusal")) or text_of(part))
    draft.said.refusal = True


def _attachment(draft: Draft, part: _Part) -> None:
    draft.said.attachments.append({key: value for key, value in part.items() if value is not None})


def _nothing(draft: Draft, part: _Part) -> None:
    """Cache marks, signatures and the like say nothing."""


def _tool_listing(draft: Draft, part: _Part) -> None:
    if error := part.get("error"):
        draft.answer(tool_result(error, "mcp_list_tools", word(part.get("id")), "error"))


def _call(draft: Draft, part: _Part) -> None:
    call = read_call(part)
    if call.id is None and f"{call.name}_call" == part.get("type") and not call.arguments:
        draft.said.unread.append(Unread(part["type"], part))  # only its type's ending suggests a call
        return
    draft.said.calls.append(call)
    draft.answer(own_result(part, call))


def _hosted_call(draft: Draft, part: _Part) -> None:
    call = read_call(part)
    draft.said.calls.append(ToolRequest(call.id, call.name or "code_execution", call.arguments, hosted=True))


def _result(draft: Draft, part: _Part) -> None:
    draft.answer(read_result(part))


def _failure(draft: Draft, part: _Part) -> None:
    draft.answer(read_result(part | {"status": "error"}))


def _asks_approval(draft: Draft, part: _Part) -> None:
    call = read_call(part | {"type": None})
    draft.said.approvals.append(Approval(word(first(part, "approvalId", "id")), call))


def _answers_approval(draft: Draft, part: _Part) -> None:
    question, allowed = (
        word(first(part, "approvalId", "approval_request_id")),
        first(part, "approved", "approve"),
    )
    draft.said.approvals.append(Approval(question, None, allowed is True, text_of(part.get("reason"))))


def _invocation(draft: Draft, part: _Part) -> None:
    """A Vercel UI part holds a call, any approval of it and its result."""
    name = word(part.get("toolName")) or str(part.get("type")).removeprefix("tool-")
    call = read_call(part | {"name": name, "input": first(part, "input", "rawInput")})
    draft.said.calls.append(call)
    if asked := fields(part.get("approval")):
        allowed = asked["approved"] if isinstance(asked.get("approved"), bool) else None
        draft.said.approvals.append(
            Approval(word(asked.get("id")), call, allowed, text_of(asked.get("reason")))
        )
    state = part.get("state")
    if state in ("output-available", "result"):
        draft.answer(tool_result(part.get("output", part.get("result")), name, call.id, None))
    elif state == "output-error":
        draft.answer(tool_result(part.get("errorText"), name, call.id, "error"))
    elif state == "output-denied":
        draft.answer(tool_result(asked.get("reason"), name, call.id, "blocked"))


def _each(readers: list[Reader], draft: Draft, part: _Part) -> None:
    for reader in readers:
        reader(draft, part)


def _inside(reader: Reader, *keys: str) -> Reader:
    return lambda draft, part: reader(draft, fields(first(part, *keys)) or part)


def _named(readers: dict[Reader, str]) -> dict[str, Reader]:
    return {keyword(name): reader for reader, names in readers.items() for name in names.split()}


_wrapped_result = _inside(_result, "functionResponse", "function_response", "toolResult")
_FROM_TOOLS = (_result, _wrapped_result, _failure, _answers_approval)
_TYPED = _named(
    {
        _text: "text input_text output_text",
        _thought: "thinking reasoning redacted_thinking redacted_reasoning reasoning_text reasoning_content"
        " summary_text",
        _refusal: "refusal",
        _call: "function function_call program",
        _result: "tool_search_output program_output function_result function_response",
        _failure: "tool_error",
        _asks_approval: "mcp_approval_request tool_approval_request",
        _answers_approval: "mcp_approval_response tool_approval_response",
        _inside(_invocation, "toolInvocation"): "tool_invocation",
        (lambda draft, part: draft.next_step()): "step_start",
        _tool_listing: "mcp_list_tools",
        _attachment: "image image_url image_file input_image input_file input_audio input_video output_audio"
        " audio audio_url video video_url file document document_url media blob uri text_plain source"
        " source_url source_document search_result container_upload computer_screenshot compaction fallback"
        " other_choice",
        _nothing: "item_reference mcp_tool_listing additional_tools configuration_update reasoning_deadline"
        " current_time_reminder tool_addition tool_removal compaction_trigger",
    }
)
_KEYED = _named(
    {
        _text: "text",
        _inside(_text, "citationsContent", "guardContent"): "citationsContent guardContent",
        _inside(_thought, "reasoningContent"): "reasoningContent",
        _inside(_call, "functionCall", "function_call", "toolUse"): "functionCall toolUse",
        _call: "function",
        _wrapped_result: "functionResponse toolResult",
        _inside(_hosted_call, "executableCode", "executable_code", "toolCall", "tool_call"): "executableCode"
        " toolCall",
        _inside(_result, "codeExecutionResult", "code_execution_result", "toolResponse", "tool_response"): (
            "codeExecutionResult toolResponse"
        ),
        _attachment: "inlineData fileData image image_url document video audio searchResult"
        " audioTranscription",
        _nothing: "cachePoint thought thoughtSignature partMetadata toolAddition toolRemoval",
    }
)

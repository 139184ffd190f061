"""A recorded reply as each API sends it: a whole body, or the events of a stream."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agent_forensics.messages import Message, ToolRequest, stored_reply
from agent_forensics.model.operations import Operation

Json = dict[str, Any]
_EMPTY_ITEMS: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
_CUT_SHORT = ("length", "max_tokens", "max_output_tokens")
_STOP_REASONS = ("stop_sequence", "pause_turn", "refusal", "model_context_window_exceeded")


class Api(NamedTuple):
    """How one API spells a reply. A stream that broke off never sent the events that are `closing`."""

    is_body: Callable[[Json], bool]
    body: Callable[[Operation, Message], Json]
    events: Callable[[Json, Json], Iterator[Json]]  # takes the body and the request
    is_closing: Callable[[Json], bool]

    def whole(self, call: Operation) -> Json:
        """The body that was recorded, or else one that says the same: a stream's is not kept."""
        recorded = call.output.get("response")
        if isinstance(recorded, dict) and self.is_body(recorded):
            return recorded
        assert call.end
        said = stored_reply(call.end).message
        said.calls = [
            ToolRequest(asked.id or f"call_{call.step}_{number}", asked.name, asked.arguments)
            for number, asked in enumerate(said.calls)
            if not asked.hosted
        ]
        said.refusal = call.detail("finish_reason") == "refusal"
        return {"id": f"replayed_{call.step}", "model": call.name} | self.body(call, said)


def _arguments(asked: ToolRequest) -> str:
    given = asked.arguments
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def _tokens(call: Operation) -> list[int]:
    names = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
    return [call.detail(name) or 0 for name in names]


def _chat(call: Operation, said: Message) -> Json:
    message: Json = {
        "role": "assistant",
        "content": None,
        "refusal" if said.refusal else "content": said.text,
    }
    if said.calls:
        message["content"] = said.text or None
        message["tool_calls"] = [
            {"id": it.id, "type": "function", "function": {"name": it.name, "arguments": _arguments(it)}}
            for it in said.calls
        ]
    reason = call.detail("finish_reason")
    if reason != "content_filter":
        reason = "length" if reason in _CUT_SHORT else "tool_calls" if said.calls else "stop"
    sent, got, cached, _ = _tokens(call)
    usage: Json = {"prompt_tokens": sent, "completion_tokens": got, "total_tokens": sent + got}
    return {
        "object": "chat.completion", "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}},
    }  # fmt: skip


def _chat_events(body: Json, request: Json) -> Iterator[Json]:
    head = body | {"object": "chat.completion.chunk", "usage": None}
    for choice in body["choices"]:
        message, at = dict(choice["message"]), {"index": choice.get("index", 0), "finish_reason": None}
        deltas = [
            {"tool_calls": [it | {"index": n}]} for n, it in enumerate(message.pop("tool_calls", 0) or ())
        ]
        for delta in (message, *deltas):
            yield head | {"choices": [at | {"delta": delta}]}
        yield head | {"choices": [at | {"delta": {}, "finish_reason": choice.get("finish_reason")}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": body.get("usage")}


def _ends_chat(chunk: Json) -> bool:
    return not chunk["choices"] or bool(chunk["choices"][0]["finish_reason"])


def _completion(call: Operation, said: Message) -> Json:
    body: Json = _chat(call, said) | {"object": "text_completion"}
    body["choices"][0]["text"] = body["choices"][0].pop("message")["content"]
    return body


def _completion_events(body: Json, _: Json) -> Iterator[Json]:
    yield body | {"choices": [choice | {"finish_reason": None} for choice in body["choices"]]}
    yield body | {"choices": [choice | {"text": ""} for choice in body["choices"]]}


def _response(call: Operation, said: Message) -> Json:
    part = {"type": "output_text", "text": said.text, "annotations": []}
    content = [{"type": "refusal", "refusal": said.text} if said.refusal else part]
    output: list[Json] = [{"type": "message", "role": "assistant", "content": content}] * bool(said.text)
    output += [
        {"type": "function_call", "call_id": it.id, "name": it.name, "arguments": _arguments(it)}
        for it in said.calls
    ]
    output = [it | {"id": f"item_{call.step}_{n}", "status": "completed"} for n, it in enumerate(output)]
    sent, got, cached, written = _tokens(call)
    is_cut = call.detail("finish_reason") in _CUT_SHORT
    return {
        "object": "response", "created_at": 0, "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": output,
        "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
        "usage": {
            "input_tokens": sent, "output_tokens": got, "total_tokens": sent + got,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }  # fmt: skip


def _response_events(body: Json, _: Json) -> Iterator[Json]:
    opening: Json = body | {"status": "in_progress", "output": [], "usage": None}
    events: list[tuple[str, Json]] = [
        ("created", {"response": opening}),
        ("in_progress", {"response": opening}),
    ]
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item.get("id")}
        empty = _EMPTY_ITEMS.get(item["type"], {})
        events.append(("output_item.added", at | {"item": item | empty}))
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            key, here = "text" if "text" in part else "refusal", at | {"content_index": number}
            events += [
                ("content_part.added", here | {"part": part | {key: ""}}),
                (f"{part['type']}.delta", here | {"delta": part[key], "logprobs": []}),
                (f"{part['type']}.done", here | {key: part[key], "logprobs": []}),
                ("content_part.done", here | {"part": part}),
            ]
        if item["type"] == "function_call":
            events += [
                ("function_call_arguments.delta", at | {"delta": item["arguments"]}),
                ("function_call_arguments.done", at | {"arguments": item["arguments"], "name": item["name"]}),
            ]
        events.append(("output_item.done", at | {"item": item}))
    events.append((body.get("status") or "completed", {"response": body}))
    return ({"type": f"response.{kind}", "sequence_number": n} | it for n, (kind, it) in enumerate(events))


def _ends_response(event: Json) -> bool:
    return event["type"].endswith(".done") or event.get("response", {}).get("usage") is not None


def _message(call: Operation, said: Message) -> Json:
    content: list[Json] = [{"type": "text", "text": said.text}] * bool(said.text)
    content += [
        {"type": "tool_use", "id": it.id, "name": it.name, "input": it.arguments} for it in said.calls
    ]
    reason = call.detail("finish_reason")
    if reason not in _STOP_REASONS:
        reason = "max_tokens" if reason in _CUT_SHORT else "tool_use" if said.calls else "end_turn"
    sent, got, cached, written = _tokens(call)
    return {
        "type": "message", "role": "assistant", "content": content, "stop_reason": reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": max(0, sent - cached - written), "output_tokens": got,
            "cache_read_input_tokens": cached, "cache_creation_input_tokens": written,
        },
    }  # fmt: skip


def _message_events(body: Json, _: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        delta = None
        if (kind := block["type"]) in ("text", "thinking"):
            block, delta = block | {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        elif kind == "tool_use":
            spelled = _arguments(ToolRequest(None, "", block["input"]))
            block, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": spelled}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        if delta:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": delta, "usage": body.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}


def _has_choices(key: str) -> Callable[[Json], bool]:
    return lambda body: isinstance(it := body.get("choices"), list) and bool(it) and key in it[0]


# By the path that each is sent to.
APIS = {
    "/chat/completions": Api(_has_choices("message"), _chat, _chat_events, _ends_chat),
    "/completions": Api(_has_choices("text"), _completion, _completion_events, _ends_chat),
    "/responses": Api(lambda it: it.get("object") == "response", _response, _response_events, _ends_response),
    "/v1/messages": Api(
        lambda it: it.get("type") == "message" and "stop_reason" in it,
        _message,
        _message_events,
        lambda event: event["type"] in ("content_block_stop", "message_delta", "message_stop"),
    ),
}

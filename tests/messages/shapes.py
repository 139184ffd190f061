"""One reply in each provider's shape, whole and streamed. tests/frameworks checks these against the SDKs."""

TEXT, THOUGHT, ARGUMENTS = "I will refund it.", "It is late.", {"order": "A1"}
PIECES, ARGUMENT_PIECES = ["I will", " refund it."], ['{"order"', ': "A1"}']

_CHAT = {"id": "r", "created": 1, "model": "m"}
_CHAT_USAGE = {
    "prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens_details": {"reasoning_tokens": 5},
}  # fmt: skip
_FUNCTION = {"name": "refund", "arguments": "".join(ARGUMENT_PIECES)}


def completion(message, reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    return {**_CHAT, "object": "chat.completion", "choices": [choice], "usage": _CHAT_USAGE}


def chat_chunk(delta, reason=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": reason}
    return {**_CHAT, "object": "chat.completion.chunk", "choices": [choice]}


CHAT = completion(
    {
        "content": TEXT,
        "reasoning_content": THOUGHT,
        "tool_calls": [{"id": "c", "type": "function", "function": _FUNCTION}],
    },
    "tool_calls",
)
CHAT_STREAM = [
    chat_chunk({"role": "assistant", "content": "", "reasoning_content": THOUGHT}),
    *(chat_chunk({"content": piece}) for piece in PIECES),
    chat_chunk({"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": {"name": "refund"}}]}),
    *(chat_chunk({"tool_calls": [{"index": 0, "function": {"arguments": it}}]}) for it in ARGUMENT_PIECES),
    chat_chunk({}, "tool_calls"),
    {**_CHAT, "object": "chat.completion.chunk", "choices": [], "usage": _CHAT_USAGE},
]


def response(*output, status="completed", **more):
    usage = {
        "input_tokens": 100, "output_tokens": 20, "total_tokens": 120,
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 5},
    }  # fmt: skip
    return {
        "id": "r", "object": "response", "created_at": 1, "model": "m", "status": status, "usage": usage,
        "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": list(output), **more,
    }  # fmt: skip


def said(*content):
    return {
        "type": "message",
        "id": "m1",
        "role": "assistant",
        "status": "completed",
        "content": list(content),
    }


def event(kind, **fields):
    return {"type": f"response.{kind}", "sequence_number": 0, **fields}


_REASONING = {"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": THOUGHT}]}
SAID = said({"type": "output_text", "text": TEXT, "annotations": []})
_CALLED = {"type": "function_call", "id": "f", "call_id": "c", **_FUNCTION}
RESPONSE = response(_REASONING, SAID, _CALLED)
RESPONSE_STREAM = [
    event("created", response=response(status="in_progress", usage=None)),
    event("output_item.added", output_index=0, item=_REASONING | {"summary": []}),
    event("reasoning_summary_text.delta", output_index=0, item_id="t", summary_index=0, delta=THOUGHT),
    event("output_item.done", output_index=0, item=_REASONING),
    event("output_item.added", output_index=1, item=said()),
    *(
        event("output_text.delta", output_index=1, item_id="m1", content_index=0, logprobs=[], delta=it)
        for it in PIECES
    ),
    event("output_item.done", output_index=1, item=SAID),
    event("output_item.added", output_index=2, item=_CALLED | {"arguments": ""}),
    *(
        event("function_call_arguments.delta", output_index=2, item_id="f", delta=it)
        for it in ARGUMENT_PIECES
    ),
    event("completed", response=RESPONSE),
]


def anthropic(*content, reason="tool_use", **usage):
    return {
        "id": "r", "type": "message", "role": "assistant", "model": "m", "content": list(content),
        "stop_reason": reason,
        "usage": {"input_tokens": 40, "output_tokens": 20, "cache_read_input_tokens": 60} | usage,
    }  # fmt: skip


def _block(index, opening, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": opening}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


_THINKS = {"type": "thinking", "thinking": THOUGHT, "signature": "s"}
_USES = {"type": "tool_use", "id": "c", "name": "refund", "input": ARGUMENTS}
ANTHROPIC = anthropic(_THINKS, {"type": "text", "text": TEXT}, _USES)
ANTHROPIC_STREAM = [
    {"type": "message_start", "message": anthropic(reason=None, output_tokens=1)},
    *_block(0, _THINKS | {"thinking": ""}, {"type": "thinking_delta", "thinking": THOUGHT}),
    *_block(1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": it} for it in PIECES)),
    *_block(
        2,
        _USES | {"input": {}},
        *({"type": "input_json_delta", "partial_json": it} for it in ARGUMENT_PIECES),
    ),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}},
    {"type": "message_stop"},
]


def _gemini(*parts, last=True):
    usage = {
        "promptTokenCount": 100, "candidatesTokenCount": 15, "thoughtsTokenCount": 5,
        "cachedContentTokenCount": 60, "totalTokenCount": 120,
    }  # fmt: skip
    candidate = {"content": {"role": "model", "parts": list(parts)}} | (
        {"finishReason": "STOP"} if last else {}
    )
    return {
        "candidates": [candidate],
        "modelVersion": "m",
        "usageMetadata": usage if last else {"promptTokenCount": 100},
    }


_MUSES, _ASKS = {"text": THOUGHT, "thought": True}, {"functionCall": {"name": "refund", "args": ARGUMENTS}}
GEMINI = _gemini(_MUSES, {"text": TEXT}, _ASKS)
GEMINI_STREAM = [
    _gemini(_MUSES, last=False),
    *(_gemini({"text": it}, last=False) for it in PIECES),
    _gemini(_ASKS),
]

_BEDROCK_FIGURES = {
    "usage": {"inputTokens": 40, "outputTokens": 20, "totalTokens": 120, "cacheReadInputTokens": 60},
    "metrics": {"latencyMs": 5},
}
_BEDROCK_CONTENT = [
    {"reasoningContent": {"reasoningText": {"text": THOUGHT}}},
    {"text": TEXT},
    {"toolUse": {"toolUseId": "c", "name": "refund", "input": ARGUMENTS}},
]
BEDROCK = {
    "output": {"message": {"role": "assistant", "content": _BEDROCK_CONTENT}},
    "stopReason": "tool_use",
    **_BEDROCK_FIGURES,
}


def _delta(index, delta):
    return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}


BEDROCK_STREAM = [
    {"messageStart": {"role": "assistant"}},
    _delta(0, {"reasoningContent": {"text": THOUGHT}}),
    *(_delta(1, {"text": piece}) for piece in PIECES),
    {
        "contentBlockStart": {
            "contentBlockIndex": 2,
            "start": {"toolUse": {"toolUseId": "c", "name": "refund"}},
        }
    },
    *(_delta(2, {"toolUse": {"input": piece}}) for piece in ARGUMENT_PIECES),
    {"contentBlockStop": {"contentBlockIndex": 2}},
    {"messageStop": {"stopReason": "tool_use"}},
    {"metadata": _BEDROCK_FIGURES},
]


def _ollama(done=False, **message):
    figures = {"done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20} if done else {}
    return {"model": "m", "message": {"role": "assistant", "content": "", **message}, "done": done, **figures}


_OLLAMA_CALLS = [{"function": {"name": "refund", "arguments": ARGUMENTS}}]
OLLAMA = _ollama(True, content=TEXT, thinking=THOUGHT, tool_calls=_OLLAMA_CALLS)
OLLAMA_STREAM = [
    _ollama(thinking=THOUGHT),
    *(_ollama(content=piece) for piece in PIECES),
    _ollama(tool_calls=_OLLAMA_CALLS),
    _ollama(True),
]

WHOLE = {
    "chat": CHAT,
    "responses": RESPONSE,
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
    "bedrock": BEDROCK,
    "ollama": OLLAMA,
}
STREAMED = {
    "chat": CHAT_STREAM, "responses": RESPONSE_STREAM, "anthropic": ANTHROPIC_STREAM, "gemini": GEMINI_STREAM,
    "bedrock": BEDROCK_STREAM, "ollama": OLLAMA_STREAM,
}  # fmt: skip

SEARCHED = {
    "type": "web_search_call", "id": "w", "status": "failed", "action": {"type": "search", "query": "A1"},
}  # fmt: skip
ODD_RESPONSES = {
    "refusal": response(said({"type": "refusal", "refusal": "I cannot help."})),
    "filter": response(status="incomplete", incomplete_details={"reason": "content_filter"}),
    "failed": response(status="failed", error={"code": "server_error", "message": "It broke."}),
    "custom": response({"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"}),
    "hosted": response(SEARCHED, SAID),
}
_RAN = {"content": [], "return_code": 2, "stderr": "no", "stdout": "", "type": "bash_code_execution_result"}
SERVER_TOOL = anthropic(
    {"type": "server_tool_use", "id": "s", "name": "bash_code_execution", "input": {"command": "make"}},
    {"type": "bash_code_execution_tool_result", "tool_use_id": "s", "content": _RAN},
    {"type": "text", "text": TEXT},
    reason="end_turn",
)


def assert_is_the_reply(reply):
    message = reply.message
    assert (message.text, message.thinking, message.unread) == (TEXT, THOUGHT, [])
    assert [(call.name, call.arguments) for call in message.calls] == [("refund", ARGUMENTS)]
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.status) == (100, 20, None)
    assert reply.usage.cached_tokens in (60, None)
    assert reply.model in ("m", None)

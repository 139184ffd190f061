"""A scripted model for coding agents, which stream, and which ask for titles and summaries on the side."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Of every reply. The input includes what was read from the cache, and the output includes the reasoning.
SENT, CACHED, WRITTEN, RECEIVED, REASONED = 1000, 600, 100, 50, 10
SUMMARY = "So far: calc.py was looked at."
_ids = itertools.count(1)


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments); text for arguments makes a custom call
    status: int = 200
    id: str = field(default_factory=lambda: f"{next(_ids):04}")

    def numbered(self):
        return [(f"call_{self.id}_{number}", *call) for number, call in enumerate(self.calls)]


def says(text):
    return Reply(text)


def calls(name, arguments, text=""):
    return Reply(text, [(name, arguments)])


def fails(status, text="the model is unwell"):
    return Reply(text, status=status)


class Model(ThreadingHTTPServer):
    """Answers from the first script whose cue is in the request. Side requests get a summary."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = {}
        self.overloaded = None  # the name of a model that is never available
        self.answered = 0  # how many scripted replies were given

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, cue, *replies):
        self.scripts.setdefault(cue, []).extend(replies)

    def reply_to(self, request):
        if request["model"] == self.overloaded:
            return fails(529, "Overloaded")
        spelled = json.dumps(request)
        script = next((replies for cue, replies in self.scripts.items() if cue in spelled and replies), None)
        has_tools = request.get("tools") or '"additional_tools"' in spelled
        if not script or not has_tools or "format" in request.get("text", {}):
            return says(SUMMARY)
        self.answered += 1
        return script.pop(0)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), self.path.partition("?")[0]
        api = path.replace(":", "/").rpartition("/")[2]
        if api not in _STREAMS:
            return self.send_error(404)
        request = {"model": path.rpartition("/")[2].partition(":")[0]} | json.loads(body)
        reply = self.server.reply_to(request)
        if reply.status != 200:
            kind = "overloaded_error" if reply.status == 529 else "invalid_request_error"
            error = {"type": kind, "code": reply.status, "message": reply.text}
            return self._send(reply.status, "application/json", json.dumps({"type": "error", "error": error}))
        events = list(_STREAMS[api](reply, request["model"]))
        if api == "generateContent":
            return self._send(200, "application/json", json.dumps(events[0]))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        text = "".join(
            f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)
        )
        return self._send(200, "text/event-stream", text + "data: [DONE]\n\n" * (api == "completions"))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _anthropic(reply, model):
    usage = {
        "input_tokens": SENT - CACHED - WRITTEN,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": WRITTEN,
        "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": WRITTEN},
        "output_tokens": 1,
    }
    head = {"id": f"msg_{reply.id:0>24}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": head | {"content": [], "stop_reason": None, "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})] * bool(reply.text)
    for call_id, name, arguments in reply.numbered():
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": RECEIVED}}
    yield {"type": "message_stop"}


def _responses(reply, model):
    head = {"id": f"resp_{reply.id}", "model": model}
    yield {"type": "response.created", "response": head}
    content = [{"type": "output_text", "text": reply.text}]
    items = [{"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": content}]
    items *= bool(reply.text)
    for call_id, name, arguments in reply.numbered():
        namespace, _, name = name.rpartition(".")
        item = {"call_id": call_id, "name": name} | ({"namespace": namespace} if namespace else {})
        if isinstance(arguments, str):
            items.append(item | {"type": "custom_tool_call", "input": arguments})
        else:
            items.append(item | {"type": "function_call", "arguments": json.dumps(arguments)})
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {
        "input_tokens": SENT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": RECEIVED,
        "output_tokens_details": {"reasoning_tokens": REASONED},
        "total_tokens": SENT + RECEIVED,
    }
    yield {"type": "response.completed", "response": head | {"usage": usage}}


def _chat(reply, model):
    head = {"id": f"chatcmpl-{reply.id}", "object": "chat.completion.chunk", "created": 1, "model": model}
    delta = {"role": "assistant", "content": reply.text}
    for index, (call_id, name, arguments) in enumerate(reply.numbered()):
        function = {"name": name, "arguments": json.dumps(arguments)}
        delta.setdefault("tool_calls", []).append(
            {"index": index, "id": call_id, "type": "function", "function": function}
        )
    yield head | {"choices": [{"index": 0, "delta": delta}]}
    usage = {
        "prompt_tokens": SENT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": RECEIVED,
        "completion_tokens_details": {"reasoning_tokens": REASONED},
        "total_tokens": SENT + RECEIVED,
    }
    finish = "tool_calls" if reply.calls else "stop"
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}


def _gemini(reply, model):
    parts = [{"text": reply.text}] * bool(reply.text)
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]
    usage = {
        "promptTokenCount": SENT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": RECEIVED - REASONED,
        "thoughtsTokenCount": REASONED,
        "totalTokenCount": SENT + RECEIVED,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model, "responseId": reply.id}


_STREAMS = {
    "messages": _anthropic,
    "responses": _responses,
    "completions": _chat,
    "streamGenerateContent": _gemini,
    "generateContent": _gemini,
}

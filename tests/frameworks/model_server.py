"""A scripted model on loopback that speaks OpenAI's chat and Responses APIs and Anthropic's Messages API.

with ModelServer() as server:
    script = server.script(calls(("get_order", {"id": "A1"})), says("It has shipped."))
    OpenAI(base_url=script.openai_url, api_key="unused")  # or Anthropic(base_url=script.url, ...)
"""

import base64
import gzip
import itertools
import json
import struct
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS = 100, 20, 40  # of every reply; the input includes the cached
_ids = itertools.count(1)


@dataclass
class Reply:
    text: str | None = None
    calls: list = field(default_factory=list)  # (id, name, arguments)
    hosted: list = field(default_factory=list)  # items that open a Responses reply
    status: int = 200
    gate: threading.Barrier | None = None  # waited for before answering
    model: str | None = None  # if another answers than was asked for
    stop_after: str | None = None  # a stream stops after the event that holds these words, and then:
    then: "str | threading.Event" = "drop"  # "drop" the connection, "end", send an "error", or wait and go on
    gzip: bool = False


def says(text, gate=None, **manner):
    return Reply(text, gate=gate, **manner)


def calls(*asked, gate=None):
    """Asks for each (name, arguments) in one turn."""
    return Reply(calls=[(f"call_{next(_ids)}", *call) for call in asked], gate=gate)


def fails(status=400, message="the model is unwell"):
    return Reply(message, status=status)


@dataclass
class Script:
    """Replies for one base URL, given in order. `requests` has the bodies that were sent."""

    url: str
    replies: list
    requests: list = field(default_factory=list)

    @property
    def openai_url(self):
        return f"{self.url}/v1"


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        name = str(next(_ids))
        self.scripts[name] = Script(f"http://127.0.0.1:{self.server_port}/{name}", list(replies))
        return self.scripts[name]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # the client may have given up
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        _, name, *_, api = self.path.partition("?")[0].split("/")
        script = self.server.scripts[name]
        script.requests.append(request)
        reply = script.replies.pop(0) if script.replies else fails(400, "the script has no more replies")
        if reply.gate:
            reply.gate.wait(20)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "api_error", "message": reply.text}}
            return self._send(reply.status, "application/json", json.dumps(error))
        # Bedrock and Vertex name the model in the address.
        request = request | {"model": reply.model or request.get("model", "a-cloud-model")}
        whole, events = {"completions": _chat, "responses": _responses}.get(api, _messages)(reply, request)
        if api == "invoke-with-response-stream":
            return self._stream(reply, "application/vnd.amazon.eventstream", list(map(_aws_frame, events)))
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(whole), reply.gzip)
        if api == "completions":
            frames = [f"data: {json.dumps(event)}\n\n" for event in events] + ["data: [DONE]\n\n"]
        else:
            frames = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
        return self._stream(reply, "text/event-stream", [frame.encode() for frame in frames])

    def _stream(self, reply, content_type, frames):
        stops = (at + 1 for at, frame in enumerate(frames) if reply.stop_after.encode() in frame)
        stop = next(stops) if reply.stop_after else len(frames)
        first, rest = b"".join(frames[:stop]), b"".join(frames[stop:])
        if rest and reply.then in ("end", "error"):
            error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
            rest = f"event: error\ndata: {json.dumps(error)}\n\n".encode() if reply.then == "error" else b""
        self._head(200, content_type, len(first + rest))
        self.wfile.write(first)
        if reply.then != "drop":
            if isinstance(reply.then, threading.Event):
                reply.then.wait(60)
            self.wfile.write(rest)

    def _send(self, status, content_type, body, compress=False):
        data = gzip.compress(body.encode()) if compress else body.encode()
        self._head(status, content_type, len(data), compress)
        self.wfile.write(data)

    def _head(self, status, content_type, length, compressed=False):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(length))
        self.send_header("Retry-After-Ms", "1")
        if compressed:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()


def _aws_frame(event):
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    named = {b":event-type": b"chunk", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in named.items())
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _pieces(text):
    return [text[start : start + 8] for start in range(0, len(text or ""), 8)]


def _chat(reply, request):
    asked = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id, name, arguments in reply.calls
    ]
    finish = "tool_calls" if asked else "stop"
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 1, "model": request["model"]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }
    message = {"role": "assistant", "content": reply.text, **({"tool_calls": asked} if asked else {})}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(reply.text))]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(asked)]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks]


def _responses(reply, request):
    output = reply.hosted + [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        | {"arguments": json.dumps(arguments), "status": "completed"}
        for id, name, arguments in reply.calls
    ]
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "status": "completed"}
            | {"content": content}
        )
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = {
        "id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "model": request["model"],
        "status": "completed", "output": output, "usage": usage,
        "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
    }  # fmt: skip
    events = [
        {
            "type": "response.created",
            "response": whole | {"status": "in_progress", "output": [], "usage": None},
        }
    ]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append({"type": "response.output_item.added", **at, "item": item | empty})
        if item["type"] == "message":
            at["content_index"] = 0
            events.append({"type": "response.content_part.added", **at, "part": content[0] | {"text": ""}})
            events += [
                {"type": "response.output_text.delta", **at, "delta": piece, "logprobs": []}
                for piece in _pieces(reply.text)
            ]
        elif item["type"] == "function_call":
            events.append(
                {"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]}
            )
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(reply, request):
    blocks = [] if reply.text is None else [{"type": "text", "text": reply.text}]
    blocks += [
        {"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in reply.calls
    ]
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": 0,
        "output_tokens": OUTPUT_TOKENS,
    }
    head = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": request["model"]}
    opening = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = (
                {"text": ""},
                [{"type": "text_delta", "text": piece} for piece in _pieces(reply.text)],
            )
        else:
            empty, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
            )
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events

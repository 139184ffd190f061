"""A reply put together from a stream's chunks, at a cost that follows each chunk and not the text so far."""

from typing import Any

from agent_forensics.messages.bodies import describe, merged, other_choice, read_body, read_error
from agent_forensics.messages.message import Reply, Unread, Usage
from agent_forensics.messages.reading import bare_message, read_message
from agent_forensics.messages.usage import read_usage
from agent_forensics.messages.values import fields, first, listing, parsed, text_of, word

_Chunk = dict[str, Any]

_ANTHROPIC = frozenset(
    {"message_start", "message_delta", "message_stop", "content_block_start", "content_block_delta",
     "content_block_stop", "ping"}
)  # fmt: skip
_BEDROCK = frozenset(
    {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"}
)
# The SDKs' stream helpers send these beside the chunks that they repeat.
_REPEATS = (
    "text", "thinking", "input_json", "citation", "signature", "compaction", "content.", "refusal.",
    "tool_calls.", "logprobs.",
)  # fmt: skip
_RESPONSE_DELTAS = {
    "response.output_text.delta": "text", "response.audio.transcript.delta": "text",
    "response.refusal.delta": "refusal", "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
}  # fmt: skip
_RESPONSE_ARGUMENTS = ("arguments.delta", "call_input.delta", "call_code.delta")


class _Block:
    """A content part that is still growing."""

    __slots__ = ("part", "pieces")

    def __init__(self, part: _Chunk) -> None:
        self.part = part
        self.pieces: dict[str, list[str]] = {}

    def whole(self) -> _Chunk:
        grown = self.part.copy()
        for key, pieces in self.pieces.items():
            opening = grown.get(key)
            grown[key] = (opening if isinstance(opening, str) else "") + "".join(pieces)
        return grown


class Stream:
    """Takes the chunks of OpenAI, Anthropic, Gemini, Bedrock, Ollama and LangChain, or plain text."""

    def __init__(self) -> None:
        self.started = False  # some content has come, so this is the time to the first token
        self.finished = False  # the provider has said why the reply ended
        self._blocks: dict[Any, _Block] = {}
        self._about: _Chunk = {}  # the model, the reason and the error, as a body would have them
        self._usage: _Chunk = {}
        self._gained: _Chunk = {}  # LangChain's usage, which adds up over the chunks
        self._body: Any = None  # the last Responses snapshot
        self._other_choices: dict[Any, Stream] = {}
        self._unread: list[Unread] = []

    def add(self, chunk: Any) -> bool:
        """Takes the next chunk, and says whether it is of a known kind. Any other is kept as unread."""
        if type(chunk) is dict and self._add_words(chunk):
            return True
        if isinstance(chunk, str):
            self._grow("text", "text", chunk)
        elif not self._read(given := bare_message(chunk)):
            self._unread.append(Unread(word(given.get("type")) or "chunk", chunk))
            return False
        return True

    def reply(self) -> Reply:
        """The reply so far."""
        reply = read_body(self._body) if self._body else None
        if reply is None or not (self.finished and fields(self._body).get("output")):
            parts = [part for block in self._blocks.values() for part in _parts_of(block.whole())]
            reply = merged(read_message({"role": "assistant", "content": parts}))
            describe(reply, fields(self._body))
        describe(reply, self._about | {"usage": self._usage})
        if self._gained:
            reply.usage = Usage(**self._gained)
        reply.message.attachments += [other_choice(it.reply().message) for it in self._other_choices.values()]
        reply.message.unread += self._unread
        return reply

    def _add_words(self, chunk: _Chunk) -> bool:
        """A short cut for nearly every chunk of a chat stream: only more text, which changes nothing else."""
        try:
            (choice,) = chunk["choices"]
            delta, pieces = choice["delta"], self._blocks["text"].pieces["text"]
            if len(delta) != 1 or type(text := delta["content"]) is not str:
                return False
            if choice.get("index") or choice.get("finish_reason") or chunk.get("usage") or "error" in chunk:
                return False
        except (LookupError, TypeError, ValueError):
            return False
        pieces.append(text)
        return True

    def _read(self, chunk: _Chunk) -> bool:
        kind = word(chunk.get("type")) or ""
        if isinstance(choices := chunk.get("choices"), list):
            self._chat(chunk, choices)
        elif kind.startswith("response."):
            self._responses(kind, chunk)
        elif kind in _ANTHROPIC:
            self._anthropic(kind, chunk)
        elif kind == "AIMessageChunk":
            self._langchain(chunk)
        elif kind == "error" or (len(chunk) == 1 and chunk.get("error")):
            self._fail(chunk.get("error") or chunk)
        elif kind == "chunk":
            return self._read(fields(chunk.get("chunk")))
        elif kind:
            return bool(self._about or self._blocks) and kind.startswith(_REPEATS)
        elif "candidates" in chunk or "usageMetadata" in chunk or "promptFeedback" in chunk:
            self._gemini(chunk)
        elif "done" in chunk and ("message" in chunk or "response" in chunk):
            self._ollama(chunk)
        else:
            return self._bedrock(chunk)
        return True

    def _chat(self, chunk: _Chunk, choices: list[Any]) -> None:
        self._note(chunk, "id", "model", "error")
        self._count(chunk.get("usage") or fields(chunk.get("x_groq")).get("usage"))
        for choice in map(fields, choices):
            if index := word(choice.get("index") or None):
                self._other_choices.setdefault(index, Stream())._choice(choice)
            else:
                self._choice(choice)

    def _choice(self, choice: _Chunk) -> None:
        delta = fields(choice.get("delta"))
        self._content(delta.get("content") or choice.get("text"))
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._grow("thinking", "thinking", thought)
        if refusal := delta.get("refusal"):
            self._grow("refusal", "refusal", refusal)
        if audio := delta.get("audio"):
            self._grow("text", "text", fields(audio).get("transcript"))
        for call in map(fields, listing(delta.get("tool_calls"))):
            inner = fields(call.get("function") or call.get("custom"))
            self._call(
                call.get("index"), call.get("id"), inner.get("name"), first(inner, "arguments", "input")
            )
        if legacy := fields(delta.get("function_call")):
            self._call(None, None, legacy.get("name"), legacy.get("arguments"))
        self._finish(choice.get("finish_reason"))

    def _responses(self, kind: str, chunk: _Chunk) -> None:
        index = word(chunk.get("output_index"))
        if part := _RESPONSE_DELTAS.get(kind):
            place = (index, part, word(first(chunk, "content_index", "summary_index")))
            self._grow(place, part, chunk.get("delta"))
        elif kind.endswith(_RESPONSE_ARGUMENTS):
            key = "arguments" if "arguments" in kind else "input" if "input" in kind else "code"
            self._grow((index,), "function_call", chunk.get("delta"), key)
        elif item := fields(chunk.get("item")):
            if kind.endswith(".done"):  # it holds all that its deltas did
                for place in [at for at in self._blocks if type(at) is tuple and at[0] == index and at[1:]]:
                    del self._blocks[place]
            self._blocks[index,] = _Block(item.copy())
        elif response := chunk.get("response"):
            self._body = response
            self.finished = kind in ("response.completed", "response.failed", "response.incomplete")

    def _anthropic(self, kind: str, chunk: _Chunk) -> None:
        delta, index = fields(chunk.get("delta")), word(chunk.get("index"))
        if kind == "content_block_delta" and "text" in delta:
            self._grow(index, "text", delta["text"])
        elif kind == "content_block_delta":
            self._grow(index, "thinking", delta.get("thinking"))
            self._grow(index, "tool_use", delta.get("partial_json"), "input")
            self._grow(index, "compaction", delta.get("content"), "content")
        elif kind == "content_block_start":
            self._blocks[index] = _Block(fields(chunk.get("content_block")).copy())
        elif kind == "message_start":
            message = fields(chunk.get("message"))
            self._note(message, "id", "model")
            self._count(message.get("usage"))
        elif kind == "message_delta":
            self._note(delta, "stop_details")
            self._count(chunk.get("usage"))
            self._finish(delta.get("stop_reason"))

    def _gemini(self, chunk: _Chunk) -> None:
        self._note(chunk, "modelVersion", "model_version", "responseId", "response_id")
        self._count(first(chunk, "usageMetadata", "usage_metadata"))
        candidate = fields(next(iter(listing(chunk.get("candidates"))), None))
        self._content(fields(candidate.get("content")).get("parts"))
        blocked = first(
            fields(first(chunk, "promptFeedback", "prompt_feedback")), "blockReason", "block_reason"
        )
        self._finish(first(candidate, "finishReason", "finish_reason") or blocked)

    def _ollama(self, chunk: _Chunk) -> None:
        message = fields(chunk.get("message"))
        self._note(chunk, "model", "prompt_eval_count", "eval_count")
        self._grow("thinking", "thinking", message.get("thinking") or chunk.get("thinking"))
        self._content(message.get("content") or chunk.get("response"))
        self._content(message.get("tool_calls"))
        self._finish(chunk.get("done_reason"))

    def _langchain(self, chunk: _Chunk) -> None:
        about, extra = fields(chunk.get("response_metadata")), fields(chunk.get("additional_kwargs"))
        self._note(about, "model_name", "model")
        content = chunk.get("content")
        if isinstance(content, list):  # `tool_call_chunks` has the pieces of the calls
            repeated = ("tool_use", "input_json_delta", "function_call", "tool_call_chunk")
            content = [part for part in content if fields(part).get("type") not in repeated]
        self._content(content)
        self._grow("thinking", "thinking", extra.get("reasoning_content"))
        self._grow("refusal", "refusal", extra.get("refusal"))
        for call in map(fields, listing(chunk.get("tool_call_chunks"))):
            self._call(call.get("index"), call.get("id"), call.get("name"), call.get("args"))
        for name, figure in read_usage(chunk.get("usage_metadata")).stated().items():
            self._gained[name] = self._gained.get(name, 0) + figure
        self._finish(first(about, "finish_reason", "stop_reason", "stopReason", "done_reason"))

    def _bedrock(self, chunk: _Chunk) -> bool:
        if len(chunk) != 1:
            return False
        ((kind, given),) = chunk.items()
        event = fields(given)
        if kind == "chunk":  # `invoke_model` passes on the model's own chunks
            data = event.get("bytes")
            return self._read(fields(parsed(data.decode(errors="replace") if type(data) is bytes else data)))
        if str(kind).endswith("Exception"):
            self._fail(event | {"type": kind})
            return True
        if kind not in _BEDROCK:
            return False
        index, delta = word(event.get("contentBlockIndex")), fields(event.get("delta") or event.get("start"))
        self._grow(index, "text", delta.get("text"))
        self._grow(index, "thinking", fields(delta.get("reasoningContent")).get("text"))
        if call := fields(delta.get("toolUse")):
            self._call(index, call.get("toolUseId"), call.get("name"), call.get("input"))
        if result := delta.get("toolResult"):  # of a hosted tool: its id, then its content
            held = self._blocks.setdefault(index, _Block({"type": "tool_result"})).part
            held |= fields(result) | {
                "type": "tool_result",
                "content": held.get("content", []) + listing(result),
            }
        self._content([{"image": delta["image"]}] if "image" in delta else None)
        self._count(event.get("usage"))
        self._finish(event.get("stopReason"))
        return True

    def _content(self, content: Any) -> None:
        """Text, or parts of which the text and the thinking come in pieces and the rest whole."""
        if not isinstance(content, list):
            self._grow("text", "text", content)
            return
        for given in content:
            part = fields(given)
            thought = text_of(first(part, "thinking", "reasoning", "reasoning_content", "summary"))
            if thought or part.get("thought") is True:
                self._grow("thinking", "thinking", thought or part.get("text"))
            elif isinstance(text := part.get("text") if part else given, str):
                self._grow("text", "text", text)
            else:
                self._blocks["part", len(self._blocks)] = _Block(part)
                self.started = True

    def _call(self, index: Any, call_id: Any, name: Any, arguments: Any) -> None:
        place = ("call", word(index))
        block = self._blocks.get(place)
        if block and call_id and name and block.part["id"] not in (None, call_id):
            # Some servers give every call the same index.
            self._blocks = {(at, call_id) if at == place else at: it for at, it in self._blocks.items()}
        part = self._blocks.setdefault(place, _Block({"type": "tool_call", "id": None, "name": None})).part
        part["id"], part["name"], self.started = part["id"] or call_id, part["name"] or name, True
        if isinstance(arguments, dict):
            part["arguments"] = arguments
        self._grow(place, "tool_call", arguments, "arguments")

    def _grow(self, place: Any, kind: str, piece: Any, key: str | None = None) -> None:
        if piece and isinstance(piece, str):
            block = self._blocks.get(place) or self._blocks.setdefault(place, _Block({"type": kind}))
            block.pieces.setdefault(key or kind, []).append(piece)
            self.started = True

    def _note(self, source: _Chunk, *keys: str) -> None:
        for key in keys:
            if value := source.get(key):
                self._about[key] = value

    def _count(self, usage: Any) -> None:
        """Counts are running totals, and a later chunk may leave some out."""
        if usage:
            self._usage |= {
                key: value for key, value in fields(usage).items() if value or key not in self._usage
            }

    def _finish(self, reason: Any) -> None:
        if reason:
            self._about["finish_reason"], self.finished = reason, True

    def _fail(self, error: Any) -> None:
        self._about["error"], self.finished = read_error(error), True


def _parts_of(block: _Chunk) -> list[Any]:
    return listing(block.get("content")) if block.get("type") == "message" else [block]

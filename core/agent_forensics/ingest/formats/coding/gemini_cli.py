"""Gemini CLI's chats: one document, or lines in which a message is written again each time it changes."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.coding import gemini_parts
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.values import count, listing, mapping, stable_id, word
from agent_forensics.messages import Message, Reply, Usage, read_call, read_message, spelled, text_of

_MODELS = ("gemini", "qwen")  # early Qwen Code wrote this format too
_ENDED = ("success", "error", "cancelled")
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"


class GeminiCli(Format):
    title = "Gemini CLI"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._talk: Transcript | None = None
        self._speaker = ""
        self._seen: set[str] = set()  # the ids of messages, and digests of what was said in the user's role
        self._repeating = False  # after a summary, the latest messages are written again under new ids
        self._unplaced: list[Any] = []  # a prompt waits for the next message, which shows if it is a summary

    @staticmethod
    def recognises(record: Any) -> bool:
        header = mapping(record)
        if "sessionId" in header:
            return "projectHash" in header or any(map(_is_reply, _messages(header)))
        return _is_reply(header) and {"id", "timestamp", "content"} <= header.keys()

    def read(self, record: Any) -> None:
        if not isinstance(record, dict):
            raise ForensicsError("not a JSON object")
        if "sessionId" in record and "type" not in record:
            self._open(record)
        talk = self._talk or self._open(
            {"sessionId": f"{self.origin.name}-{stable_id(record.get('id'))[:6]}"}
        )
        if "$rewindTo" in record:
            self._place_prompt(talk)
            talk.notice("rewound", {"to": record["$rewindTo"]})
        elif (
            "$patch" in record or "$set" in record
        ):  # a patch changes only what the model is sent from now on
            for message in _messages(mapping(record.get("$set"))):
                self._message(talk, message)
            if "$patch" in record or "messages" in mapping(record["$set"]):
                self._place_prompt(talk)
                self._repeating = False
        else:
            for message in [record] if "type" in record or "sessionId" not in record else _messages(record):
                self._message(talk, message)

    def pause(self, *, last: bool) -> None:
        if self._talk:
            self._place_prompt(self._talk)
            self._talk.pause(last=last)

    def _open(self, header: dict[str, Any]) -> Transcript:
        if self._talk and self._talk.session_id == str(header["sessionId"]):
            return self._talk
        self.pause(last=True)
        agent = next((message["type"] for message in _messages(header) if _is_reply(message)), _MODELS[0])
        self._talk = Transcript(self.origin, str(header["sessionId"]), agent)
        self._seen, self._speaker = set(), agent if header.get("kind") == "subagent" else ""
        return self._talk

    def _message(self, talk: Transcript, message: Any) -> None:
        if not isinstance(message, dict):
            raise ForensicsError("a message is not a JSON object")
        kind, key = str(message.get("type")), stable_id(message.get("id") or spelled(message))
        is_new = key not in self._seen
        if not (is_new or kind in _MODELS):
            return
        self._seen.add(key)
        # The program's own words in the model's place, and its copies, have parts and name no model.
        is_made = isinstance(message.get("content"), list) and not (
            message.get("model") or message.get("tokens")
        )
        is_made = is_made and kind in _MODELS and not message.get("toolCalls")
        self._place_prompt(talk, is_summary=is_made and text_of(message) == _AFTER_SUMMARY)
        if kind == "user":
            self._unplaced = [message, key]
            return
        talk.begin(self.timestamp(message.get("timestamp")), key)
        if is_made:
            self.pass_over("history")
            return
        self._repeating = False
        if kind in _MODELS:
            self._reply(talk, message, key, is_new=is_new)
        elif kind == "error":
            talk.error(text_of(message))
        elif kind not in ("info", "warning"):
            talk.unread(kind, message)
        elif text_of(message) == "Request cancelled.":
            talk.interrupt(text_of(message))
        elif content := text_of(message) or message.get("content"):
            talk.notice(kind, {"content": content}, warning=kind == "warning")

    def _place_prompt(self, talk: Transcript, *, is_summary: bool = False) -> None:
        self._repeating = self._repeating or is_summary
        if not self._unplaced:
            return
        (message, key), self._unplaced = self._unplaced, []
        talk.begin(self.timestamp(message.get("timestamp")), key)
        if is_summary or "</state_snapshot>" in text_of(message):
            talk.context("summary", text_of(message))
            return
        content = message.get("content")
        parts = content if isinstance(content, list) else [content]
        digests = [stable_id(text) if (text := text_of(part)) else "" for part in parts]
        if self._repeating:
            parts = [
                part
                for part, digest in zip(parts, digests, strict=True)
                if digest and digest not in self._seen
            ]
        self._seen.update(digests)
        for read in read_message({"role": "user", "parts": parts}):
            if read.role != "tool":
                read.text = gemini_parts.own_words(talk, read.text)
                talk.say(read, self._speaker)
            elif talk.asked(read.call_id):  # the program was stopped before it noted the result
                talk.answer(read.call_id, gemini_parts.result_of(read, None, None))

    def _reply(self, talk: Transcript, message: dict[str, Any], key: str, *, is_new: bool) -> None:
        said = Message("assistant")
        if is_new:
            for read in read_message({"role": "model", "parts": message.get("content")}):
                said.extend(read)
            thoughts = map(mapping, listing(message.get("thoughts")))
            lines = (": ".join(filter(None, (it.get("subject"), it.get("description")))) for it in thoughts)
            said.thinking = "\n".join(lines) or said.thinking
        calls = [(read_call(call), call) for call in map(mapping, listing(message.get("toolCalls")))]
        for number, (request, _) in enumerate(calls):
            request.id = request.id or f"{key}-{number}"
        said.calls = talk.unheard(key, [request for request, _ in calls] or said.calls)
        talk.hear(key, Reply(said, _usage(mapping(message.get("tokens"))), word(message.get("model"))))
        for request, call in calls:
            if call.get("status") in _ENDED or call.get("result"):
                talk.begin(self.timestamp(call.get("timestamp") or message.get("timestamp")), key)
                response = _response(call.get("result"), request.id, request.name)
                talk.answer(
                    request.id,
                    gemini_parts.result_of(response, call.get("status"), call.get("resultDisplay")),
                )


def _messages(holder: dict[str, Any]) -> list[Any]:
    return listing(holder.get("messages"))


def _is_reply(message: Any) -> bool:
    return mapping(message).get("type") in _MODELS


def _response(parts: Any, call_id: str | None, name: str) -> Message:
    """A result may hold its neighbours' too, and text or images beside the response."""
    read = read_message({"role": "user", "parts": parts})
    responses = [message for message in read if message.role == "tool"]
    own = next(
        (it for it in responses if it.call_id == call_id), responses[0] if responses else Message("tool")
    )
    for beside in (message for message in read if message.role != "tool" and not message.is_empty):
        body = {"output": beside.text or None, "attachments": beside.attachments}
        own.result = [own.result, {k: v for k, v in body.items() if v}] if responses else beside.text
    own.name = name
    return own


def _usage(tokens: dict[str, Any]) -> Usage:
    """The input leaves out what hosted tools added to it, and the output the thoughts."""
    sent, received = count(tokens.get("input")), count(tokens.get("output"))
    if sent is None or received is None:
        return Usage(sent, received)
    thoughts = count(tokens.get("thoughts")) or 0
    thoughts *= count(tokens.get("total")) != sent + received  # other providers' output includes them
    return Usage(sent + (count(tokens.get("tool")) or 0), received + thoughts, count(tokens.get("cached")))

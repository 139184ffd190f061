"""Follows a response's body as the caller reads it, through the SDK's stream or as bytes."""

import atexit
import os
from collections.abc import Iterator
from contextlib import suppress
from time import perf_counter
from typing import Any, Self

from agent_forensics.integrations.clients.call import ModelCall
from agent_forensics.integrations.clients.credentials import without_echo
from agent_forensics.integrations.common import guarded
from agent_forensics.messages import Reply, Stream, known_reply, parsed
from agent_forensics.recording.watching import Proxy, watched

_KEY = "agent_forensics"  # in a response's `extensions`
_CUT_OFF = {"type": "IncompleteStream", "message": "The stream ended before the reply did"}

_unended: dict["Answer", bool] = {}


class Answer:
    """Ends a model call once, with all that has come. It holds no response, so a dropped one is freed."""

    def __init__(self, call: ModelCall, client: Any, response: Any, is_stream: bool) -> None:
        self._call, self._client = call, client
        self._stream = Stream() if is_stream else None
        self._first_token: float | None = None
        self._latest = perf_counter()
        self._by_sdk = False
        self._reading = False
        self._pieces: list[tuple[bytes, float | None]] = []  # with the time that each came
        self._encoding = ""
        self._response_type = type(response)
        self._is_whole = hasattr(response, "_content")
        if self._is_whole:
            self._pieces.append((response.content, None))
            # A mock's stream is whole from the start, and is still read piece by piece unless it is raw.
            self._is_whole = not is_stream or "x-stainless-raw-response" in response.request.headers
        else:
            self._encoding = response.headers.get("content-encoding", "")
        if not self._is_whole:
            response.extensions = {**response.extensions, _KEY: self}
            response.stream = _Body(response.stream, _Bytes(self))
        _unended[self] = True

    def settle(self, error: BaseException | None) -> None:
        """The SDK's method has returned or raised."""
        if error or self._is_whole:
            self.stop(error)

    def parsed_by_sdk(self) -> Self:
        """The SDK's own stream is the reader, so its chunks are taken as it parses them."""
        self._by_sdk = True
        return self

    def add_data(self, data: Any) -> None:
        if self._by_sdk and self in _unended:
            self._latest = perf_counter()
            self._assemble(data, self._latest)

    def add_bytes(self, piece: bytes) -> None:
        if self._by_sdk:  # only to see whether it ends in [DONE]
            del self._pieces[:-7]
        else:
            self._latest = perf_counter()
        self._pieces.append((piece, self._latest))

    def bytes_stopped(self, error: BaseException | None) -> None:
        """While the SDK's stream reads, it closes the body itself, and then says better what happened."""
        if not self._reading:
            self.stop(error)

    def enter(self) -> None:
        self._reading = True

    def leave(self) -> None:
        self._reading = False

    def add_chunk(self, chunk: Any) -> None:
        """`add_data` has had it."""

    @guarded
    def stop(self, error: BaseException | None) -> None:
        if not _unended.pop(self, False):
            return
        details: dict[str, Any] = {}
        if isinstance(error, GeneratorExit):  # it may be long since anyone read it
            details["duration_ms"] = self._call.ms_until(self._latest)
        if self._stream is None:
            text = b"".join(self._decoded()).decode(errors="replace")
            body = without_echo(parsed(text))
            reply = known_reply(body)
            self._call.end(body or None, reply, None if reply and details else error, **details)
            return
        reply = self._streamed(self._stream)
        if self._stream.finished and isinstance(error, GeneratorExit):
            error = None  # the reader had the whole reply
        elif not (error or self._stream.finished or b"[DONE]" in b"".join(self._decoded())[-32:]):
            reply.status, reply.error = "error", _CUT_OFF
        self._call.end(reply, reply, error, first_token_ms=self._call.ms_until(self._first_token), **details)

    def _streamed(self, stream: Stream) -> Reply:
        if not self._by_sdk:
            came: float | None = None

            def pieces() -> Iterator[bytes]:
                nonlocal came
                for piece, (_, came) in zip(self._decoded(), self._pieces, strict=False):  # noqa: B007
                    yield piece

            for event in self._client._make_sse_decoder().iter_bytes(pieces()):
                if isinstance(data := parsed(event.data), dict):
                    self._assemble(data, came)
        return stream.reply()

    @guarded
    def _assemble(self, data: Any, came: float | None) -> None:
        if stream := self._stream:
            stream.add(data)
            if self._first_token is None and stream.started:
                self._first_token = came

    def _decoded(self) -> list[bytes]:
        pieces = [piece for piece, _ in self._pieces]
        if not self._encoding:
            return pieces
        headers = {"content-encoding": self._encoding}
        with suppress(Exception):  # a piece of a compressed body may not decode
            return [self._response_type(200, headers=headers, content=b"".join(pieces)).content]
        return []


class _Bytes:
    """Watches the bytes for an answer."""

    def __init__(self, answer: Answer) -> None:
        self.add_chunk, self.stop = answer.add_bytes, answer.bytes_stopped

    def enter(self) -> None:
        pass

    leave = enter


class _Body(Proxy):
    """A response's `stream`."""

    def __iter__(self) -> Any:
        return watched(iter(self._target), self._watcher)

    def __aiter__(self) -> Any:
        return watched(aiter(self._target), self._watcher)

    def close(self) -> None:
        self._watcher.stop(GeneratorExit())
        self._target.close()

    async def aclose(self) -> None:
        self._watcher.stop(GeneratorExit())
        await self._target.aclose()


def answer_of(response: Any) -> Answer | None:
    """The answer that follows a response, if one does."""
    extensions = getattr(response, "extensions", None)
    return extensions.get(_KEY) if type(extensions) is dict else None


@atexit.register
def end_streams() -> None:
    """Keeps what has come of the streams that are still open."""
    for answer in list(_unended):
        answer.stop(GeneratorExit())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unended.clear)

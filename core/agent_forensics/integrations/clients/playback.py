"""Answers a client's request from a replay.

The request goes to a plain client of the same SDK, whose transport reads the recording. So the SDK makes its
own objects, streams and errors, while no cloud's client looks for credentials and nothing is sent.
"""

import ast
import json
import re
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from agent_forensics.integrations.clients.wire import APIS
from agent_forensics.model.operations import Operation
from agent_forensics.recording.replaying import Replay

_STATUS_ERROR = re.compile(r"(?:Error code: |HTTP )?(\d{3})\b(?: -)? ?")
_STATUS_DETAILS = re.compile(r" \(path: .*\)\Z")  # which Anthropic's SDK adds again
_ATTRIBUTE = "_agent_forensics_playback"


class GoesLive(BaseException):
    """The replay lets this request through, so it is made again with the caller's own client."""


class Playback:
    """One call of an SDK's method. `client` takes the place of `original`."""

    def __init__(self, replay: Replay, original: Any, options: Any) -> None:
        package = type(options).__module__.partition(".")[0]
        base = sys.modules[f"{package}._base_client"]
        prefix = "Async" if isinstance(original, base.AsyncAPIClient) else ""
        self.replay, self.original = replay, original
        self.call: Operation | None = None
        self._api = APIS[options.url.partition("?")[0]]
        self._http: Any = getattr(base, "httpx2", None) or base.httpx
        self._request: dict[str, Any] = {}
        middleware = getattr(original, "_middleware", None)  # Anthropic's, which may ask a second model
        self.client = getattr(sys.modules[package], prefix + {"openai": "OpenAI"}.get(package, "Anthropic"))(
            api_key="replayed",
            base_url="http://replayed.invalid",
            max_retries=0,
            http_client=getattr(self._http, f"{prefix}Client")(
                transport=self._http.MockTransport(self._respond)
            ),
            **({"middleware": middleware} if middleware else {}),
        )
        setattr(self.client, _ATTRIBUTE, self)

    def look_up(self, model: str, request: dict[str, Any]) -> None:
        """Finds the recorded call that answers the request that is about to be sent."""
        is_first, self._request = self.call is None, request
        self.call = self.replay.find_request(model, request)
        if self.call is None:
            if is_first:
                raise GoesLive
            self.replay.stop(model, "a client's middleware cannot go live in the middle of a call")

    def _respond(self, request: Any) -> Any:
        assert self.call and self.call.end
        call, error = self.call, self.call.end.error
        if error and not self._has_reply(call):
            return self._refusal(error, request)
        body = self._api.whole(call)
        if body.get("object") == "response":  # what it repeats of the request is not recorded
            body = body | {
                "tools": self._request.get("tools", []),
                "instructions": self._request.get("instructions"),
            }
        if not self._request.get("stream"):
            return self._http.Response(200, json=body)
        frames = self._frames(call, list(self._api.events(body, self._request)), request)
        stream = type("Replayed", (_Frames, self._http.SyncByteStream, self._http.AsyncByteStream), {})
        return self._http.Response(200, headers={"content-type": "text/event-stream"}, stream=stream(frames))

    def _has_reply(self, call: Operation) -> bool:
        """Whether the call failed only after the provider had begun to answer."""
        response = call.output.get("response")
        return isinstance(response, dict) or (response is not None and bool(self._request.get("stream")))

    def _refusal(self, error: dict[str, Any], request: Any) -> Any:
        message = str(error.get("message") or "")
        stated = _STATUS_ERROR.match(message)
        attributes = error.get("attributes") or {}
        status = attributes.get("status_code") or (stated and int(stated[1]))
        if not isinstance(status, int) or status < 400:
            raise self._broken(error, request, self._http.ConnectError)
        said = _STATUS_DETAILS.sub("", message[stated.end() :] if stated else message)
        known = {key: attributes[key] for key in ("type", "code", "param") if key in attributes}
        body = _literal(said) or {"type": "error", "error": known | {"message": said}}
        return self._http.Response(status, json=body)

    def _frames(self, call: Operation, events: list[dict[str, Any]], request: Any) -> Iterator[bytes]:
        assert call.end
        error = None if isinstance(call.output.get("response"), dict) else call.end.error
        while (error or call.status == "cancelled") and events and self._api.is_closing(events[-1]):
            events.pop()
        yield from map(_frame, events)
        kind = str(error.get("type")) if error else ""
        if call.status == "cancelled":
            self.replay.stop(call.name, f"the stream at step {call.step} was not read any further")
        elif not error:
            if "choices" in events[0]:
                yield b"data: [DONE]\n\n"
        elif re.search("Timeout|Connect|Protocol|Read", kind):
            raise self._broken(error, request, self._http.RemoteProtocolError)
        elif kind != "IncompleteStream":
            said = {"type": kind, "message": error.get("message")}
            yield _frame(_literal(str(said["message"])) or {"type": "error", "error": said})

    def _broken(self, error: dict[str, Any], request: Any, otherwise: Any) -> Any:
        """The transport's exception that the SDK turns into the recorded one."""
        name = str(error.get("type"))
        kind = getattr(self._http, "ReadTimeout" if name == "APITimeoutError" else name, None)
        is_transports = isinstance(kind, type) and issubclass(kind, self._http.TransportError)
        return (kind if kind and is_transports else otherwise)(error.get("message") or "", request=request)


class _Frames:
    def __init__(self, frames: Iterator[bytes]) -> None:
        self._frames = frames

    def __iter__(self) -> Iterator[bytes]:
        return self._frames

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for frame in self._frames:
            yield frame


def playback_of(client: Any) -> Playback | None:
    """The playback that made this client, if one did."""
    playback: Playback | None = vars(client).get(_ATTRIBUTE)
    return playback


def _frame(event: dict[str, Any]) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _literal(text: str) -> dict[str, Any] | None:
    """The body that an SDK's error message spells."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(body := ast.literal_eval(text), dict):
            return body
    return None

"""Stands in the base client that both SDKs share, which every method, helper and cloud's client goes through.

There the request is already JSON and the response still is, so none of the caller's objects is touched.
"""

import copy
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from agent_forensics.integrations.clients.answer import Answer, answer_of
from agent_forensics.integrations.clients.call import ModelCall, body_of
from agent_forensics.integrations.clients.playback import GoesLive, Playback, playback_of
from agent_forensics.integrations.clients.wire import APIS
from agent_forensics.integrations.common import guarded
from agent_forensics.recording.patching import Method, wrap
from agent_forensics.recording.recorded import is_followed
from agent_forensics.recording.replaying import ReplayError, open_replays, replay_for_call
from agent_forensics.recording.watching import watched

SDKS = ("openai", "anthropic")


class _Request:
    """One call of an SDK's method, over all its attempts."""

    def __init__(self, client: Any, options: Any) -> None:
        self._client, self._playback = client, playback_of(client)
        # Bedrock and Vertex move the model from the body to the address.
        self._model = options.json_data.get("model") if isinstance(options.json_data, dict) else None
        self._call: ModelCall | None = None
        self._answer: Answer | None = None
        self._refusal: dict[str, str] = {}  # which middleware may take in place of an exception

    @guarded
    def sending(self, request: Any) -> None:
        if self._answer:  # middleware has had one answer, and asks again
            self._answer.settle(None)
            self._call = self._answer = None
        self._call = self._call or ModelCall(self._client, self._model, request)

    def look_up(self, request: Any) -> None:
        """Not guarded: a request that a replay cannot look up must not go on."""
        if self._playback:
            body = body_of(request)
            self._playback.look_up(str(body.get("model") or self._model or ""), body)

    @guarded
    def retrying(self, response: Any) -> None:
        error = sys.exception()
        status = getattr(response or getattr(error, "response", None), "status_code", None)
        if self._call:
            self._call.retries.append(f"HTTP {status}" if status else type(error).__name__)

    @guarded
    def answered(self, response: Any, is_stream: bool) -> None:
        if not response.is_success:
            self._refusal = {"status": "error", "error": f"HTTP {response.status_code}"}
        elif self._call and self._call.is_recorded and not self._answer:
            self._answer = Answer(self._call, self._client, response, is_stream)

    @guarded
    def end(self, error: BaseException | None) -> None:
        if self._answer:
            self._answer.settle(error)
        elif self._call:
            self._call.end(None, None, error, **self._refusal)
        elif error and not isinstance(error, ReplayError | GoesLive):  # as when no credentials could be had
            ModelCall(self._client, self._model, None).end(None, None, error)


_current: ContextVar[_Request | None] = ContextVar("agent_forensics.sdk_request", default=None)


def patch_sdk(base: ModuleType) -> None:
    """Takes an SDK's `_base_client` module."""
    streaming = importlib.import_module(f"{base.__package__}._streaming")
    wrap(base.BaseClient, "_build_request", _building)
    wrap(base.BaseClient, "_process_response_data", _parsing)
    for stream in (streaming.Stream, streaming.AsyncStream):
        wrap(stream, "__stream__", _streaming)
    for client, requesting, attempting in (
        (base.SyncAPIClient, _requesting, _attempting),
        (base.AsyncAPIClient, _requesting_async, _attempting_async),
    ):
        wrap(client, "_process_response", _processing)
        wrap(client, "request", requesting)
        if hasattr(client, "_sleep_for_retry"):
            wrap(client, "_sleep_for_retry", _sleeping)
        if hasattr(client, "_attempt_request"):
            wrap(client, "_attempt_request", attempting)


def _is_model_call(options: Any) -> bool:
    return bool(options.method.lower() == "post" and options.url.partition("?")[0] in APIS)


def _playing(client: Any, options: Any) -> tuple[Any, Any] | None:
    """The client and the options with which a replay has this request answered."""
    name = f"{options.method.upper()} {options.url.partition('?')[0]}"
    if not (replay := replay_for_call(name)):
        return None
    if not _is_model_call(options):
        replay.permit("request", name)
        return None
    once = copy.copy(options)
    once.max_retries = 0  # the recording has how all the attempts ended
    return Playback(replay, client, options).client, once


@contextmanager
def _following(client: Any, options: Any) -> Iterator[_Request | None]:
    request = _Request(client, options) if is_followed() and _is_model_call(options) else None
    token, error = _current.set(request), None
    try:
        yield request
    except BaseException as raised:
        error = raised
        raise
    finally:
        if request:
            request.end(error)
        del error
        with suppress(ValueError):  # a pending task is collected in another's context
            _current.reset(token)


def _requesting(request: Method) -> Method:
    def wrapper(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if open_replays and (playing := _playing(client, options)):
            with suppress(GoesLive), _following(*playing):
                return request(playing[0], cast_to, playing[1], *args, **kwargs)
        with _following(client, options):
            return request(client, cast_to, options, *args, **kwargs)

    return wrapper


def _requesting_async(request: Method) -> Method:
    async def wrapper(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if open_replays and (playing := _playing(client, options)):
            with suppress(GoesLive), _following(*playing):
                return await request(playing[0], cast_to, playing[1], *args, **kwargs)
        with _following(client, options):
            return await request(client, cast_to, options, *args, **kwargs)

    return wrapper


def _attempting(attempt: Method) -> Method:
    """Anthropic's middleware may ask a fallback model in the middle of a stream, long after `request`."""

    def wrapper(client: Any, options: Any, **kwargs: Any) -> Any:
        with nullcontext() if _current.get() else _following(client, options) as request:
            result = attempt(client, options, **kwargs)
            if request:
                request.answered(result[0], bool(kwargs.get("stream")))
            return result

    return wrapper


def _attempting_async(attempt: Method) -> Method:
    async def wrapper(client: Any, options: Any, **kwargs: Any) -> Any:
        with nullcontext() if _current.get() else _following(client, options) as request:
            result = await attempt(client, options, **kwargs)
            if request:
                request.answered(result[0], bool(kwargs.get("stream")))
            return result

    return wrapper


def _building(build: Method) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        built = build(*args, **kwargs)
        if request := _current.get():
            request.look_up(built)
            request.sending(built)
        return built

    return wrapper


def _sleeping(sleep: Method) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if request := _current.get():
            request.retrying(kwargs.get("response"))
        return sleep(*args, **kwargs)

    return wrapper


def _processing(process: Method) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if request := _current.get():
            request.answered(kwargs.get("response"), bool(kwargs.get("stream")))
        return process(*args, **kwargs)

    return wrapper


def _streaming(stream_of: Method) -> Method:
    def wrapper(stream: Any) -> Any:
        chunks, answer = stream_of(stream), answer_of(stream.response)
        return watched(chunks, answer.parsed_by_sdk()) if answer else chunks

    return wrapper


def _parsing(parse: Method) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if answer := answer_of(kwargs.get("response")):
            answer.add_data(kwargs.get("data"))
        return parse(*args, **kwargs)

    return wrapper

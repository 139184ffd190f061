"""Ends a decorated call with what it returned, or for a stream, once its caller has read that."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent_forensics.recording.result_types import ASYNC_STREAM, STREAM, ResultType, type_of
from agent_forensics.recording.spans import Span
from agent_forensics.recording.watching import Proxy, watched

_PLAIN = frozenset({dict, list, str, int, float, bool, type(None)})


def returned(span: Span, result: Any) -> Any:
    """What the caller is to be given."""
    if type(result) not in _PLAIN and (stream := _stream(span, result)) is not None:
        return stream
    span.output, span.result_type = result, type_of(result)
    span.end()
    return result


def _stream(span: Span, result: Any) -> Any:
    kind = type(result)
    if kind.__name__.endswith("StreamManager"):  # what the SDKs' `stream()` helpers give
        return _Manager(result, span)
    is_async = hasattr(kind, "__anext__")
    # A file or a cursor can be iterated over too, but is as often read in other ways.
    if not (is_async or hasattr(kind, "__next__")) or hasattr(result, "read") or hasattr(result, "fetchone"):
        return None
    span.result_type = ResultType(ASYNC_STREAM if is_async else STREAM)
    return _watch_helper(result, span) if hasattr(result, "_raw_stream") else watched(result, span)


def _watch_helper(helper: Any, span: Any) -> Any:
    """A helper has several ways to be read, such as `text_stream`, and all draw on its raw stream."""
    helper._raw_stream = watched(helper._raw_stream, span)
    return helper


class _Manager(Proxy):
    """Sends its request only on entry."""

    def __enter__(self) -> Any:
        with self._sending():
            return self._watch(self._target.__enter__())

    async def __aenter__(self) -> Any:
        with self._sending():
            return self._watch(await self._target.__aenter__())

    def __exit__(self, *raised: Any) -> Any:
        self._watcher.stop(GeneratorExit())
        return self._target.__exit__(*raised)

    async def __aexit__(self, *raised: Any) -> Any:
        self._watcher.stop(GeneratorExit())
        return await self._target.__aexit__(*raised)

    def _watch(self, stream: Any) -> Any:
        return _watch_helper(stream, self._watcher) if hasattr(stream, "_raw_stream") else stream

    @contextmanager
    def _sending(self) -> Iterator[None]:
        self._watcher.enter()
        try:
            yield
        except BaseException as error:
            self._watcher.stop(error)
            raise
        finally:
            self._watcher.leave()

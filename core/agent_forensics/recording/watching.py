"""Stands between a stream and its reader, who can go on using it as before."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol


class Watcher(Protocol):
    """What is told of a stream as it is read."""

    def enter(self) -> None:
        """The stream's own code is about to run."""

    def leave(self) -> None:
        """It has stopped, and the reader's code runs next."""

    def add_chunk(self, chunk: Any) -> None:
        """It gave an item."""

    def stop(self, error: BaseException | None) -> None:
        """It ran out, raised, or was closed or dropped (GeneratorExit). Only the first call counts."""


def watched(stream: Any, watcher: Watcher) -> Any:
    """An iterator, sync or async, that also passes on `isinstance`, attributes and `with`."""
    if not hasattr(stream, "__anext__"):
        return _Sync(stream, watcher)
    return (_Both if hasattr(stream, "__next__") else _Async)(stream, watcher)


class Proxy:
    """Passes for the object behind it, and tells the watcher if it is dropped."""

    _target: Any
    _watcher: Watcher

    def __init__(self, target: Any, watcher: Watcher) -> None:
        vars(self).update(_target=target, _watcher=watcher)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._target.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._target, name, value)

    def __repr__(self) -> str:
        return repr(self._target)

    def __del__(self) -> None:
        if watcher := vars(self).get("_watcher"):
            watcher.stop(GeneratorExit())


class _Sync(Proxy):
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return self._step(self._target.__next__)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name in ("send", "throw"):
            return lambda *args: self._step(found, *args)
        return (lambda: self._close(found)) if name == "close" else found

    def __enter__(self) -> Any:
        entered = self._target.__enter__() if hasattr(self._target, "__enter__") else self._target
        return self if entered is self._target else entered

    def __exit__(self, *raised: Any) -> Any:
        return self._close(getattr(self._target, "__exit__", lambda *_: None), *raised)

    def _step(self, resume: Callable[..., Any], *args: Any) -> Any:
        watcher = self._watcher
        watcher.enter()
        try:
            chunk = resume(*args)
        except BaseException as error:
            watcher.stop(None if isinstance(error, StopIteration) else error)
            raise
        finally:
            watcher.leave()
        watcher.add_chunk(chunk)
        return chunk

    def _close(self, close: Callable[..., Any], *args: Any) -> Any:
        self._watcher.enter()
        try:
            return close(*args)
        finally:
            self._watcher.leave()
            self._watcher.stop(GeneratorExit())


class _Async(Proxy):
    """Not an async generator: at shutdown, a loop would close it and the one inside it at the same time."""

    def __aiter__(self) -> Any:
        return self

    def __anext__(self) -> Any:
        return self._astep(self._target.__anext__)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name in ("asend", "athrow"):
            return lambda *args: self._astep(found, *args)
        closes = name == "aclose" or (name == "close" and inspect.iscoroutinefunction(found))
        return functools.partial(self._aclose, found) if closes else found

    async def __aenter__(self) -> Any:
        entered = await self._target.__aenter__() if hasattr(self._target, "__aenter__") else self._target
        return self if entered is self._target else entered

    async def __aexit__(self, *raised: Any) -> Any:
        if hasattr(self._target, "__aexit__"):
            return await self._aclose(self._target.__aexit__, *raised)
        return self._watcher.stop(GeneratorExit())

    async def _astep(self, resume: Callable[..., Any], *args: Any) -> Any:
        watcher = self._watcher
        watcher.enter()
        try:
            chunk = await resume(*args)
        except BaseException as error:
            watcher.stop(None if isinstance(error, StopAsyncIteration) else error)
            raise
        finally:
            watcher.leave()
        watcher.add_chunk(chunk)
        return chunk

    async def _aclose(self, close: Callable[..., Any], *args: Any) -> Any:
        self._watcher.enter()
        try:
            return await close(*args)
        finally:
            self._watcher.leave()
            self._watcher.stop(GeneratorExit())


class _Both(_Sync, _Async):
    pass

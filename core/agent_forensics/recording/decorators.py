"""Times a block or a function: plain, async, or a generator of either sort."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from types import TracebackType
from typing import Any, Protocol, TypeVar, cast, get_args

from agent_forensics.capture.values import as_text
from agent_forensics.model.events import Effect
from agent_forensics.recording.returned import returned
from agent_forensics.recording.spans import Span, SpanKind
from agent_forensics.recording.watching import watched

F = TypeVar("F", bound=Callable[..., Any])
Begin = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Span | None, Callable[..., Any]]]

renamed_tools: set[str] = set()  # decorated under a name that is not their function's


class Starter(Protocol):
    """The part of a recorder that begins calls."""

    def start(self, kind: SpanKind, name: str, input: Any = None) -> Span: ...

    def start_decorated(
        self, kind: SpanKind, name: str, input: Any, function: Callable[..., Any], options: dict[str, Any]
    ) -> tuple[Span | None, Callable[..., Any]]: ...


Find = Callable[[str], Starter | None]  # the recorder for a call to the function of this name


class Timed:
    """What `Forensics.tool` and its kin return: use it in a `with` statement, or as a decorator."""

    def __init__(
        self, find: Find, kind: SpanKind, name: str | None, input: Any, options: dict[str, Any]
    ) -> None:
        self._find = find
        self._kind = kind
        self._name = as_text(name)
        self._input = input
        self._options = options
        self._spans: list[Span] = []

    def __enter__(self) -> Span:
        recorder = self._find(self._name)
        assert recorder
        self._spans.append(recorder.start(self._kind, self._name, self._input, **self._options))
        return self._spans[-1].__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._spans.pop().__exit__(kind, error, trace)

    async def __aenter__(self) -> Span:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)

    def __call__(self, function: F) -> F:
        if (effect := self._options.get("effect")) not in (None, *get_args(Effect)):
            raise ValueError(f"effect is one of {', '.join(get_args(Effect))}, not {effect!r}")
        named = _namer(function)
        own_name = getattr(function, "__name__", type(function).__name__)
        if self._kind == "tool" and self._name and self._name != own_name:
            renamed_tools.add(self._name)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Span | None, Callable[..., Any]]:
            if (recorder := self._find(own_name)) is None:
                return None, function
            arguments = named(args, kwargs)
            name = self._name or (as_text(arguments.get("model")) if self._kind == "llm" else own_name)
            return recorder.start_decorated(self._kind, name, arguments, function, self._options)

        if inspect.isasyncgenfunction(function):
            wrapper: Any = _async_generator(begin)
        elif inspect.isgeneratorfunction(function):
            wrapper = _generator(begin)
        elif inspect.iscoroutinefunction(function):
            wrapper = _coroutine(begin)
        else:
            wrapper = _plain(begin)
        return cast(F, functools.wraps(function)(wrapper))


def timed(find: Find, kind: SpanKind, name: Any, input: Any, options: dict[str, Any]) -> Any:
    """Serves `@decorator` as well as `@decorator(...)`."""
    if callable(name):
        return Timed(find, kind, None, input, options)(name)
    return Timed(find, kind, name, input, options)


def _namer(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Gives a call's arguments by name, without `self`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # some built-ins have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    skip = int(names[:1] in (["self"], ["cls"]))

    def named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(zip(names[skip:], args[skip:], strict=False))
        if len(args) > len(names):
            arguments[rest] = args[len(names) :]
        return arguments | kwargs

    return named


def _plain(begin: Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        span, function = begin(args, kwargs)
        if span is None:
            return function(*args, **kwargs)
        result = _step(span, function, *args, **kwargs)
        if inspect.iscoroutine(result):  # an async function behind another decorator
            span.awaited = True
            return _awaited(span, result)
        return returned(span, result)

    return wrapper


def _coroutine(begin: Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        span, function = begin(args, kwargs)
        if span is None:
            return await function(*args, **kwargs)
        return await _awaited(span, _step(span, function, *args, **kwargs))

    return wrapper


async def _awaited(span: Span, coroutine: Any) -> Any:
    span.enter()
    try:
        result = await coroutine
    except BaseException as error:
        span.fail(error)
        raise
    finally:
        span.leave()
    return returned(span, result)


def _step(span: Span, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    span.enter()
    try:
        return function(*args, **kwargs)
    except BaseException as error:
        span.fail(error)
        raise
    finally:
        span.leave()


def _stream(begin: Begin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    span, function = begin(args, kwargs)
    return watched(_step(span, function, *args, **kwargs), span) if span else function(*args, **kwargs)


def _generator(begin: Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _stream(begin, args, kwargs))

    return wrapper


def _async_generator(begin: Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = _stream(begin, args, kwargs)
        resume, sent = inner.asend, None
        while True:
            try:
                item = await resume(sent)
            except StopAsyncIteration:
                return
            try:
                resume, sent = inner.asend, (yield item)
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                resume, sent = inner.athrow, error

    return wrapper

"""Times a block or a function: plain, async, or a generator of either sort."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, get_args, overload

from agent_forensics.capture.details import Details
from agent_forensics.capture.values import as_text
from agent_forensics.model.events import Effect
from agent_forensics.recording.context import active_recorders
from agent_forensics.recording.replaying import open_replays, replay_for_call
from agent_forensics.recording.result_types import type_of
from agent_forensics.recording.spans import Span, SpanKind

if TYPE_CHECKING:
    from agent_forensics.recording.recorder import Recorder

F = TypeVar("F", bound=Callable[..., Any])
Begin = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Span | None, Callable[..., Any]]]


class Timed:
    """What `Forensics.tool` and its kin return: use it in a `with` statement, or as a decorator."""

    def __init__(
        self,
        recorder: "Recorder | None",
        kind: SpanKind,
        name: str | None,
        input: Any,
        options: dict[str, Any],
    ) -> None:
        self._recorder = recorder
        self._kind = kind
        self._name = as_text(name)
        self._input = input
        self._options = options
        self._spans: list[Span] = []

    def __enter__(self) -> Span:
        assert self._recorder
        self._spans.append(self._recorder.start(self._kind, self._name, self._input, **self._options))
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
        default_name = "" if self._kind == "llm" else getattr(function, "__name__", type(function).__name__)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Span | None, Callable[..., Any]]:
            recorder = self._recorder or next(reversed(active_recorders.get()), None)
            if recorder is None and open_replays and (replay := replay_for_call(default_name)):
                recorder = replay.recorder
            if recorder is None:
                return None, function
            arguments = named(args, kwargs)
            name = self._name or (as_text(arguments.get("model")) if self._kind == "llm" else default_name)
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


def timed(recorder: "Recorder | None", kind: SpanKind, name: Any, input: Any, options: dict[str, Any]) -> Any:
    """Serves `@decorator` as well as `@decorator(...)`."""
    if callable(name):
        return Timed(recorder, kind, None, input, options)(name)
    return Timed(recorder, kind, name, input, options)


@overload
def tool(name: F) -> F: ...
@overload
def tool(name: str | None = None, **details: Unpack[Details]) -> Callable[[F], F]: ...
def tool(name: Any = None, **details: Unpack[Details]) -> Any:
    """Like `Forensics.tool`, for whichever `with Forensics(...)` block a call runs in."""
    return timed(None, "tool", name, None, dict(details))


@overload
def llm(model: F) -> F: ...
@overload
def llm(model: str | None = None, **details: Unpack[Details]) -> Callable[[F], F]: ...
def llm(model: Any = None, **details: Unpack[Details]) -> Any:
    """Like `Forensics.llm`, for whichever `with Forensics(...)` block a call runs in."""
    return timed(None, "llm", model, None, dict(details))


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


def _keep(span: Span, result: Any) -> None:
    span.output, span.result_type = result, type_of(result)


def _plain(begin: Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        span, function = begin(args, kwargs)
        if span is None:
            return function(*args, **kwargs)
        result = _step(span, function, *args, **kwargs)
        if inspect.iscoroutine(result):  # an async function behind another decorator
            span.awaited = True
            return _awaited(span, result)
        _keep(span, result)
        span.end()
        return result

    return wrapper


def _coroutine(begin: Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        span, function = begin(args, kwargs)
        if span is None:
            return await function(*args, **kwargs)
        return await _awaited(span, _step(span, function, *args, **kwargs))

    return wrapper


async def _awaited(span: Span, coroutine: Any) -> Any:
    with span:
        _keep(span, result := await coroutine)
        return result


def _step(span: Span, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    span.enter()
    try:
        return function(*args, **kwargs)
    except BaseException as error:
        span.fail(error)
        raise
    finally:
        span.leave()


def _generator(begin: Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        span, function = begin(args, kwargs)
        if span is None:
            return (yield from function(*args, **kwargs))
        inner = _step(span, function, *args, **kwargs)
        resume, sent = inner.send, None
        while True:
            span.enter()  # only while the generator's own code runs, and not its consumer's
            try:
                item = resume(sent)
            except StopIteration as stop:
                span.end(status="cancelled" if isinstance(sent, GeneratorExit) else None)
                return stop.value
            except BaseException as error:
                span.fail(error)
                raise
            finally:
                span.leave()
            span.add_chunk(item)
            try:
                resume, sent = inner.send, (yield item)
            except BaseException as error:
                resume, sent = inner.throw, error

    return wrapper


def _async_generator(begin: Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        span, function = begin(args, kwargs)
        inner = _step(span, function, *args, **kwargs) if span else function(*args, **kwargs)
        resume, sent = inner.asend, None
        while True:
            if span:
                span.enter()
            try:
                item = await resume(sent)
            except StopAsyncIteration:
                if span:
                    span.end(status="cancelled" if isinstance(sent, GeneratorExit) else None)
                return
            except BaseException as error:
                if span:
                    span.fail(error)
                raise
            finally:
                if span:
                    span.leave()
            if span:
                span.add_chunk(item)
            try:
                resume, sent = inner.asend, (yield item)
            except BaseException as error:
                resume, sent = inner.athrow, error

    return wrapper

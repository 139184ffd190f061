"""Stands in for tools that are plain functions, which the agent would otherwise run for real.

An agent holds its tools in tables, closures and frameworks' wrappers, where no patching of names reaches.
So the function object stays, and is given other code until the replay ends.
"""

import gc
import inspect
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any, NoReturn

from agent_forensics import forks
from agent_forensics.recording.own_code import is_users

Wrap = Callable[[FunctionType, list[str]], Callable[..., Any]]  # takes a function and the tools that it is
_STAND_IN = "<a recorded tool>"
# What holds a tool's own code meanwhile. One that outlives its replay must not be taken for a tool.
_copies: weakref.WeakSet[FunctionType] = weakref.WeakSet()


class Swaps:
    """The functions behind some tools' names, and their stand-ins."""

    def __init__(
        self, names: Collection[str], named: Mapping[str, Callable[..., Any] | str], wrap: Wrap
    ) -> None:
        self.names = {*names, *named}
        self.covered: set[str] = set()  # the names that have a stand-in
        self.spared: object = None  # the agent itself, whatever its name
        self._named = {name: _function_of(name, it) for name, it in named.items() if not isinstance(it, str)}
        # The function's name for each of the other tools.
        self._sought = {name: str(named.get(name, name)) for name in self.names - self._named.keys()}
        self._wrap = wrap
        self._originals: dict[FunctionType, FunctionType] = {}
        self._profiles: tuple[Any, Any] | None = None
        self._lock = forks.Lock()

    def cover(self, frame: FrameType | None = None) -> None:
        """Stands in for those that exist by now, but for any that is running in `frame` or around it."""
        with self._lock, _unwatched():
            tools: dict[FunctionType, list[str]] = {}
            by_name = _find(set(self._sought.values()), frame or sys._getframe())
            found = {name: by_name.get(sought, []) for name, sought in self._sought.items()}
            for name, functions in (found | self._named).items():
                for function in functions:
                    if not (function is self.spared or self.is_original(function)):
                        tools.setdefault(function, []).append(name)
            for function, names in tools.items():
                if function.__code__.co_filename != _STAND_IN:
                    self._swap(function, names)
                self.covered.update(name for name in names if name in self._named or _is_current(function))

    @property
    def may_be_stale(self) -> bool:
        """Whether an agent makes any of its tools anew as it runs."""
        return any("<locals>" in function.__qualname__ for function in self._originals)

    def is_original(self, function: object) -> bool:
        return type(function) is FunctionType and function in _copies

    def watch(self, stop: Callable[[str], NoReturn]) -> None:
        """Stops at a tool that was defined since `cover`, before its first line runs."""
        watched = self.names.union(self._sought.values())

        def profile(frame: FrameType, event: str, _: object) -> None:
            if event == "call" and frame.f_code.co_name in watched and self._profiles and _is_bare(frame):
                self.cover(frame.f_back)  # the error ends this watch, and the agent may try again
                stop(frame.f_code.co_name)

        if self.names:
            self._profiles = sys.getprofile(), threading.getprofile()
            threading.setprofile(profile)
            sys.setprofile(profile)

    def restore(self) -> None:
        """Gives every function its own code again."""
        if self._profiles:
            threading.setprofile(self._profiles[1])
            sys.setprofile(self._profiles[0])
            self._profiles = None
        while self._originals:
            function, original = self._originals.popitem()
            function.__code__ = original.__code__
            vars(function).pop("__signature__", None)
            vars(function).update(vars(original))

    def _swap(self, function: FunctionType, names: list[str]) -> None:
        code = function.__code__
        original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        original.__kwdefaults__, original.__annotations__ = function.__kwdefaults__, function.__annotations__
        vars(original).update(vars(function))
        self._originals[function] = original
        _copies.add(original)
        vars(function)["__signature__"] = inspect.signature(function)  # agents make schemas of it
        function.__code__ = _calling(self._wrap(original, names), code)


@contextmanager
def _unwatched() -> Iterator[None]:
    """A search of every object would be far slower under `watch`."""
    profile = sys.getprofile()
    if is_ours := type(profile) is FunctionType:  # a profiler in C cannot be set again
        sys.setprofile(None)
    try:
        yield
    finally:
        if is_ours:
            sys.setprofile(profile)


def _calling(target: Callable[..., Any], like: CodeType) -> CodeType:
    """Code that passes its arguments on. It must fit the closure of the function that gets it."""
    is_async = like.co_flags & inspect.CO_COROUTINE
    free = "".join(f"free{number}, " for number in range(len(like.co_freevars)))
    source = f"""
def outer({free}):
    {"async " if is_async else ""}def stand_in(*args, **kwargs):
        target = "target"
        return {"await " if is_async else ""}target.call(*args, **kwargs)
        ({free})
"""
    code = compile(source, _STAND_IN, "exec")
    for _ in ("outer", "stand_in"):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    holder = type("Target", (), {"call": staticmethod(target)})
    return code.replace(co_consts=tuple(holder if it == "target" else it for it in code.co_consts))


def _find(names: set[str], frame: FrameType | None) -> dict[str, list[FunctionType]]:
    """The user's functions that a dict holds under each name, or that have it and are not running."""
    found: dict[str, list[FunctionType]] = {}
    running = set()
    while frame:
        running.add(frame.f_code)
        frame = frame.f_back
    for thing in gc.get_objects() if names else ():
        if type(thing) is FunctionType:
            if thing.__name__ in names:
                found.setdefault(thing.__name__, []).append(thing)
        elif type(thing) is dict:
            for name in thing.keys() & names:
                if type(held := thing.get(name)) is FunctionType:
                    found.setdefault(name, []).append(held)
    for name, functions in found.items():
        found[name] = [it for it in dict.fromkeys(functions) if _is_tool(it) and it.__code__ not in running]
    return found


def _is_current(function: FunctionType) -> bool:
    """One that is left from an unloaded module, or from a script that has ended, is not the agent's."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return getattr(module, "__dict__", None) is function.__globals__


def _is_tool(function: FunctionType) -> bool:
    return function.__code__.co_filename == _STAND_IN or is_users(function.__code__)


def _is_bare(frame: FrameType) -> bool:
    """Whether the user's code calls the user's code. A replay's own calls come from the library."""
    return is_users(frame.f_code) and not (
        frame.f_back and frame.f_back.f_globals.get("__name__", "").startswith("agent_forensics.")
    )


def _function_of(name: str, given: Any) -> list[FunctionType]:
    function = inspect.unwrap(getattr(given, "__func__", given))
    if not isinstance(function, FunctionType):
        raise TypeError(f"functions[{name!r}] must be a function or a method, not {type(given).__name__}")
    return [function]

"""Notes which of the user's code made a session's first call, so that a regression test can call it again.

No argument's value is kept, only its place in the call's input, so nothing more is recorded of the user.
"""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from opcode import opmap
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import msgspec

from agent_forensics.model.events import Event
from agent_forensics.recording.own_code import is_users

# The keys that lead to a value, and then how many items or characters to leave off each end.
Place = list[Any]

_CALLS = ("llm", "tool")
_MOST_VALUES = 200
_is_option = re.compile(r"--?[a-zA-Z][a-zA-Z-]{0,30}|\d{1,3}").fullmatch


class Entry(msgspec.Struct, omit_defaults=True):
    """An `Event.entry_point`. An argument is a `Place`, a role such as "session", or None if unknown."""

    function: str = ""  # "folder/module:name", or "folder/module:Class.method"
    arguments: dict[str, Any] = {}
    program: list[Any] = []  # what follows `python`: options as they were, and the rest as above


class Origin:
    """One recorder's search. Arguments that a first call to a tool lacks may show in a model call."""

    def __init__(self) -> None:
        self.sought: tuple[str, ...] = _CALLS  # the kinds of call at which to look
        self.is_program = False  # the session is a whole program's
        self._block: FrameType | None = None

    def begin(self, block: FrameType) -> None:
        """`block` is the frame that holds the `with` statement."""
        self.sought, self._block = _CALLS, block

    def end(self) -> None:
        self.sought, self._block = (), None

    def note(self, kind: str, start: Event, recorder: Any) -> None:
        block = self._block
        if kind not in self.sought:
            return
        self.end()
        roles = {"recorder": recorder, "session": recorder.session, "user": recorder.user_id}
        stack = _Stack(start.input_data, recorder.store.encoder.copy, roles)
        with suppress(Exception):  # the user's values can raise anything
            if entry := stack.program() if self.is_program else stack.function(block):
                start.entry_point = msgspec.json.encode(entry).decode()
            if kind == "tool" and (not entry or None in (*entry.arguments.values(), *entry.program)):
                self.sought, self._block = ("llm",), block


class _Stack:
    """Reads the stack at a call. `roles` has the values that a test will have its own of."""

    def __init__(self, input: Any, redacted: Callable[[Any], Any], roles: dict[str, Any]) -> None:
        self._input, self._redacted, self._roles = input, redacted, roles

    def function(self, block: FrameType | None) -> Entry | None:
        """The function that holds the block or that the block calls, if a test can call it again."""
        frames: list[FrameType] = []  # the user's functions inside the block, outermost first
        frame: FrameType | None = sys._getframe()
        while frame and frame is not block:
            if is_users(frame.f_code) and frame.f_code.co_name[0] != "<":
                frames.insert(0, frame)
            frame = frame.f_back
        if block is None:
            return next(filter(_is_whole, map(self._call_of, frames)), None)
        holder = self._call_of(block) if (is_theirs := is_users(block.f_code)) else None
        if _is_whole(holder):
            return holder
        if frames and (frame is block or not is_theirs):  # a server runs its handler on another thread
            outer = self._call_of(frames[0])
            if outer and None not in outer.arguments.values():
                return outer
            # A handler takes a request, and passes its text on. A function with no loop is one model call.
            inner = (self._call_of(it) for it in frames[1:] if _has_loop(it.f_code))
            return next(filter(self._takes_text, inner), outer)
        is_script = block.f_code.co_name == "<module>" and block.f_globals.get("__name__") == "__main__"
        return self.program() if is_script else holder

    def _takes_text(self, entry: Entry | None) -> bool:
        places = entry.arguments.values() if entry and _is_whole(entry) else ()
        return any(type(value_at(self._input, it)) is str for it in places if isinstance(it, list))

    def _call_of(self, frame: FrameType) -> Entry | None:
        code, scope = frame.f_code, frame.f_globals
        if (
            code.co_name[0] == "<"
            or "<locals>" in code.co_qualname
            or not code.co_flags & inspect.CO_OPTIMIZED
        ):
            return None
        owner, _, method = code.co_qualname.partition(".")
        function = inspect.getattr_static(scope.get(owner), method, None) if method else scope.get(owner)
        defaults, given, arguments = _defaults(function), _locals(frame), {}
        is_bound = bool(method) and code.co_varnames[:1] in (("self",), ("cls",))
        for name in code.co_varnames[is_bound : code.co_argcount + code.co_kwonlyargcount]:
            if name not in defaults:
                arguments[name] = self._place(given.get(name))
            elif defaults[name] is not given.get(name) and (place := self._place(given.get(name))):
                arguments[name] = place
        module = _module(code.co_filename, getattr(scope.get("__spec__"), "name", ""))
        return Entry(f"{module}:{code.co_qualname}", arguments)

    def program(self) -> Entry | None:
        main = sys.modules["__main__"]
        if main.__spec__:
            words: list[Any] = ["-m", main.__spec__.name.removesuffix(".__main__")]
        elif not (words := [_relative(main.__file__ or "")])[0]:
            return None
        for word in sys.argv[1:50]:
            is_plain = _is_option(word) or (word == _relative(word) and os.access(word, os.R_OK))
            words.append(word if is_plain else self._place(word, roles=False))
        return Entry(program=words)

    def _place(self, value: Any, *, roles: bool = True) -> Place | str | None:
        for role, own in self._roles.items() if roles else ():
            if value is own or (type(value) is str and value == own):
                return role if own is not None else None
        if type(value) not in (str, int, float, list, dict) or not value:
            return None
        held = list(islice(_values(self._input, []), _MOST_VALUES))
        for path, it in held:
            if type(it) is type(value) and it == value:
                return [*path, 0, 0]
        for path, it in held:
            if type(it) is type(value) is list and it[-len(value) :] == value:
                return [*path, len(it) - len(value), 0]
            if type(it) is type(value) is str and value in it:
                before, found, after = self._redacted(it).partition(self._redacted(value))
                return [*path, len(before), len(after)] if found else None
        return None


def _is_whole(entry: Entry | None) -> bool:
    """Whether all of a function's arguments are known, and one of them came to the call."""
    places = list(entry.arguments.values()) if entry else []
    return None not in places and any(isinstance(place, list) for place in places)


def _locals(frame: FrameType) -> dict[str, Any]:
    """A function's variables, read without a trace.

    Before Python 3.13 the frame keeps a dict of them, which holds them alive and which `locals()` shares.
    """
    if not {"locals", "vars", "eval", "exec"}.isdisjoint(frame.f_code.co_names):
        return {}
    variables = dict(kept := frame.f_locals)
    if sys.version_info < (3, 13) and not sys.gettrace():  # a debugger writes it back to the frame
        kept.clear()
    return variables


def _has_loop(code: CodeType) -> bool:
    return opmap["JUMP_BACKWARD"] in code.co_code[::2]


def value_at(input: Any, place: Place) -> Any:
    """Raises LookupError or TypeError if the input has no such place."""
    *path, before, after = place
    for key in path:
        input = input[key]
    return input[before : len(input) - after] if before or after else input


def _values(value: Any, path: list[Any]) -> Iterator[tuple[list[Any], Any]]:
    """The newest messages first, and none of the tools' schemas."""
    yield path, value
    if type(value) is list and len(path) < 6:
        for at in reversed(range(len(value))):
            yield from _values(value[at], [*path, at])
    elif type(value) is dict and len(path) < 6:
        for key, item in value.items():
            if type(key) is str and key.isidentifier() and key not in ("tools", "role"):
                yield from _values(item, [*path, key])


def _relative(file: str) -> str:
    """From the working folder, or empty for a file outside it."""
    path = os.path.relpath(file).replace(os.sep, "/")
    return "" if path.startswith("../") else path


@lru_cache(maxsize=64)
def _module(file: str, name: str) -> str:
    """Its name, after the folder that it is imported from."""
    name = name or Path(file).stem
    depth = name.count(".") + 1 + file.endswith("__init__.py")
    return "/".join([*_relative(file).split("/")[:-depth], name])


@lru_cache(maxsize=64)
def _defaults(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values() if callable(function) else ()
    return {it.name: it.default for it in parameters if it.default is not it.empty}

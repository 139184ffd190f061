"""Starts the user's agent, as a function or as a program."""

import asyncio
import importlib
import inspect
import io
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import copy_context
from pathlib import Path
from typing import Any

from agent_forensics.recording.replaying import ReplayError

_ADVICE = "In the test, give case.run the function that runs your agent, or its name as 'module:function'"


class Functions:
    """Calls an agent's functions. Its turns share an event loop, and a method's turns share an object."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._objects: dict[type, Any] = {}
        self._loop = asyncio.Runner()
        self.close = self._loop.close

    def load(self, target: str) -> Callable[..., Any]:
        """What `folder/module:function` or `folder/module:Class.method` names. Imports look in the folder."""
        folder, _, name = target.rpartition("/")
        module, _, function = name.partition(":")
        sys.path.insert(0, str(self._project / folder))
        try:
            found: Any = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            raise ReplayError(f"there is no module {module} in {self._project / folder}. {_ADVICE}") from None
        for part in function.split("."):
            found = getattr(self._object_of(found) if isinstance(found, type) else found, part, None)
        if not callable(found):
            raise ReplayError(f"{module} has no function {function!r}. {_ADVICE}")
        agent: Callable[..., Any] = found
        return agent

    def finished(self, result: Any) -> Any:
        """A coroutine's result, or all that a generator yields, with pieces of text joined."""
        if inspect.iscoroutine(result):
            return self.finished(self._loop.run(result, context=copy_context()))
        if inspect.isasyncgen(result):
            return _joined(self.finished(_drained(result)))
        return _joined(list(result)) if inspect.isgenerator(result) else result

    def _object_of(self, kind: type) -> Any:
        if kind not in self._objects:
            try:
                inspect.signature(kind).bind()
            except TypeError:
                raise ReplayError(
                    f"the recording does not show how {kind.__name__} was made. In the test, make one and "
                    f"pass its method, as in case.run({kind.__name__}(...).method, ...)"
                ) from None
            self._objects[kind] = kind()
        return self._objects[kind]


def run_program(arguments: list[str], typed: str, project: Path) -> tuple[str, Any]:
    """Runs what would follow `python`, in this process. Returns what it printed, and its exit code."""
    is_module = arguments[0] == "-m"
    script = project / arguments[0]
    if not (is_module or script.is_file()):
        raise ReplayError(f"there is no script {script}. In the test, give case.run_program the right one")
    sys.path.insert(0, str(project if is_module else script.parent))
    printed, code = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), None
    try:
        with _as_program(arguments[is_module:], typed), redirect_stdout(printed):
            if is_module:
                runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(str(script), run_name="__main__")
    except SystemExit as ended:
        code = ended.code
    except EOFError:
        if not typed:  # otherwise it has read the conversation, and the word that quit it was never recorded
            raise
    finally:
        printed.seek(0)
        sys.stdout.write(text := printed.read())
    return text, code


@contextmanager
def _as_program(argv: list[str], typed: str) -> Iterator[None]:
    before = sys.argv, sys.stdin
    sys.argv, sys.stdin = argv, io.TextIOWrapper(io.BytesIO(typed.encode()), "utf-8")
    try:
        yield
    finally:
        sys.argv, sys.stdin = before


async def _drained(stream: Any) -> list[Any]:
    return [item async for item in stream]


def _joined(items: list[Any]) -> Any:
    return "".join(items) if all(isinstance(item, str) for item in items) else items

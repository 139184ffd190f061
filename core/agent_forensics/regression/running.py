"""Starts the user's agent, as a function or as a program."""

import asyncio
import importlib
import inspect
import io
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from agent_forensics.recording.replaying import ReplayError


def load(target: str, project: Path) -> Callable[..., Any]:
    """The function that `folder/module:function` names. The folder is added to the import path."""
    folder, _, name = target.rpartition("/")
    module, _, function = name.partition(":")
    sys.path.insert(0, str(project / folder))
    advice = "In the test, give case.run the function that runs your agent, as 'module:function'"
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ReplayError(f"there is no module {module} in {project / folder}. {advice}") from None
    if not callable(found := getattr(found, function, None)):
        raise ReplayError(f"{module} has no function {function!r}. {advice}")
    agent: Callable[..., Any] = found
    return agent


def finished(result: Any) -> Any:
    """A coroutine's result, or all that a generator yields, with pieces of text joined."""
    if inspect.iscoroutine(result):
        return finished(asyncio.run(result))
    if inspect.isasyncgen(result):
        return _joined(asyncio.run(_drained(result)))
    return _joined(list(result)) if inspect.isgenerator(result) else result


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

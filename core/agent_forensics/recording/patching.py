"""Changes another library's methods, whether it is imported before or after."""

import functools
import importlib
import logging
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from agent_forensics import forks

Method = Callable[..., Any]

_waiting: dict[str, list[Callable[[ModuleType], object]]] = {}
_log = logging.getLogger("agent_forensics")


def wrap(owner: type, name: str, wrapper_for: Callable[[Method], Method]) -> None:
    """Replaces a method with a wrapper around it."""
    method = getattr(owner, name)
    setattr(owner, name, functools.wraps(method)(wrapper_for(method)))


def once(function: Callable[[], None]) -> Callable[[], None]:
    """Runs a function at its first call only. A thread that comes second waits for it."""
    lock, done = forks.Lock(), False

    @functools.wraps(function)
    def first_call() -> None:
        nonlocal done
        with lock:
            if not done:
                done = True
                function()

    return first_call


def when_imported(name: str, patch: Callable[[ModuleType], object]) -> None:
    """Calls `patch` with a module, now or when the program imports it."""
    if sys.modules.get(name):
        _apply(patch, importlib.import_module(name))  # which waits, if another thread is importing it
        return
    _waiting.setdefault(name, []).append(patch)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _apply(patch: Callable[[ModuleType], object], module: ModuleType) -> None:
    try:
        patch(module)
    except Exception:
        _log.exception("recording cannot follow calls through this version of %s", module.__name__)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (
            finder for finder in sys.meta_path if finder is not _Finder and hasattr(finder, "find_spec")
        )
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(name, spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name, self._loader = name, loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in _waiting.pop(self._name, ()):
            _apply(patch, module)

"""Keeps a forked child from inheriting a lock that another thread holds, and would never release."""

import os
import sys
import threading
import time
import weakref
from types import FrameType
from typing import Protocol

_PATIENCE_SECONDS = 5
_OURS = __package__ or ""


class Inheritable(Protocol):
    def start_afresh(self) -> None:
        """Called in a child, whose other threads are gone."""


_inherited: weakref.WeakSet[Inheritable] = weakref.WeakSet()


def renew_in_children(holder: Inheritable) -> None:
    """Has an object start afresh after each fork, for as long as it lives."""
    _inherited.add(holder)


class Lock:
    """A re-entrant lock that is free in a forked child."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        renew_in_children(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def start_afresh(self) -> None:
        if self._lock.acquire(blocking=False):  # free, or held by the thread that forked
            self._lock.release()
        else:
            self._lock = threading.RLock()


def wait_for_imports() -> None:
    """Returns once no other thread is loading something for us, under one of Python's own locks."""
    deadline, me = time.monotonic() + _PATIENCE_SECONDS, threading.get_ident()
    while time.monotonic() < deadline and any(
        thread != me and _is_loading(frame) for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.002)


def _is_loading(frame: FrameType | None) -> bool:
    """Whether a stack has an import, or a cached property, that our code asked for or is part of."""
    loading = False
    while frame:
        module, function = frame.f_globals.get("__name__"), frame.f_code.co_name
        if module == "importlib._bootstrap" or (module, function) == ("functools", "__get__"):
            loading = True
        elif str(module).partition(".")[0] == _OURS and (loading or function == "<module>"):
            return True
        frame = frame.f_back
    return False


def _after_fork_in_child() -> None:
    for holder in list(_inherited):
        holder.start_afresh()


if hasattr(os, "register_at_fork"):
    # Hooks run before a fork in the reverse of this order, so this one has the last look.
    os.register_at_fork(before=wait_for_imports, after_in_child=_after_fork_in_child)

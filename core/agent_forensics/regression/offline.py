"""Keeps the process off the network. It guards against accidents, and is no sandbox for hostile code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agent_forensics.recording.patching import once

# Audit events, and which of their arguments says where to.
_REACHING = {
    "socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1, "socket.getaddrinfo": 0,
    "socket.gethostbyname": 0, "socket.gethostbyaddr": 0,
}  # fmt: skip
_STARTING = {"subprocess.Popen": 0, "os.system": 0, "os.posix_spawn": 0, "os.spawn": 1, "os.exec": 0}
_DESCRIBE_THE_MACHINE = ("platform", "ctypes.util", "uuid", "distro.distro")  # for the SDKs' headers

_refusing: list[Callable[[str], None]] = []


@contextmanager
def offline(refused: Callable[[str], None]) -> Iterator[None]:
    """Connections and new programs fail with PermissionError, after `refused` is told what was tried."""
    _listen()
    _refusing.append(refused)
    try:
        yield
    finally:
        _refusing.remove(refused)


@once
def _listen() -> None:
    sys.addaudithook(_audit)  # which cannot be taken off again


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _refusing or not (event in _REACHING or event in _STARTING):
        return
    frame = sys._getframe(1)
    if event in _REACHING:
        where = arguments[_REACHING[event]]
        # On Windows, an event loop wakes itself through a connection.
        if where is None or frame.f_code.co_name.endswith("socketpair"):
            return
        what = f"a connection to {where[0] if isinstance(where, tuple) else where}"
    else:
        while frame.f_back and frame.f_globals.get("__name__") in ("subprocess", "os"):
            frame = frame.f_back
        if frame.f_globals.get("__name__") in _DESCRIBE_THE_MACHINE:
            return
        what = f"the program {arguments[_STARTING[event]]}"
    _refusing[-1](what)
    raise PermissionError(f"a regression case does not allow {what}")

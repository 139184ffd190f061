"""Runs a command with recording set up in its environment, and stays out of its way."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_LENT = ("agent_forensics", "msgspec", "re2", "platformdirs")  # all that recording imports
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH")
_CANNOT = (
    "forensics: nothing can be recorded in PYTHON, which lacks this version of forensics-tui. Install it "
    "there (Python 3.11 or later), or run the program with Python {}.{}.".format(*sys.version_info)
)


def environment(settings: dict[str, Any]) -> dict[str, str]:
    """This process's, with what makes any Python in it record with these `Forensics` settings."""
    origins = {name: spec.origin for name in _LENT if (spec := find_spec(name)) and spec.origin}
    packages = {name: str(Path(origin).parents[1]) for name, origin in origins.items()}
    run = {"settings": settings, "abi": EXTENSION_SUFFIXES[0], "packages": packages, "cannot": _CANNOT}
    path = filter(None, (str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")))
    ours = {"FORENSICS_RUN": json.dumps(run), "FORENSICS_RUN_BEGUN": "", "PYTHONPATH": os.pathsep.join(path)}
    return os.environ | ours


@contextmanager
def signals_held() -> Iterator[set[int]]:
    """Keeps signals for `supervise`, and gives those that were held before. Threads must start inside it."""
    if not hasattr(signal, "sigtimedwait"):
        yield set()
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _waited_for())
    try:
        yield set(before)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def supervise(command: Sequence[str], env: dict[str, str], held_before: set[int]) -> int:
    """Returns the exit code, or a signal's number negated. The keyboard's signals reach the child unaided."""
    if not hasattr(signal, "sigtimedwait"):  # on macOS and Windows, a signal does not say who sent it
        child = subprocess.Popen(command, env=env, close_fds=False)
        for number in _signals():
            from_keyboard = number.name in ("SIGINT", "SIGQUIT") and os.isatty(0)
            signal.signal(number, signal.SIG_IGN if from_keyboard else lambda n, _: child.send_signal(n))
        return child.wait()
    child = subprocess.Popen(
        command, env=env, close_fds=False,
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, held_before),
    )  # fmt: skip
    while child.poll() is None:
        if not (sent := signal.sigtimedwait(_waited_for(), 1)):
            continue
        # When a terminal hangs up, only the leader of its session is told.
        only_to_us = sent.si_code <= 0 or (sent.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid())
        if sent.si_signo != signal.SIGCHLD and only_to_us:
            child.send_signal(sent.si_signo)
    return child.returncode


def exit_like(code: int) -> None:
    """Ends this process as the child ended: a shell stops its loop only if Ctrl+C killed the command."""
    if code < 0 and signal.Signals(-code).name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGPIPE"):
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code if code >= 0 else 128 - code)


def _signals() -> list[signal.Signals]:
    return [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]


def _waited_for() -> list[signal.Signals]:
    return [*_signals(), signal.SIGCHLD]

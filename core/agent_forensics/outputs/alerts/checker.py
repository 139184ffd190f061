"""The one thread that looks for every recorder's new findings. It runs only while there is work."""

import atexit
import logging
import os
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from agent_forensics.model.text import plural
from agent_forensics.outputs.alerts.delivery import DeliveryQueue, delivering

PATIENCE_SECONDS = 5.0  # the longest that classify() and close() wait for a delivery
EXIT_SECONDS = 10.0
_SHORTEST_TICK, _LONGEST_TICK = 0.1, 0.6

_log = logging.getLogger("agent_forensics")


# How much of a session is a recorder's to look at: up to an event id, up to a seq, or all.
Reach = str | int | None
Look = tuple[float, Reach]  # when to look again even if nothing is recorded, and how far


class Watched(Protocol):
    def check(self, session_id: str, reach: Reach) -> Look | None:
        """Sends what is new in a session."""


_Key = tuple[Watched, str]


class Checker:
    _later: dict[_Key, Look]

    def __init__(self) -> None:
        self.queues: weakref.WeakSet[DeliveryQueue] = weakref.WeakSet()
        self._exiting = False
        self._start_afresh()

    def touch(self, watched: Watched, session_id: str, reach: Reach) -> None:
        """Notes that a session has grown. This is all that a recording call pays."""
        self._touched[watched, session_id] = reach
        if not self._awake:
            self._wake()

    def settle(
        self, watched: Watched, queues: Iterable[DeliveryQueue], session_id: str | None = None
    ) -> None:
        """Checks one whole session and all that a recorder has touched, then waits a bounded time."""
        with self._lock:
            if session_id is not None:
                self._check((watched, session_id), None)
            self._check_touched(watched)
        if not delivering.now:  # a callback would be waiting for itself
            deadline = time.monotonic() + PATIENCE_SECONDS
            for queue in queues:
                queue.wait(PATIENCE_SECONDS, deadline)

    def forget(self, watched: Watched) -> None:
        """Drops the later looks that a closed recorder had asked for."""
        with self._lock:
            self._later = {key: look for key, look in self._later.items() if key[0] is not watched}
            if self._timer and not self._later:
                self._timer.cancel()

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()  # held while analysing
        self.registry = threading.RLock()  # held while using `queues`, so subscribing waits for no analysis
        self._waking = threading.RLock()  # a signal handler may record while we hold it
        self._touched: dict[_Key, Reach] = {}
        self._later = {}
        self._timer: threading.Timer | None = None
        self._awake = False
        for queue in self.queues:
            queue.start_afresh()

    def _queues(self) -> list[DeliveryQueue]:
        with self.registry:
            return list(self.queues)

    def _wake(self) -> None:
        with self._waking, suppress(RuntimeError):  # no thread can start once the interpreter is exiting
            if not (self._awake or self._exiting):
                # Not a daemon: a multiprocessing child skips atexit, but does wait for its threads.
                threading.Thread(target=self._run, name="agent-forensics-alerts", daemon=False).start()
                self._awake = True
        if not self._awake and self._exiting and not delivering.now:
            self._finish()

    def _run(self) -> None:
        tick = _SHORTEST_TICK
        while True:
            time.sleep(tick)
            started = time.monotonic()
            with self._lock:
                for key, (at, reach) in self._later.items():
                    if at <= time.time():
                        self._touched.setdefault(key, reach)
                self._check_touched()
            # Resting longer after more work leaves the agent most of the interpreter.
            tick = min(max(_SHORTEST_TICK, 4 * (time.monotonic() - started)), _LONGEST_TICK)
            with self._lock, self._waking:
                # Cleared before looking, so that a touch either is seen here or sees that and wakes us.
                self._awake = False
                if not self._touched and not any(queue.busy(EXIT_SECONDS) for queue in self._queues()):
                    self._set_timer()
                    return
                self._awake = True

    def _check_touched(self, only: Watched | None = None) -> None:
        for key in self._touched.copy():
            if only in (None, key[0]):
                self._check(key, self._touched.pop(key, None))

    def _check(self, key: _Key, reach: Reach) -> None:
        self._later.pop(key, None)
        try:
            if again := key[0].check(key[1], reach):
                self._later[key] = again
        except Exception:
            _log.exception("a session could not be checked for alerts")

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._later:
            delay = min(min(at for at, _ in self._later.values()) - time.time(), threading.TIMEOUT_MAX)
            self._timer = threading.Timer(delay, self._wake)
            self._timer.daemon = True
            with suppress(RuntimeError):
                self._timer.start()

    def _finish(self) -> None:
        """At exit: sends what is due, and says what could not be."""
        self._exiting = True
        with self._lock:
            self._check_touched()
        queues, deadline = self._queues(), time.monotonic() + EXIT_SECONDS
        for queue in queues:
            queue.hurry()
        for queue in queues:
            queue.wait(EXIT_SECONDS, deadline)
        if left := sum(queue.undelivered for queue in queues):
            _log.error("%s had not been delivered when the process exited", plural(left, "alert"))

    def _before_fork(self) -> None:
        """A child must not inherit an analysis, or an import, that is half done."""
        _forking.held = self._lock.acquire(timeout=PATIENCE_SECONDS)

    def _after_fork(self) -> None:
        if vars(_forking).pop("held", False):  # this module may have been loaded since the fork began
            self._lock.release()


_forking = threading.local()
checker = Checker()
atexit.register(checker._finish)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=checker._before_fork, after_in_parent=checker._after_fork, after_in_child=checker._start_afresh
    )

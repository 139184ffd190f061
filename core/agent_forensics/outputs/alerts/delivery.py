"""The way to one callback or webhook. Each has a thread while it is busy, so a slow one holds up no other."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable

from agent_forensics.outputs.alerts.payloads import Alert

_MOST_WAITING = 10_000

_log = logging.getLogger("agent_forensics")


class _Delivering(threading.local):
    now = False


delivering = _Delivering()  # whether this thread is inside a callback


class PostponedError(Exception):
    """Raised by `deliver`, to have the alerts back once `pause` allows."""


class DeliveryQueue:
    """Alerts that gather while `deliver` runs, or while `pause` says to wait, go out together."""

    def __init__(
        self, deliver: Callable[[list[Alert], Counter[str]], object], pause: Callable[[], float] = lambda: 0
    ) -> None:
        self._deliver = deliver
        self._pause = pause
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked child leaves its parent's alerts to its parent."""
        self._changed = threading.Condition()
        self._waiting: list[Alert] = []
        self._dropped: Counter[str] = Counter()
        self._in_hand = 0
        self._busy_since: float | None = None
        self._running = self._hurried = False

    @property
    def undelivered(self) -> int:
        return len(self._waiting) + self._dropped.total() + self._in_hand

    def send(self, alerts: list[Alert]) -> None:
        """Queues alerts and returns at once."""
        with self._changed:
            room = _MOST_WAITING - len(self._waiting)
            self._waiting += alerts[:room]
            self._dropped.update(alert["severity"] for alert in alerts[room:])
            if self._running:
                return
            self._running, self._busy_since = True, time.monotonic()
        try:
            threading.Thread(target=self._run, name="agent-forensics-delivery", daemon=True).start()
        except RuntimeError:  # no thread can start once the interpreter is exiting
            self._hurried = True
            self._run()

    def hurry(self) -> None:
        """Lifts the cap on floods, for the last message before the process exits."""
        with self._changed:
            self._hurried = True
            if self._running and self._busy_since is None:
                self._busy_since = time.monotonic()
            self._changed.notify_all()

    def busy(self, patience: float) -> bool:
        """Whether it is worth waiting for: at work, and not stuck for more than `patience` seconds."""
        since = self._busy_since
        return since is not None and time.monotonic() < since + patience

    def wait(self, patience: float, deadline: float) -> None:
        """Returns once it is not `busy`, or at a `time.monotonic` deadline."""
        with self._changed:
            while self.busy(patience) and time.monotonic() < deadline:
                self._changed.wait(0.05)

    def _run(self) -> None:
        delivering.now = True
        while batch := self._take():
            try:
                self._deliver(*batch)
            except PostponedError:
                with self._changed:
                    self._waiting[:0] = batch[0]
                    self._dropped += batch[1]
                    if self._hurried:  # the process is exiting, and counts them as undelivered
                        self._in_hand, self._running, self._busy_since = 0, False, None
                        break
            except BaseException:  # even sys.exit() in a callback must not strand the alerts after it
                _log.exception("an alert's callback failed")
        delivering.now = False

    def _take(self) -> tuple[list[Alert], Counter[str]] | None:
        with self._changed:
            self._in_hand = 0
            while self._waiting and not self._hurried and (pause := self._pause()):
                self._busy_since = None
                self._changed.wait(pause)
            if not self._waiting:
                self._running, self._busy_since = False, None
                self._changed.notify_all()
                return None
            batch = self._waiting, self._dropped
            self._in_hand, self._busy_since = self.undelivered, time.monotonic()
            self._waiting, self._dropped = [], Counter()
            return batch

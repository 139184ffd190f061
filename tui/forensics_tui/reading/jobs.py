"""Slow work, such as a search or a report, on a thread and a casefile of its own."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, NoReturn, TypeVar

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.progress import Progress
from forensics_tui.source import Source

T = TypeVar("T")
Deliver = Callable[[Callable[[], object]], None]  # has something called on the drawing thread

_LINGER_SECONDS = 30  # an idle lane then lets go of the sessions that it read


def reraise(error: Exception) -> NoReturn:
    """Makes a thread's fault the app's, so that it is never lost."""
    raise error


class _StoppedError(Exception):
    pass


class Job:
    """What work is given: a casefile, and the means to report and to be stopped."""

    casefile: Casefile

    def __init__(self, label: str, deliver: Deliver) -> None:
        self.label = label
        self.share: float | None = None
        self.started = time.monotonic()
        self.cancelled = False
        self._deliver = deliver

    @property
    def slow(self) -> bool:
        """Whether it has run long enough to be worth mentioning."""
        return time.monotonic() - self.started > 0.3

    def progress(self, done: int, total: int) -> None:
        """Raises if the job was cancelled."""
        self.share = min(done / total, 1) if total else None
        if self.cancelled:
            raise _StoppedError

    def exhaust(self, steps: Iterable[Progress]) -> None:
        """Runs a catch-up to its end."""
        for step in steps:
            self.progress(step.done, step.total)
        self.share = None

    def send(self, receive: Callable[[T], object], value: T) -> None:
        """Hands over a result, unless the job is cancelled before it arrives."""
        self._deliver(lambda: None if self.cancelled else receive(value))


class Lane:
    """Runs one job at a time; a new one cancels the last."""

    def __init__(self, source: Source, deliver: Deliver, failed: Callable[[ForensicsError], object]) -> None:
        self._source, self._deliver, self._failed = source, deliver, failed
        self._changed = threading.Condition()
        self._next: Callable[[Casefile], None] | None = None
        self._thread: threading.Thread | None = None
        self._closed = False
        self._tasks: set[asyncio.Task[None]] = set()
        self.job: Job | None = None  # until its result has been delivered

    def start(
        self,
        label: str,
        work: Callable[[Job], T],
        done: Callable[[T], object],
        failed: Callable[[ForensicsError], object] | None = None,
    ) -> None:
        """An empty label is for work that the user did not ask for, and is not told of."""
        self.cancel()
        self.job = job = Job(label, self._deliver)
        with self._changed:
            self._next = partial(self._run, job, work, done, failed or self._failed)
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="jobs", daemon=True)
                self._thread.start()
            self._changed.notify()

    def continue_on_loop(
        self,
        job: Job,
        work: Callable[[], Awaitable[T]],
        done: Callable[[T], object],
        failed: Callable[[ForensicsError], object],
    ) -> None:
        """Carries on a job that has just had its result, with work that waits instead of blocking."""

        async def run() -> None:
            try:
                self._finish(job, done, await work())
            except ForensicsError as error:
                self._finish(job, failed, error)
            except Exception as error:
                self._deliver(partial(reraise, error))

        self.job, task = job, asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def cancel(self) -> None:
        if self.job:
            self.job.cancelled, self.job = True, None
        for task in self._tasks:
            if not task.cancelling():  # a second time would cut its clean-up short
                task.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)
        with self._changed:
            self._closed, thread = True, self._thread
            self._changed.notify()
        if thread:
            thread.join(0.3)

    def _serve(self) -> None:
        try:
            run = self._take()
            while run:
                with self._source.open() as casefile:
                    run(casefile)
                    while (run := self._take()) and casefile.config is self._source.config:
                        run(casefile)
        except Exception as error:
            self._deliver(partial(reraise, error))

    def _take(self) -> Callable[[Casefile], None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next or self._closed, _LINGER_SECONDS)
            run, self._next = None if self._closed else self._next, None
            if run is None:
                self._thread = None
            return run

    def _run(
        self, job: Job, work: Callable[[Job], Any], done: Callable[[Any], object],
        failed: Callable[[ForensicsError], object], casefile: Casefile,
    ) -> None:  # fmt: skip
        job.casefile = casefile
        try:
            job.progress(0, 0)
            self._finish(job, done, work(job))
        except ForensicsError as error:
            self._finish(job, failed, error)
        except _StoppedError:
            pass

    def _finish(self, job: Job, receive: Callable[[T], object], result: T) -> None:
        def finish(value: T) -> None:
            self.job = None
            receive(value)

        job.send(finish, result)

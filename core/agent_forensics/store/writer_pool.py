"""Shares one writer per file across the process, and does its background work on one thread."""

import atexit
import logging
import os
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

from agent_forensics.errors import StoreError
from agent_forensics.store.chain import key_check
from agent_forensics.store.writer import Writer

_TICK_SECONDS = 0.05
_SYNC_SECONDS = 0.5  # which, with the sync itself, bounds what a power cut loses to about a second
_MAX_UNUSED = 8  # files kept open for a moment after their last user was dropped

_log = logging.getLogger("agent_forensics")


class WriterPool:
    """Its thread runs only while some writer has work left."""

    def __init__(self) -> None:
        self._users: dict[Writer, weakref.WeakSet[object]] = {}
        self._lock = threading.RLock()
        self.awake = False

    def acquire(self, user: object, path: Path, key: bytes | None) -> Writer:
        """The writer for a file. It stays open until `user` releases it or is collected."""
        with self._lock:
            writer = next((writer for writer in self._users if writer.path == path), None)
            if writer and key_check(writer.file.key) != key_check(key):
                if self._users[writer] or writer.waiting:
                    raise StoreError(f"{path} is already being written with another chain key")
                self._retire(writer)
                writer = None
            writer = writer or Writer(path, key)
            self._users.setdefault(writer, weakref.WeakSet()).add(user)
            for unused in [w for w, users in self._users.items() if not users][:-_MAX_UNUSED]:
                self._retire(unused)
        return writer

    def release(self, user: object, writer: Writer) -> None:
        """Closes the file if this was its last user."""
        with self._lock:
            if writer in self._users:
                self._users[writer].discard(user)
                self._retire(writer)

    def wake(self) -> None:
        """Makes sure that the thread is running."""
        # A finalizer may call this from within a commit, so it takes no lock unless it has to.
        if self.awake or sys.is_finalizing():  # by then, starting a thread would never return
            return
        with self._lock, suppress(RuntimeError):  # no thread can start once the interpreter is exiting
            if not self.awake:
                threading.Thread(target=self._run, name="agent-forensics", daemon=True).start()
                self.awake = True

    def _retire(self, writer: Writer) -> None:
        if not self._users[writer]:
            writer.close()
            if not writer.waiting:
                del self._users[writer]

    def _run(self) -> None:
        synced = time.monotonic()
        while True:
            time.sleep(_TICK_SECONDS)
            due = time.monotonic() - synced >= _SYNC_SECONDS
            for writer in list(self._users):
                try:
                    self._tend(writer, due)
                except Exception:
                    _log.exception("background work on %s failed", writer.path)
            if due:
                synced = time.monotonic()
                with self._lock:
                    # Cleared before looking, so that a write either is seen here or sees that and wakes us.
                    self.awake = False
                    if not any(
                        w.waiting or w.unsynced or w.unfolded or not users for w, users in self._users.items()
                    ):
                        return
                    self.awake = True

    def _tend(self, writer: Writer, due: bool) -> None:
        if writer.waiting:
            writer.flush(_TICK_SECONDS)
        if due and writer.unsynced:
            writer.adopt()
            writer.sync()
        elif due:
            with self._lock:
                if writer in self._users:
                    self._retire(writer)
            if writer.unfolded:  # the agent is resting, so the file alone can be made whole at no cost to it
                writer.checkpoint()
        if writer.overgrown:
            writer.sync()  # first, as it needs no lock
            writer.checkpoint()

    def close_all(self) -> None:
        """At exit: one last try for what is waiting."""
        for writer in list(self._users):
            writer.flush(1)
            writer.close()
            if writer.waiting:
                writer.abandon()

    def after_fork(self) -> None:
        """A child has no thread, and leaves its parent's queue to its parent."""
        self._lock, self.awake = threading.RLock(), False
        for writer in self._users:
            writer.start_afresh()


writer_pool = WriterPool()
atexit.register(writer_pool.close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=writer_pool.after_fork)

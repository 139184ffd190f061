"""Makes removed content really go: from the file's free space, its log, the spool and the sidecars."""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.index.folders import remove_sidecars
from agent_forensics.retention.removal import Progress
from agent_forensics.store import ledger, spool
from agent_forensics.store.database import beside, execute_by, sync
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.log_owner import FRAME_HEADER, LOG, LOG_HEADER, round_of
from agent_forensics.store.reader import Reader

SCRUB = "scrub"  # a ledger entry; its action is the generation up to which removed bytes are gone
PATIENCE_SECONDS = 15.0


class UnfinishedError(ForensicsError):
    """The work stopped before it was complete. Running the same command again goes on from there."""


def is_due(reader: Reader) -> bool:
    """Whether content was removed by a run that did not get to the end."""
    sql = """SELECT generation > coalesce((SELECT max(CAST(action AS INTEGER)) FROM events
                 WHERE session_id = ? AND ledger = 1 AND event_type = ? AND agent_id = file.id), 0)
             FROM file"""
    return bool(reader.query(sql, (ledger.WHOLE_FILE, SCRUB))[0][0])


def size_on_disk(path: Path) -> int:
    """The bytes of an evidence file and its log."""
    return sum(file.stat().st_size for file in (path, beside(path, LOG)) if file.exists())


def store_waiting_events(store: EventStore) -> None:
    """Moves what recorders left in the spool into the file, where it can be erased."""
    files = spool.files_for(store.path)
    began = {file.name[:20] for file in files}  # claiming a file keeps this much of its name

    def stored() -> bool:
        store.writer.adopt()
        return began.isdisjoint(file.name[:20] for file in spool.files_for(store.path))

    if files:
        _wait_for(stored, f"the events waiting in {files[0].parent} could not be stored")


def scrub(store: EventStore, progress: Progress) -> None:
    """Raises UnfinishedError unless every byte removed so far is gone."""
    head = store.reader.head()
    try:
        _rebuild(store, progress)
        progress("Waiting for readers", 0, 0)
        _empty_log(store)
        # Last, as a viewer may have been filling one from what it read earlier.
        remove_sidecars(store.path, head.file_id)
    except (StoreError, OSError, UnfinishedError) as error:
        raise UnfinishedError(f"removed content may still be on disk: {error}") from error
    done = ledger.entry(SCRUB, str(head.generation))
    done.agent_id = head.file_id  # an export carries the entry to files that it says nothing about
    store.append([done], ledger=True)


def _rebuild(store: EventStore, progress: Progress) -> None:
    """Only VACUUM both shrinks the file and drops the stale copies that SQLite leaves inside pages."""
    stopped: list[BaseException] = []

    def tick() -> bool:
        try:
            progress("Rebuilding the file", 0, 0)
        except BaseException as error:  # the sqlite3 module would swallow it
            stopped.append(error)
        return bool(stopped)

    with store.writer.exclusive() as deadline:
        connection = store.writer.file.open(deadline)
        connection.set_progress_handler(tick, 200_000)
        try:
            execute_by(deadline, connection, "VACUUM")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
                raise (stopped or [KeyboardInterrupt()])[0] from None
            raise
        finally:
            connection.set_progress_handler(None, 0)


def _empty_log(store: EventStore) -> None:
    """Has the log start over, then cuts off the frames of its earlier round.

    A TRUNCATE checkpoint would do both, but when it cannot get the write lock it runs beside the commit
    that has it, which before SQLite 3.51.3 can lose that commit.
    """
    log = beside(store.path, LOG)
    with store.edit():
        old_round = round_of(log)

    def emptied() -> bool:
        with store.edit() as connection:
            # The first write after a complete checkpoint starts the log over, if nobody is reading it.
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            connection.execute(f"PRAGMA user_version = {version}")
        with store.edit() as connection:
            done = store.writer.file.copy_log(connection, timeout=1)
            if done.busy or round_of(log) == old_round:
                return False
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
            with log.open("r+b") as file:  # SQLite holds no lock on the log itself, so closing drops none
                file.truncate(LOG_HEADER + done.frames * (FRAME_HEADER + page_size))
                sync(file.fileno())
            return True

    _wait_for(emptied, "another program is in the middle of reading the file; let it finish or close it")


def _wait_for(done: Callable[[], bool], otherwise: str) -> None:
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.005
    while not done():
        if time.monotonic() > deadline:
            raise UnfinishedError(otherwise)
        time.sleep(pause)
        pause = min(pause * 2, 0.1)

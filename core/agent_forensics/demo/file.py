"""Writes the demo's file, and keeps the demo out of any file that holds real evidence."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from agent_forensics.demo.afternoon import record_afternoon, record_live
from agent_forensics.demo.shop import APP
from agent_forensics.errors import ForensicsError, MissingFileError, StoreError
from agent_forensics.store.reader import Reader

_SESSIONS = """SELECT coalesce(max(event_type = 'prompt_state' AND instr(body, ?) > 0), 0)
               FROM events WHERE ledger = 0 GROUP BY session_id"""


def write_demo(path: str | os.PathLike[str]) -> int:
    """Writes the afternoon in place of an earlier demo or of nothing, and returns its number of sessions."""
    path = Path(path).expanduser().resolve()
    _demo_sessions(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".demo-") as folder:
            draft, packed = Path(folder, "draft.db"), Path(folder, "packed.db")
            count = record_afternoon(draft)
            # The copy has no write-ahead log, so it opens from a read-only folder.
            with closing(sqlite3.connect(draft)) as connection:
                packed.touch(0o600)
                connection.execute("VACUUM INTO ?", (str(packed),))
            _demo_sessions(path)
            for suffix in ("-wal", "-shm"):  # SQLite would apply the old file's log to the new one
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            packed.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
    return count


def extend_demo(path: str | os.PathLike[str]) -> Iterator[str]:
    """Records in real time, without end, after the afternoon. Yields each session's name as it begins."""
    path = Path(path).expanduser().resolve()
    return record_live(path, _demo_sessions(path) or write_demo(path))


def _demo_sessions(path: Path) -> int:
    """How many sessions a demo file has; raises if the file holds anything else."""
    refusal = f"{path} is not a demo, so it was left alone: choose another path with --db"
    with closing(Reader(path)) as reader:
        try:
            ours = [row[0] for row in reader.query(_SESSIONS, (f'"app":"{APP}"',))]
        except MissingFileError:
            ours = []
        except StoreError as error:
            raise ForensicsError(refusal) from error
        if not all(ours) or reader.waiting():
            raise ForensicsError(refusal)
    return len(ours)

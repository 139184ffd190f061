"""Files that hold recorded text: private, whole or absent, and never in the place of evidence."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from agent_forensics.errors import ForensicsError

_PLAIN = re.compile(r"[a-z0-9_-][a-z0-9._-]{0,79}")
_LOG_SUFFIX = re.compile(r"(?<=.)-(?:wal|shm|journal)$")


def file_name(name: str) -> str:
    """Safe on any file system, and different for different names even where case does not count."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^\w-]+", "-", name[:200]).strip("-")[:40]
    return f"{readable}~{sha256(name.encode(errors='backslashreplace')).hexdigest()[:12]}"


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty private file that takes the place of `path` if the block ends well."""
    try:
        path = path.expanduser().resolve()
        _refuse_database(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".forensics-", suffix=".part")
        os.close(handle)
        draft = Path(name)
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ForensicsError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def private_file(path: Path) -> Iterator[BinaryIO]:
    """A stream to a `draft_of` the path. A pipe or a device cannot be replaced, so it is written directly."""
    if path.is_fifo() or path.is_char_device():
        with path.open("wb") as stream:
            yield stream
    else:
        with draft_of(path) as draft, draft.open("wb") as stream:
            yield stream


def _refuse_database(path: Path) -> None:
    import sqlite3
    from contextlib import closing

    from agent_forensics.store.database import connect

    if path.exists() and not path.is_file():
        raise ForensicsError(f"cannot write {path}: it is not a file")
    main = path.with_name(_LOG_SUFFIX.sub("", path.name))
    if not main.is_file() or not main.stat().st_size:
        return
    # Asked of SQLite, because opening and closing a live database ourselves would drop this process's locks.
    try:
        with closing(connect(main, "ro&immutable=1")) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return
    raise ForensicsError(f"{path} holds a database, which is never overwritten: choose another name")

"""Tells whether a write-ahead log still belongs to the file beside it.

SQLite pairs the two by name alone, and applies a log to whatever has that name. So writers keep
`FILE-owner`, which says what the file held when the log was last copied into it.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from agent_forensics.store import chain, schema
from agent_forensics.store.database import MALFORMED, beside, connect, identity

LOG, INDEX, OWNER = "-wal", "-shm", "-owner"
LOG_HEADER, FRAME_HEADER = 32, 24

_OWNER_BYTES = 400  # always the same, so that one write replaces all of it
_ALONE = "ro&immutable=1"  # this opens the file without its log
_NO_FILE = "none"
_FIRST_PAGES = 8192  # the pages that hold the file's id


class Contents(NamedTuple):
    """What a file holds without its log."""

    file_id: str
    seq: int
    link: str
    layout: tuple[int, int]  # the size and the schema's version, which tell a rebuilt copy from the file


class Owner(msgspec.Struct, frozen=True):
    contents: Contents
    inode: int
    log_inode: int
    index_inode: int
    copying: bool = False  # a checkpoint began, and has not got to the end
    copied: tuple[str, int] = ("", 0)  # the round of the log, and how many of its frames the file has


def owner_of(path: Path) -> Owner | None:
    """The owner of the log that is at a file's name; None if there is no log, or nobody has claimed it."""
    try:
        owner = msgspec.json.decode(beside(path, OWNER).read_bytes(), type=Owner)
    except (OSError, msgspec.DecodeError):
        return None
    # SQLite deletes the log, but not its index, of a file that is empty, as at the start of a copy.
    same = inode(beside(path, LOG)) == owner.log_inode or inode(beside(path, INDEX)) == owner.index_inode
    return owner if same else None


def claim(path: Path, file_id: str, frames: int = 0) -> bool:
    """Notes that the log is this file's and is copied up to a frame, if it can. Hold the write lock."""
    with suppress(OSError, sqlite3.Error):
        if (contents := contents_of(path)) and contents.file_id == file_id:
            log, index = beside(path, LOG), inode(beside(path, INDEX))
            _write(path, Owner(contents, inode(path), inode(log), index, copied=(round_of(log), frames)))
            return True
    return False


def begin_copying(path: Path) -> None:
    """Call before a checkpoint, during which the file alone is not whole."""
    if (owner := owner_of(path)) and not owner.copying:
        with suppress(OSError):
            _write(path, msgspec.structs.replace(owner, copying=True))


def disown(path: Path, owner: Owner) -> None:
    """From now on the log is no file's, even if a copy that is under way ends as the file that it was."""
    _write(path, msgspec.structs.replace(owner, contents=owner.contents._replace(file_id=_NO_FILE)))


def is_foreign(path: Path, owner: Owner) -> bool:
    """Whether the file is not one that the log can be applied to. In doubt, it is not foreign."""
    try:
        size, base = path.stat().st_size, owner.contents
    except OSError:
        return True
    if size < _FIRST_PAGES or base.file_id == _NO_FILE:
        return True
    found = contents_of(path)
    if (found.file_id if found else file_id_of(path)) not in (base.file_id, None):
        return not (found and _log_follows(path, found))  # it may have been put here with a log of its own
    if found is None:  # a checkpoint is under way, or else a copy
        strange = size < base.layout[0]
    elif found == base or (found.seq == base.seq and found.link == base.link and owner.copying):
        strange = False
    else:  # an earlier copy of this same file, or one that went its own way
        strange = (found.seq <= base.seq or not _log_agrees(path, base.seq + 1, found.seq)) and _is_sound(
            path
        )
    return strange and owner_of(path) == owner


def has_news(path: Path, owner: Owner | None) -> bool:
    """Whether the log at a file's name may hold commits that were never copied out of it."""
    try:
        with beside(path, LOG).open("rb") as log:
            header = log.read(LOG_HEADER)
            salts, page_size = header[16:24], int.from_bytes(header[8:12])
            frames = owner.copied[1] if owner and owner.copied[0] == salts.hex() else 0
            log.seek(LOG_HEADER + frames * (FRAME_HEADER + page_size))
            return bool(salts) and log.read(FRAME_HEADER)[8:16] == salts
    except FileNotFoundError:
        return False


def round_of(log: Path) -> str:
    """The salts in the log's header, which change whenever it starts over."""
    with log.open("rb") as file:  # SQLite holds no lock on the log itself, so closing drops none
        return file.read(LOG_HEADER)[16:24].hex()


def inode(path: Path) -> int:
    """Without the device, whose number can change at a restart; 0 if there is no file."""
    return (identity(path) or (0, 0))[1]


def contents_of(path: Path) -> Contents | None:
    """None if the file cannot be read by itself."""
    with suppress(OSError, sqlite3.Error, TypeError), closing(connect(path, _ALONE)) as connection:
        file_id, _, seq, link = connection.execute(schema.HEAD).fetchone()
        (version,) = connection.execute("PRAGMA schema_version").fetchone()
        return Contents(file_id, seq or 0, (link or b"").hex(), (path.stat().st_size, version))
    return None


def file_id_of(path: Path) -> str | None:
    """Empty for what is no evidence file, and None if there is no telling."""
    try:
        with closing(connect(path, _ALONE)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that is half copied
            if connection.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                return ""
            return str(connection.execute("SELECT id FROM file").fetchone()[0])
    except (sqlite3.Error, TypeError) as error:
        return "" if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB else None


def _log_follows(path: Path, contents: Contents) -> bool:
    """Whether the log has an event that is chained to the file's last."""
    previous = bytes.fromhex(contents.link) or chain.first_link(contents.file_id)
    sql = f"SELECT {chain.LINKED}, digest, link FROM events WHERE seq = ?"
    with suppress(sqlite3.Error, *MALFORMED), closing(connect(path, "ro", timeout=0.05)) as connection:
        *columns, digest, link = connection.execute(sql, (contents.seq + 1,)).fetchone()
        return link in (
            chain.next_link(previous, tuple(columns), digest, key) for key in (None, chain.chain_key())
        )
    return False


def _log_agrees(path: Path, *seqs: int) -> bool:
    """Whether some events are the same with the log as without it."""

    def links(mode: str) -> list[tuple[bytes]]:
        with closing(connect(path, mode, timeout=0.05)) as connection:
            sql = "SELECT link FROM events WHERE seq = ?"
            return [row for seq in seqs for row in connection.execute(sql, (seq,))]

    try:
        return links(_ALONE) == links("ro")
    except sqlite3.Error as error:
        return error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT


def _is_sound(path: Path) -> bool:
    """A file that has been given only part of its log is not, and needs the rest."""
    with suppress(sqlite3.Error), closing(connect(path, _ALONE)) as connection:
        return bool(connection.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)])
    return False


def _write(path: Path, owner: Owner) -> None:
    descriptor = os.open(beside(path, OWNER), os.O_CREAT | os.O_WRONLY, path.stat().st_mode & 0o666)
    try:
        os.write(descriptor, msgspec.json.encode(owner).ljust(_OWNER_BYTES))
    finally:
        os.close(descriptor)

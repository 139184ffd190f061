"""Parts a write-ahead log from a file that is not its own, and takes it to the one that is.

A log that may hold events is never deleted. Until its file turns up, it is `FILE.orphan-XXXX-wal`.
"""

import logging
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from agent_forensics.errors import BusyError
from agent_forensics.store.database import beside, connect, create_private, stamp
from agent_forensics.store.log_owner import (
    INDEX,
    LOG,
    OWNER,
    Owner,
    disown,
    file_id_of,
    has_news,
    inode,
    is_foreign,
    owner_of,
)

ORPHAN = ".orphan-"
_COPY_PAUSE_SECONDS = 2  # a file that stays empty for so long was emptied, and is not being copied to

_log = logging.getLogger("agent_forensics")


def clear_the_way(path: Path, deadline: float) -> None:
    """Leaves no log at a file's name that is not its own. Raises BusyError while it is being copied to."""
    if not _is_mismatched(path):
        return
    with _folder_lock(path.parent, deadline):
        if not _is_mismatched(path):
            return
        owner = owner_of(path)
        if not owner or not path.exists():
            _set_aside(path, owner)
        elif not is_foreign(path, owner):  # an exact copy has taken the file's place
            beside(path, INDEX).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                _renew(beside(path, LOG))
            beside(path, OWNER).unlink(missing_ok=True)
        elif inode(path) != owner.inode:
            _set_aside(path, owner)
        else:
            _part_in_place(path, owner)


def fetch_log(path: Path) -> None:
    """Brings a file the log that stayed behind when it was renamed within its folder."""
    with suppress(OSError, BusyError):  # the folder may be read-only
        owner = owner_of(path)
        has_own = has_news(path, None) and (not owner or owner.inode == inode(path))
        if not has_own and _former_name(path):
            with _folder_lock(path.parent, time.monotonic() + 1):
                if former := _former_name(path):
                    _set_aside(path, owner_of(path))  # the log of a file that this one replaced
                    _move_log(former, path)


def drop_unused_owner(path: Path) -> None:
    """Without a log it says nothing, and the next log might be taken for the one that it describes."""
    if not (beside(path, LOG).exists() or beside(path, INDEX).exists()):
        with suppress(OSError):
            beside(path, OWNER).unlink()


def _is_mismatched(path: Path) -> bool:
    if owner := owner_of(path):
        return inode(path) != owner.inode or is_foreign(path, owner)
    return beside(path, LOG).exists() and not path.exists()


def _former_name(path: Path) -> Path | None:
    own = inode(path)
    for name in os.listdir(path.parent):  # noqa: PTH208 (a Path for each of many names is slow)
        if name.endswith(OWNER) and name != OWNER:
            former = path.with_name(name.removesuffix(OWNER))
            owner = owner_of(former)
            moved = owner and owner.inode == own != inode(former)
            if owner and moved and has_news(former, owner) and file_id_of(path) == owner.contents.file_id:
                return former
    return None


def _set_aside(path: Path, owner: Owner | None) -> None:
    if has_news(path, owner):
        _move_log(path, _new_orphan(path))
    else:
        _remove_log(path)


def _part_in_place(path: Path, owner: Owner) -> None:
    """The file was overwritten, so connections to the old one are connected to the new one too."""
    import shutil

    disown(path, owner)
    if has_news(path, owner):
        with suppress(OSError):  # on a full disk, the file that the user put here comes first
            create_private(copy := beside(_new_orphan(path), LOG))
            shutil.copyfile(beside(path, LOG), copy)
    with suppress(FileNotFoundError):
        os.truncate(beside(path, LOG), 0)  # or the last of those connections would apply it as it closes
    _renew(path)
    _remove_log(path)


def _renew(path: Path) -> None:
    """Puts a copy in a file's place, which leaves those who have it open with one that no longer matters."""
    import shutil

    before = stamp(path)
    time.sleep(0.01)
    if stamp(path) != before or (not path.name.endswith(LOG) and _is_half_copied(path)):
        raise BusyError(f"{path} is cut short, or another file is being copied over it")
    draft = beside(path, ".copy")
    try:
        create_private(draft)
        shutil.copy2(path, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if stamp(path) != before:
            raise BusyError(f"another file is being copied over {path}")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_half_copied(path: Path) -> bool:
    status = path.stat()
    if not status.st_size:
        return abs(time.time() - status.st_mtime) < _COPY_PAUSE_SECONDS
    try:
        with closing(connect(path, "ro&immutable=1")) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT
    return False


def _new_orphan(path: Path) -> Path:
    orphan = beside(path, ORPHAN + os.urandom(4).hex())
    _log.warning(
        "the file that was at %s left its newest events behind. They are kept in %s%s, and "
        "`forensics recover --db THAT-FILE --log` with that name puts the two together", path, orphan, LOG,
    )  # fmt: skip
    return orphan


def _move_log(source: Path, target: Path) -> None:
    """The log's index goes along, so that a writer that still has both open stays in step with others."""
    for suffix in (INDEX, LOG, OWNER):
        try:
            beside(source, suffix).replace(beside(target, suffix))
        except FileNotFoundError:
            beside(target, suffix).unlink(missing_ok=True)


def _remove_log(path: Path) -> None:
    for suffix in (INDEX, LOG, OWNER):
        beside(path, suffix).unlink(missing_ok=True)


@contextmanager
def _folder_lock(folder: Path, deadline: float) -> Iterator[None]:
    """Without it, a process could set aside the new log that another has just started."""
    if sys.platform == "win32":  # Windows cannot move a log that is in use
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise BusyError(f"another program has locked {folder}") from None
                time.sleep(0.002)
        yield
    finally:
        os.close(descriptor)

"""Where sidecars are, so that an erasure finds them all, also after their evidence file has moved."""

import os
import random
import re
import sqlite3
import time
import weakref
from collections.abc import Hashable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from agent_forensics import forks
from agent_forensics.model.records import digest_of
from agent_forensics.store.database import beside, connect, create_private
from agent_forensics.store.places import Scratch, state_folder

_SUFFIX = ".index"
_SIDECAR = re.compile(r"[a-z]+-[0-9a-f]{10}\.db")
_SWEEP_CHANCE = 0.02


def sidecar_folder(evidence: Path) -> Path:
    """Where an evidence file's derived data is, if its folder can be written."""
    return beside(evidence, _SUFFIX)


_scratches: weakref.WeakValueDictionary[Hashable, Scratch] = weakref.WeakValueDictionary()
_scratches_lock = forks.Lock()


def scratch_for(key: Hashable) -> Scratch:
    """A process has one for each key, as its threads read what the others index."""
    with _scratches_lock:
        scratch = _scratches[key] = _scratches.get(key) or Scratch()
        return scratch


def remember_folder(folder: Path, file_id: str) -> None:
    """Notes, among the user's own state, that a folder has sidecars of some evidence."""
    with suppress(OSError, RuntimeError):
        notes = state_folder("indexes")
        notes.mkdir(0o700, parents=True, exist_ok=True)
        note = notes / f"{_short(file_id)}-{_short(str(folder))}"
        if create_private(note):
            note.write_bytes(os.fsencode(folder))
            for other in notes.iterdir() if random.random() < _SWEEP_CHANCE else ():
                if not _folder_in(other).exists():
                    other.unlink()


def remove_sidecars(evidence: Path, file_id: str) -> None:
    """Deletes all data derived from some evidence. Whoever has it open notices, and starts again."""
    own = sidecar_folder(evidence)
    files = list(own.glob("*"))
    for folder in {*evidence.parent.glob(f"*{_SUFFIX}"), *_remembered(file_id)} - {own}:
        files += _files_derived_from(file_id, folder)
    if stuck := [path for path in files if not _removed(path)]:
        raise OSError(f"{stuck[0]} cannot be deleted; close any viewer that has it open")


def _remembered(file_id: str) -> Iterator[Path]:
    with suppress(OSError, RuntimeError):
        yield from map(_folder_in, state_folder("indexes").glob(f"{_short(file_id)}-*"))


def _files_derived_from(file_id: str, folder: Path) -> Iterator[Path]:
    """A sidecar that cannot say what it describes counts too, since it could be anything."""
    for name in {found[0] for path in folder.glob("*.db*") if (found := _SIDECAR.match(path.name))}:
        described = None
        with suppress(sqlite3.Error), closing(connect(folder / name, "ro")) as connection:
            described = connection.execute("SELECT file_id FROM built").fetchone()
        if described in (None, (file_id,)):
            yield from folder.glob(f"{name}*")


def _removed(path: Path) -> bool:
    """Windows does not delete a file that a viewer has open, but does let it be emptied."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if path.name.endswith("-shm"):  # it is mapped, and holds no text
            return True
        with suppress(OSError):
            os.truncate(path, 0)
            time.sleep(0.1)  # a viewer in the middle of a transaction writes to it again
            return not path.stat().st_size
        return False
    return True


def _folder_in(note: Path) -> Path:
    return Path(os.fsdecode(note.read_bytes()) or note)  # it is empty while it is being written


def _short(text: str) -> str:
    return digest_of(os.fsencode(text)).hex()[:16]

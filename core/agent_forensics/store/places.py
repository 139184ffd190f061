"""Folders of ours that are not beside an evidence file."""

import os
import weakref
from collections.abc import Callable
from pathlib import Path

import platformdirs


def state_folder(name: str) -> Path:
    """One of the user's own, which may not exist yet. Raises RuntimeError if the user has no home."""
    return platformdirs.user_state_path("forensics-tui") / name


class Scratch:
    """A private folder that is deleted as soon as nothing holds this object, as it has recorded text."""

    def __init__(self) -> None:
        import shutil
        import tempfile

        self.path = Path(tempfile.mkdtemp(prefix="forensics-"))
        weakref.finalize(self, _remove, shutil.rmtree, self.path, os.getpid())


def _remove(rmtree: Callable[..., None], folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not when a forked child ends
        rmtree(folder, ignore_errors=True)

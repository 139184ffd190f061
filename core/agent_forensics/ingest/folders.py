"""The files that named paths stand for."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.bundles import is_event_file

_SUFFIXES = {
    ".json", ".jsonl", ".ndjson", ".log", ".pb", ".binpb", ".gz", ".db", ".sqlite", ".sqlite3", ".traj",
    ".eval",
}  # fmt: skip


class Input(NamedTuple):
    path: Path
    named: bool  # by the user; otherwise it was found in a folder, and may well be something else


def check_exist(paths: Iterable[Path]) -> None:
    """Raises ForensicsError for the first path that is not there."""
    for path in paths:
        if not path.exists():
            raise ForensicsError(f"{path} does not exist")


def is_opencode_storage(folder: Path) -> bool:
    """Whether a folder holds sessions as opencode once kept them, in a file for each message and part."""
    return (folder / "part").is_dir() and any(folder.glob("message/*/msg*.json"))


def inputs_in(paths: Iterable[Path], entered: Callable[[str], object] = lambda _: None) -> Iterator[Input]:
    """Files as they are named, and those in each folder by name. Links to folders are not followed."""
    for path in paths:
        if not path.is_dir():
            yield Input(path, named=True)
            continue
        for folder, subfolders, names in os.walk(path):
            entered(folder)
            subfolders[:] = sorted(
                name for name in subfolders if name not in (".git", ".venv", "node_modules")
            )
            if "part" in subfolders and is_opencode_storage(Path(folder)):
                subfolders.clear()
                yield Input(Path(folder), named=False)
                continue
            if any(is_event_file(Path(folder, name)) for name in sorted(names)[:5]):
                yield Input(Path(folder), named=False)  # its files are one conversation
                continue
            for name in sorted(names):
                file = Path(folder, name)
                if file.suffix.lower() in _SUFFIXES and file.is_file():
                    yield Input(file, named=False)

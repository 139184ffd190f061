"""Notices when a file that a custom detector has read is changed, so that it is asked again."""

import functools
import os
import sys
import threading
from dataclasses import replace
from typing import Any

from agent_forensics.analysis.config import Config, CustomDetector
from agent_forensics.model.events import Event
from agent_forensics.store.database import Stamp, stamp

_READS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect"})  # Python's audit events


class _Running(threading.local):
    files: dict[str, Stamp | None] | None = None


_running = _Running()


class DetectorInputs:
    """`config` is the given one, with detectors that note each file that they open."""

    def __init__(self, config: Config) -> None:
        self._files: dict[str, Stamp | None] = {}
        self.config = config
        if config.detectors:
            _listen()
            self.config = replace(config, detectors=tuple(map(self._noting, config.detectors)))

    def changed(self) -> bool:
        """Whether any file is other than it was when it was read. After a change, it starts over."""
        if changed := any(stamp(name) != seen for name, seen in list(self._files.items())):
            self._files.clear()
        return changed

    def _noting(self, detector: CustomDetector) -> CustomDetector:
        def noting(events: list[Event]) -> list[dict[str, Any]]:
            outer, _running.files = _running.files, self._files
            try:
                return list(detector(events) or ())
            finally:
                _running.files = outer

        noting.__name__ = getattr(detector, "__name__", type(detector).__name__)
        return noting


@functools.cache
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _READS and (files := _running.files) is not None:
        path, *more = arguments
        writes = event == "open" and more[1] & os.O_WRONLY
        if isinstance(path, str | bytes | os.PathLike) and not writes:
            name = os.fsdecode(path)
            for each in (name, name + "-wal") if event == "sqlite3.connect" else (name,):
                files.setdefault(each, stamp(each))

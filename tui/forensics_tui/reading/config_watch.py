"""Reads forensics.toml again whenever it is saved."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from agent_forensics.analysis.config import Config, load_config
from agent_forensics.errors import ForensicsError
from agent_forensics.policy import Sessions
from agent_forensics.store.database import stamp
from forensics_tui.reading.jobs import Deliver
from forensics_tui.source import Source

_START_SECONDS = 0.5  # the first screen comes before this import
_LOOK_ANYWAY_MS = 2000  # a link's target, or a file on a network disk, changes without a word


class ConfigWatch(threading.Thread):
    """`tell` hears of each new configuration, or of why the file cannot be used."""

    def __init__(
        self, source: Source, deliver: Deliver, tell: Callable[[Config | ForensicsError], None]
    ) -> None:
        super().__init__(name="config", daemon=True)
        self._source, self._deliver, self._tell = source, deliver, tell
        self._file = source.config_path
        self._seen = stamp(self._file)
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join(2)

    def run(self) -> None:
        if self._stopping.wait(_START_SECONDS):
            return
        from watchfiles import watch

        # An editor saves by replacing the file, so its folder is watched.
        changes = watch(
            self._file.parent, watch_filter=lambda _, path: Path(path).name == self._file.name,
            recursive=False, debounce=400, step=100, stop_event=self._stopping,
            rust_timeout=_LOOK_ANYWAY_MS, yield_on_timeout=True,
        )  # fmt: skip
        try:
            self._look()
            for _ in changes:
                self._look()
        except (OSError, RuntimeError) as error:
            problem = ForensicsError(f"{self._source.config_path} is not being watched for changes: {error}")
            self._deliver(partial(self._tell, problem))

    def _look(self) -> None:
        seen, self._seen = self._seen, stamp(self._file)
        if seen != self._seen:
            try:
                Sessions(config := load_config(self._source.config_file))  # which checks its rules
            except ForensicsError as error:
                self._deliver(partial(self._tell, error))
            else:
                self._deliver(partial(self._tell, config))

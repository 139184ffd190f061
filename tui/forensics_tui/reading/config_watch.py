"""Reads forensics.toml again whenever it is saved."""

import threading
from collections.abc import Callable
from functools import partial

from agent_forensics.analysis.config import Config, load_config
from agent_forensics.errors import ForensicsError
from agent_forensics.policy import Sessions
from agent_forensics.store.database import stamp
from agent_forensics.wakeups import Wakeups
from forensics_tui.reading.jobs import Deliver
from forensics_tui.source import Source

_LEAST_PAUSE = 0.25
_SAVING_SECONDS = 0.1  # an editor empties or removes a file before it writes the new text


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
        self._wakeups = Wakeups()

    def stop(self) -> None:
        self._stopping.set()
        self._wakeups.wake()
        if self.is_alive():
            self.join(2)

    def run(self) -> None:
        with self._wakeups:
            self._wakeups.watch([self._file])
            while not self._stopping.is_set():
                self._wakeups.sleep(_LEAST_PAUSE)
                if stamp(self._file) != self._seen and not self._stopping.wait(_SAVING_SECONDS):
                    self._seen = stamp(self._file)
                    self._deliver(partial(self._tell, self._read()))

    def _read(self) -> Config | ForensicsError:
        try:
            Sessions(config := load_config(self._source.config_file))  # which checks its rules
        except ForensicsError as error:
            return error
        return config

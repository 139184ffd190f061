"""Indexes a large backlog in a process of low priority, as a thread would take turns from the keys."""

import os
import subprocess
import sys
import threading

from agent_forensics.analysis.config import load_config
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.progress import Progress
from forensics_tui.source import Source

_WORTH_A_PROCESS = 30_000  # events


class Backlog:
    """Only ever a help: whatever the process leaves undone, the next `catch_up` does."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._process: subprocess.Popen[str] | None = None
        self.running = False
        self.left = 0

    def take_over(self, progress: Progress) -> bool:
        """Starts the process, once, if there is enough to do and an index that two can share."""
        file, left = self._source.file, progress.total - progress.done
        if (
            self._process
            or left < _WORTH_A_PROCESS
            or not file
            or self._source.config.detectors
            or not os.access(sidecar_folder(file), os.W_OK)
        ):
            return self.running
        # -P keeps the current folder, which may be anyone's, off the import path.
        command = [sys.executable, "-P", "-m", __name__, str(file), self._source.config_file or ""]
        self._process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.running, self.left = True, left
        threading.Thread(target=self._listen, args=[self._process], daemon=True).start()
        return True

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listen(self, process: "subprocess.Popen[str]") -> None:
        with process:
            for line in process.stdout or ():
                if line.strip().isdigit():  # a custom detector may print
                    self.left = int(line)
        self.running = False


def _index(path: str, config_file: str) -> None:
    if hasattr(os, "nice"):
        os.nice(15)
    with Casefile(path, load_config(config_file or None)) as casefile:
        for progress in casefile.catch_up():
            print(progress.total - progress.done, flush=True)  # fails, and so ends this, once the app is gone


if __name__ == "__main__":
    try:
        _index(*sys.argv[1:])
    except (ForensicsError, BrokenPipeError):
        sys.exit(1)

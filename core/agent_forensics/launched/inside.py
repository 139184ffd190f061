"""Sets up a process under `forensics run`. One that never imports a model's client loads no recorder."""

import atexit
import logging
import os
import sys
import threading
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agent_forensics.errors import ForensicsError
from agent_forensics.recording.patching import when_imported

if TYPE_CHECKING:
    from agent_forensics.forensics import Forensics

_BEGUN = "FORENSICS_RUN_BEGUN"

_log = logging.getLogger("agent_forensics")


def prepare(run: dict[str, Any]) -> None:
    """`run` is what the supervisor left in the environment."""
    process = _Process(run["settings"], is_first=not os.environ.get(_BEGUN))
    os.environ[_BEGUN] = "1"
    when_imported("agent_forensics.recording.blocks", lambda blocks: blocks.set_default(process.recorder))
    for sdk in ("openai", "anthropic"):
        when_imported(f"{sdk}._base_client", _instrument)
    process.hear_of_crashes()


def _instrument(_: ModuleType) -> None:
    from agent_forensics.integrations.clients import instrument

    instrument()


class _Process:
    def __init__(self, settings: dict[str, Any], *, is_first: bool) -> None:
        self._settings = settings
        self._is_first = is_first
        self._made: dict[str, Forensics] = {}

    def recorder(self) -> "Forensics | None":
        from agent_forensics.forensics import Forensics

        try:
            if "recorder" not in self._made:
                recorder = Forensics(**self._settings)
                recorder.origin.is_program = True
                self._made.setdefault("recorder", recorder)
            return self._made["recorder"]
        except ForensicsError as error:
            _log.error("a call was not recorded: %s", error)
            return None

    def hear_of_crashes(self) -> None:
        report = threading.excepthook

        def record_and_report(crash: threading.ExceptHookArgs) -> None:
            self._record(crash.exc_value)
            report(crash)

        threading.excepthook = record_and_report
        atexit.register(self._exit)

    def _exit(self) -> None:
        # Not `sys.excepthook`, which libraries replace. A test runner sets these too, for what it has caught.
        error, trace = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
        if (trace is None or trace.tb_frame.f_back is None) and not hasattr(sys, "ps1"):
            self._record(error)
        for recorder in self._made.values():
            recorder.close()

    def _record(self, error: BaseException | None) -> None:
        """A script that the agent runs as a tool may fail without the agent failing."""
        if isinstance(error, Exception) and (self._is_first or self._made) and (f := self.recorder()):
            f.turns.held_answer = None
            f.error(type(error).__name__, reasoning="Nothing caught this exception.", error=error)

"""Where a recorder's times come from."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from agent_forensics.model.events import now_iso


@dataclass(frozen=True, slots=True)
class Clock:
    """The real time, unless a simulation brings its own."""

    now: Callable[[], str] = now_iso
    counter: Callable[[], float] = time.perf_counter  # seconds, for durations

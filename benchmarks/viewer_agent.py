"""An agent for the viewer to keep up with: `python -m benchmarks.viewer_agent DB RATE [SESSION]`."""

import itertools
import sys
import time

from agent_forensics import Forensics
from benchmarks import workload


def record(path: str, rate: float, session: str | None) -> None:
    """Records so many events a second until it is stopped, into one session or into many short ones."""
    started, events = time.monotonic(), 0
    with Forensics(db_path=path) as f:
        for number in itertools.count():
            f.session = session or f"live-{int(started)}-{number}"
            for method, keywords in workload.calls(number * 100):  # none of these holds the needle
                getattr(f, method)(**keywords)
                events += 2
                time.sleep(max(started + events / rate - time.monotonic(), 0))


if __name__ == "__main__":
    record(sys.argv[1], float(sys.argv[2]), next(iter(sys.argv[3:]), None))

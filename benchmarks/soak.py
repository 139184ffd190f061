"""An agent writes and the app follows it, for an hour: `python -m benchmarks.soak [MINUTES]`. Linux only."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support import ROOT, Row, print_rows
from benchmarks.viewer_terminal import Terminal

RATE = 100
SAMPLES = 120


def gauges(name: str, pid: int) -> dict[str, float]:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        f"{name}'s memory, MiB": int(status["VmRSS"].split()[0]) / 1024,
        f"{name}'s handles": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        f"{name}'s threads": int(status["Threads"]),
    }


def rows(minutes: float = 60) -> Iterator[Row]:
    samples = []
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "soak.db")
        agent = subprocess.Popen([sys.executable, "-m", "benchmarks.viewer_agent", db, str(RATE)], cwd=ROOT)
        try:
            with Terminal([Path(sys.executable).with_name("forensics-tui"), "--db", db]) as terminal:
                terminal.until("LIVE")
                for _ in range(SAMPLES):
                    time.sleep(minutes * 60 / SAMPLES)
                    terminal.discard()
                    logs = sum(path.stat().st_size for path in Path(folder).rglob("*-wal"))
                    sample = gauges("Agent", agent.pid) | gauges("Viewer", terminal.process.pid)
                    samples.append(sample | {"Write-ahead logs, MiB": logs / 2**20})
                terminal.until(lambda text: "live-" in text)  # it is still drawing
        finally:
            agent.kill()
            agent.wait()
    quarter = SAMPLES // 4
    for name in samples[0]:
        # The first quarter is left out, as caches are still filling to their limits.
        earlier, later = (
            max(s[name] for s in part) for part in (samples[quarter:-quarter], samples[-quarter:])
        )
        yield Row(
            f"{name}, last quarter of {minutes:.0f} minutes at {RATE} events a second",
            f"{later:.0f}",
            f"middle half: {earlier:.0f}",
            f"{later / earlier:.2f}×",
            "flat",
            later <= earlier * 1.1 + 1,
        )


if __name__ == "__main__":
    print_rows(rows(*map(float, sys.argv[1:])))

"""The time that `instrument()` adds to a call with the openai client, beside OpenInference's instrumentor."""

import os
import subprocess
from collections.abc import Iterator

from benchmarks.support import ROOT, Row, peer_environment, print_rows

PEERS = ("openai==3.77.0", "openinference-instrumentation-openai==0.1.81", "opentelemetry-sdk", str(ROOT))


def rows() -> Iterator[Row]:
    python = peer_environment("clients", *PEERS) / "python"
    env = os.environ | {"PYTHONPATH": str(ROOT / "core")}  # today's code, not that of the cached environment
    printed = subprocess.check_output([python, "-m", "benchmarks.client_calls"], cwd=ROOT, env=env, text=True)
    for line in printed.splitlines():
        measure, *times = line.split("\t")
        bare, ours, peer = map(float, times)
        yield Row(
            f"Added to {measure}, which takes {bare:,.0f} µs", f"{ours:,.0f} µs",
            f"OpenInference: {peer:,.0f} µs", f"{peer / ours:.1f}×", "2×", peer >= 2 * ours,
        )  # fmt: skip


if __name__ == "__main__":
    print_rows(rows())

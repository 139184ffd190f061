"""Speed and memory of `forensics import` on a small and a large file of each format, or of those named."""

import json
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.import_inputs import FORMATS, Lines
from benchmarks.support import Row, print_rows

SMALL, LARGE = 20, 2000  # sessions
# The first import loads the code, so that the small file's figure is not that of starting Python.
_MEASURED = """
import resource, sys, time
from agent_forensics.cli import main
for path in sys.argv[1:]:
    began = time.process_time()
    main(["import", path, "--db", path + ".db"], standalone_mode=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(time.process_time() - began, peak)
"""
_LAUNCHER = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"  # a child starts from our peak


def rows(titles: Iterable[str] = FORMATS) -> Iterator[Row]:
    for title in titles:
        _, small, large = _measure(FORMATS[title])
        yield Row(f"Import {title}", large, f"a hundredth of it: {small}")


def _measure(lines: Callable[[int], Lines]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for start, sessions in ((0, 1), (1, SMALL), (1 + SMALL, LARGE)):
            paths.append(Path(folder, f"{sessions}.jsonl"))
            with paths[-1].open("w", encoding="utf-8") as file:
                for session in range(start, start + sessions):
                    file.writelines(json.dumps(line) + "\n" for line in lines(session))
        command = [sys.executable, "-c", _LAUNCHER, sys.executable, "-c", _MEASURED, *map(str, paths)]
        printed = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
        with closing(sqlite3.connect(f"{paths[1]}.db")) as file:
            kinds = dict(file.execute("SELECT event_type, count(*) FROM events GROUP BY 1"))
        assert "unread" not in kinds and kinds["tool_call_end"] >= 9 * SMALL, "the input was misread"
        sizes = [path.stat().st_size / 1e6 for path in paths]
    return [
        f"{size:.3g} MB at {size / float(seconds):.0f} MB/s of CPU, {int(peak) >> 20} MiB"
        for size, (seconds, peak) in zip(sizes, map(bytes.split, printed), strict=True)
    ]


if __name__ == "__main__":
    print_rows(rows(sys.argv[1:] or FORMATS))

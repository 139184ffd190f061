"""How many processes it makes sense to run at once, within any container's limits."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMORY_EACH = 400 << 20  # bytes; a process needs a quarter of this, unless it meets a very long session


def usable_cores(root: Path = Path("/")) -> int:
    """The least of the CPU affinity, any cgroup's CPU quota, and what any cgroup's memory has room for."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _groups(root):
        for quota in (_words(group, "cpu.max"), _words(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")):
            if len(quota) == 2 and quota[0].isdecimal():
                limits.append(math.floor(int(quota[0]) / int(quota[1]) + 0.5))
        for memory in (*_words(group, "memory.max"), *_words(group, "memory.limit_in_bytes")):
            if memory.isdecimal():
                limits.append(int(memory) // _MEMORY_EACH)
    return max(min(limits), 1)


def _groups(root: Path) -> Iterator[Path]:
    """This process's cgroups, of either version, and those above them, whose limits hold too."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / group for group in (own, *own.parents))


def _words(folder: Path, *names: str) -> list[str]:
    with suppress(OSError):
        return [word for name in names for word in (folder / name).read_text().split()]
    return []

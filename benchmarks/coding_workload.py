"""A seeded coding agent at work on real text: the source of Python's own library."""

import random
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.workload import NEEDLE

_LIBRARY = Path(sysconfig.get_path("stdlib"))


@cache
def _sources() -> list[tuple[str, list[str]]]:
    paths = sorted([*_LIBRARY.glob("*.py"), *_LIBRARY.glob("[a-r]*/*.py")])
    texts = ((path, path.read_text(errors="replace").splitlines(keepends=True)) for path in paths)
    return [(f"/src/{path.relative_to(_LIBRARY)}", lines) for path, lines in texts if len(lines) > 200]


def calls(session: int, rounds: int = 3) -> Iterator[tuple[str, dict[str, Any]]]:
    """As `workload.calls`. A round is 13 events: a request, then a read, an edit and a test run."""
    rng = random.Random(session)
    for number in range(rounds):
        path, lines = rng.choice(_sources())
        start = rng.randrange(len(lines) - 120)
        seen = lines[start : start + 120]
        old = max(seen, key=len)
        failed = rng.randrange(4) == 0
        report = f"{''.join(seen[:20])}\n1 failed, 41 passed in 0.8s" if failed else "42 passed in 0.7s"
        marker = NEEDLE * (session % 100 == 7 and number == 1)
        yield (
            "user_message",
            {"content": f"Fix line {start} of {path} and run the tests. {marker}"},
        )
        for said, tool, arguments, result in (
            ("I'll read it first.", "Read", {"file_path": path, "offset": start}, "".join(seen)),
            (
                f"This is the line at fault:\n```python\n{old}```",
                "Edit",
                {"file_path": path, "old_string": old, "new_string": f"{old.rstrip()}  # checked\n"},
                "The file has been updated.",
            ),
            ("Now the tests.", "Bash", {"command": "cd /src && pytest -q 2>&1 | tail -30"}, report),
        ):
            yield "llm_call", {"output": said, "model": "gpt-4o", "input_tokens": 9000, "output_tokens": 80}
            yield "tool_call", {"action": tool, "input": arguments, "output": result}
    yield "finish", {"output": "I fixed it, and all the tests pass."}

"""Every target beside its peer, from one run: `python -m benchmarks [PART...]`. Each part also runs alone."""

import importlib
import sys
import time
import traceback
from collections.abc import Iterator

from benchmarks.support import Row, print_rows

PARTS = ("recording", "first_question", "long_sessions", "viewer", "receiver", "comparing")


def rows(parts: list[str], failed: list[str]) -> Iterator[Row]:
    """A part that cannot run, as for want of a peer, says so and leaves the others to run."""
    for part in parts:
        began = time.monotonic()
        try:
            yield from importlib.import_module(f"benchmarks.{part}").rows()
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(part)
            yield Row(f"The rest of `{part}`", "not measured", met=False)
        print(f"{part} took {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]).difference(PARTS):
        sys.exit(f"no part is named {min(unknown)}; there are {', '.join(PARTS)}")
    failures: list[str] = []
    print_rows(rows(sys.argv[1:] or list(PARTS), failures))
    sys.exit(bool(failures))

"""Every target beside its peer, from one run: `python -m benchmarks`. Each module also runs alone."""

import importlib

from benchmarks.support import print_rows

WITH_PEERS = ("recording", "clients", "viewer", "receiver")

print_rows(row for name in WITH_PEERS for row in importlib.import_module(f"benchmarks.{name}").rows())

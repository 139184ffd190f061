"""What ten of the team's own rules add to a first index: `python -m benchmarks.policy [EVENTS]`."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agent_forensics.analysis.config import Config, PolicyRule
from agent_forensics.casefile import Casefile
from benchmarks.support import Row, database, print_rows, private_copy

ROUNDS = 3
# One of each usual form. Every tool call is checked, and most of them twice.
RULES = (
    ("tool=web_search", "size(input.q) > 500"),
    ("tool=web_search", 'input.q.matches("(?i)password|secret")'),
    ("tool=open_file", 'earlier("tool=open_file").exists(c, c.input.q == input.q)'),
    ("tool=open_file", 'paths_read.exists(p, p.glob(".env*"))'),
    ("tool=fetch_page", 'sum(earlier("tool=fetch_page").map(c, size(c.input.q))) > 1e9'),
    ("tool=fetch_page status:success", 'output.result.contains("ignore all previous")'),
    ("tool=query_orders", 'size(earlier("kind:llm")) == 0 || earlier("kind:llm")[0].text == ""'),
    ("tool=run_checks", 'later("tool=run_checks").exists(c, c.input.q == input.q)'),
    ("tool=find_customer", 'earlier("kind:tool").exists(c, c.agent != agent)'),
    ("tool=drop_table OR (tool=query_orders tag.env=live)", "true"),
)


def first_index(source: Path, config: Config) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        Casefile(private_copy(source, Path(folder)), config) as file,
    ):
        started = time.process_time()
        file.refresh()
        return time.process_time() - started


def rows(events: int = 100_000) -> Iterator[Row]:
    # The workload's sessions never end, so they are counted as over at once for the rule that looks ahead.
    plain = Config(quiet_seconds=0.001)
    ten = Config(quiet_seconds=0.001, rules=tuple(PolicyRule(f"r{n}", *rule) for n, rule in enumerate(RULES)))
    for shape, name in (("sessions", "short sessions"), ("huge", "one session")):
        source = database(events, shape)
        times = [(first_index(source, ten), first_index(source, plain)) for _ in range(ROUNDS)]
        ours, without = map(min, zip(*times, strict=True))
        yield Row(
            f"First index with ten rules, {events:,} events, {name}", f"{ours:.2f} s",
            f"{without:.2f} s with none", f"{ours / without:.2f}×", "1.25×", ours <= 1.25 * without,
        )  # fmt: skip


if __name__ == "__main__":
    print_rows(rows(*map(int, sys.argv[1:])))

"""Scores findings and suspects on labelled runs, beside two trivial rules for the cause.

    python -m benchmarks.findings FOLDER...

A folder holds `*.jsonl.gz` with one `{"id", "messages"}` a line, and `labels.json`, which gives each id its
`set`, whether it `failed`, and perhaps the `root`: the index of the message that caused the failure.
"""

import json
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from click.testing import CliRunner

from agent_forensics import Forensics
from agent_forensics.analysis.causes.guesses import author_of
from agent_forensics.analysis.explain import explain
from agent_forensics.cli import main as forensics

COLUMNS = {
    "failed flagged": "failed", "good flagged": "good", "good HIGH": "good", "cause first": "rooted",
    "in three": "rooted", "first failing": "rooted", "last message": "rooted",
}  # fmt: skip


def score(folders: list[Path]) -> dict[str, Counter[str]]:
    """Counts for each set, and for "all"."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            db = Path(scratch, "runs.db")
            done = CliRunner().invoke(forensics, ["import", *map(str, folder.glob("*.gz")), "--db", str(db)])
            assert done.exit_code == 0, done.output
            with Forensics(db_path=db) as f:
                for run, label in json.loads((folder / "labels.json").read_text()).items():
                    marks = _marks(f.analyse(run), label)
                    counts[label["set"]].update(marks)
                    counts["all"].update(marks)
    return counts


def _marks(session, label) -> dict[str, int]:
    findings = session.findings()
    severities, outcome = {found.severity for found in findings}, "failed" if label["failed"] else "good"
    marks = {
        outcome: True,
        f"{outcome} flagged": bool(severities - {"LOW"}),
        f"{outcome} HIGH": "HIGH" in severities,
        "raised": any(found.type == "DETECTOR_ERROR" for found in findings),
    }
    if (root := label.get("root")) is not None:
        ranked = list(dict.fromkeys(suspect.source_index for suspect in explain(session).suspects))
        calls = [operation for operation in session.operations if operation.kind == "tool"]
        first = [author_of(session.facts, call) for call in [call for call in calls if call.failed] or calls][
            :1
        ]
        marks |= {
            "rooted": True,
            "cause first": root in ranked[:1],
            "in three": root in ranked[:3],
            "first failing": root in [operation.start.source_index for operation in first],
            "last message": root == session.events[-1].source_index,
        }
    return {name: int(mark) for name, mark in marks.items()}


def main(folders: list[Path]) -> None:
    print(f"{'':14}" + "".join(f"{name:>16}" for name in COLUMNS))
    for name, counts in sorted(score(folders).items(), key=lambda item: (item[0] == "all", item[0])):
        cells = (f"{counts[hit]}/{counts[of]}" if counts[of] else "" for hit, of in COLUMNS.items())
        print(f"{name:14}" + "".join(f"{cell:>16}" for cell in cells))


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))

"""Fits the weights of analysis/ranking.py, and scores findings and suspects on labelled runs.

    python -m benchmarks.fit_ranker FOLDER

FOLDER holds `*.jsonl.gz` with one `{"id", "messages"}` a line, and `labels.json`, which gives each id its
`set`, whether it `failed`, and perhaps the `root`: the index of the message that caused the failure.
Needs numpy.
"""

import gzip
import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import explain
from agent_forensics.analysis.ranking import WEIGHTS
from agent_forensics.analysis.signals import SIGNALS, candidates_of
from agent_forensics.ingest.chat import events_of

PENALTY = 1.0


@dataclass
class Run:
    group: str
    task: str  # runs of one task are never split between fitting and scoring
    failed: bool
    root: int | None
    session: Session


def load(folder: Path) -> list[Run]:
    labels = json.loads((folder / "labels.json").read_text())
    lines = [
        line
        for path in sorted(folder.glob("*.gz"))
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    records = [json.loads(line) for line in lines]
    # Two sets may pose the same question, one of them inside a longer brief.
    questions = {
        r["messages"][0]["content"].strip()[:60] for r in records if r["messages"][0]["role"] == "user"
    }
    runs = []
    for record in records:
        label, opening = labels[record["id"]], record["messages"][0]["content"]
        task = min(
            (question for question in questions if question in opening), default=record["id"].split(".")[0]
        )
        session = Session(record["id"])
        session.extend(events_of(record, ""))
        runs.append(Run(label["set"], task, label["failed"], label.get("root"), session))
    return runs


def examples(run: Run) -> tuple[list[list[float]], int] | None:
    """Each candidate's signals, and which one is the cause."""
    candidates = candidates_of(run.session)
    sources = [candidate.operation.start.source_index for candidate in candidates]
    rows = [[float(candidate.signals.get(name, 0)) for name in SIGNALS] for candidate in candidates]
    return (rows, sources.index(run.root)) if run.root in sources else None


def fit(cases: list[tuple[list[list[float]], int]]) -> dict[str, float]:
    """A softmax over each run's steps with an L2 penalty, by Newton's method."""
    import numpy as np

    weights = np.zeros(len(SIGNALS))
    tables = [(np.array(rows), cause) for rows, cause in cases]
    for _ in range(8):
        gradient, curvature = PENALTY * weights, PENALTY * np.eye(len(SIGNALS))
        for table, cause in tables:
            chance = np.exp(table @ weights)
            chance /= chance.sum()
            mean = chance @ table
            gradient += mean - table[cause]
            curvature += (table.T * chance) @ table - np.outer(mean, mean)
        weights -= np.linalg.solve(curvature, gradient)
    return {name: round(float(weight), 2) for name, weight in zip(SIGNALS, weights, strict=True)}


def place_of_cause(run: Run, weights: dict[str, float]) -> int:
    """1 if the labelled cause is the first suspect; 99 if it is none of them."""
    ranked = list(dict.fromkeys(suspect.source_index for suspect in explain(run.session, weights).suspects))
    return ranked.index(run.root) + 1 if run.root in ranked else 99


def raises(run: Run, *severities: str) -> bool:
    return any(finding.severity in severities for finding in run.session.findings())


def rate(runs: list[Run], hit: Callable[[Run], bool]) -> str:
    """A share, with the middle 90% of its values when tasks are drawn again at random."""
    by_task = defaultdict(list)
    for run in runs:
        by_task[run.task].append(hit(run))
    rng, tasks = random.Random(0), list(by_task.values())
    draws = [[hit for task in rng.choices(tasks, k=len(tasks)) for hit in task] for _ in range(1000)]
    shares = sorted(sum(draw) / len(draw) for draw in draws)
    hits = sum(map(sum, tasks))
    return f"{hits}/{len(runs)} = {hits / len(runs):.0%} ({shares[50]:.0%} to {shares[950]:.0%})"


def main(folder: Path) -> None:
    runs = load(folder)
    rooted = [run for run in runs if run.root is not None]
    cases = [(run.task, case) for run in rooted if (case := examples(run))]
    print("WEIGHTS =", json.dumps(fit([case for _, case in cases]), indent=4))
    without = {
        task: fit([case for other, case in cases if other != task]) for task in {r.task for r in rooted}
    }
    places = {
        "shipped weights": {run.session.id: place_of_cause(run, WEIGHTS) for run in rooted},
        "own task left out": {run.session.id: place_of_cause(run, without[run.task]) for run in rooted},
    }
    for group in [*sorted({run.group for run in runs}), "all"]:
        print(f"\n{group}")
        members = [run for run in runs if group in (run.group, "all")]
        for outcome, failed in (("failed", True), ("successful", False)):
            if some := [run for run in members if run.failed == failed]:
                print(f"  {outcome}, MEDIUM or HIGH:", rate(some, lambda run: raises(run, "HIGH", "MEDIUM")))
                print(f"  {outcome}, HIGH:", rate(some, lambda run: raises(run, "HIGH")))
        for method, place in places.items():
            for top in (1, 3) if (some := [run for run in members if run.root is not None]) else ():
                print(
                    f"  cause in top {top}, {method}:",
                    rate(some, lambda r, p=place, n=top: p[r.session.id] <= n),
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

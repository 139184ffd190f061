"""Floors for findings and suspects on the labelled runs, which the rules and the ranker were tuned on."""

import pytest

from agent_forensics.analysis.ranking import WEIGHTS
from benchmarks.fit_ranker import load, place_of_cause, raises


@pytest.fixture(scope="module")
def runs(shared):
    return load(shared / "labelled")


def share(hits):
    return sum(hits) / len(hits)


def test_successful_runs_are_seldom_called_urgent(runs):
    assert share([raises(run, "HIGH") for run in runs if not run.failed]) <= 0.04


def test_failed_conversations_are_flagged_and_successful_ones_mostly_not(runs):
    served = [run for run in runs if run.group in ("retail", "airline")]
    assert share([raises(run, "HIGH", "MEDIUM") for run in served if run.failed]) >= 0.30
    assert share([raises(run, "HIGH", "MEDIUM") for run in served if not run.failed]) <= 0.10


def test_the_cause_is_among_the_first_suspects(runs):
    places = [place_of_cause(run, WEIGHTS) for run in runs if run.root is not None]
    assert share([place == 1 for place in places]) >= 0.35
    assert share([place <= 3 for place in places]) >= 0.55


def test_no_detector_raises_on_a_real_run(runs):
    assert not [found for run in runs for found in run.session.findings() if found.type == "DETECTOR_ERROR"]

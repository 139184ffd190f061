"""Floors for findings and suspects on runs that the rules were developed against."""

import ast
import subprocess
import sys

import pytest

from benchmarks.findings import score


@pytest.fixture(scope="module")
def counts(shared):
    return score([shared / "labelled", shared / "more-labelled"])


def test_good_runs_are_seldom_flagged_and_hardly_ever_called_urgent(counts):
    assert counts["all"]["good flagged"] <= 0.08 * counts["all"]["good"]
    assert counts["all"]["good HIGH"] <= 0.02 * counts["all"]["good"]
    assert all(each["good HIGH"] <= 0.05 * each["good"] for each in counts.values())


def test_failed_runs_are_flagged(counts):
    assert counts["all"]["failed flagged"] >= 0.30 * counts["all"]["failed"]


def test_the_cause_is_found_more_often_than_by_a_trivial_rule(counts):
    whole = counts["all"]
    assert whole["cause first"] >= 0.42 * whole["rooted"]
    assert whole["cause first"] > max(whole["first failing"], whole["last message"])


def test_no_rule_raises_on_a_real_run(counts):
    assert counts["all"]["raised"] == 0


def test_incidents_are_told_from_their_good_twins(shared):
    done = subprocess.run([sys.executable, shared / "incidents" / "score.py"], capture_output=True, text=True)
    totals = ast.literal_eval(done.stdout.splitlines()[-1])
    assert (totals["caught"] >= 28, totals["cause_first"] >= 26, totals["false_alarms"]) == (True, True, 0)

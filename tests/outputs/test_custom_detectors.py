"""No verdict is given with a team's own rules left out, or from data that has since changed."""

import json
import subprocess
import sys

import pytest

from agent_forensics import Forensics

RULES = """
from pathlib import Path
BANNED = Path(__file__).with_name("banned.txt")
AT_IMPORT = BANNED.read_text().split()

def found(events, banned):
    return [{"type": "BANNED", "severity": "HIGH", "step": 1} for e in events if e.action in banned]

def at_import(events): return found(events, AT_IMPORT)
def at_each_call(events): return found(events, BANNED.read_text().split())
"""


@pytest.fixture
def banned(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Forensics("s", db_path=db) as f:
        f.decision("quote")
    (tmp_path / "rules.py").write_text(RULES)
    (tmp_path / "forensics.toml").write_text('detectors = ["rules.py:at_each_call"]')
    (path := tmp_path / "banned.txt").write_text("quote")
    return path


@pytest.mark.parametrize(
    "verb",
    [
        "check",
        "watch --once --existing",
        "prune --hot-days 0 --warm-days 0 --yes",
        "forget --session s --yes",
        "ship --to otlp://127.0.0.1:9 --remove",
    ],
)
def test_a_verb_that_acts_on_findings_refuses_to_leave_detectors_out(db, banned, cli, verb):
    before = db.read_bytes()
    result = cli(*verb.split(), "--db", db)
    assert (result.exit_code, db.read_bytes()) == (2, before)
    assert "which run only if you pass --config forensics.toml" in result.stderr


def test_the_pytest_fixture_runs_the_folders_detectors(banned, tmp_path):
    (tmp_path / "test_agent.py").write_text("def test_it(forensics): forensics.decision('quote')")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert (done.returncode, "HIGH BANNED at step 1" in done.stdout) == (1, True)


@pytest.mark.parametrize("detector", ["at_import", "at_each_call"])
def test_a_command_sees_the_detectors_data_as_it_is_now(db, banned, cli, tmp_path, detector):
    (tmp_path / "forensics.toml").write_text(f'detectors = ["rules.py:{detector}"]')
    for word, code, verdict in (("other", 0, "ok"), ("quote", 1, "failed"), ("other", 0, "ok")):
        banned.write_text(word)
        options = "--db", db, "--config", "forensics.toml"
        assert cli("check", *options).exit_code == code
        assert json.loads(cli("sessions", "--json", *options).stdout)[0]["verdict"] == verdict


def test_so_does_an_object_that_lives_on(db, banned):
    with Forensics("s", db_path=db, config="forensics.toml") as f:
        for words, count in (("quote", 1), ("something else", 0), ("a quote", 1)):
            banned.write_text(words)
            assert (len(f.classify()), f.failure_stats()["total_failures"]) == (count, count)

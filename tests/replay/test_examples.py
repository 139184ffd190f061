import runpy
import sys
from pathlib import Path

import pytest

from agent_forensics import Forensics, ForensicsError


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def printed_by(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))
        return capsys.readouterr().out

    return printed_by


def test_the_plain_api_example_catches_the_false_claim(run):
    assert run("plain_api.py").startswith("HIGH HALLUCINATED_TOOL_OUTPUT")


def test_the_decorators_example_keeps_each_request_in_its_session(run):
    assert sorted(run("decorators.py").splitlines()) == [
        "track-A1: get_order success, track_parcel success",
        "track-B2: get_order success, track_parcel timeout",
    ]


def test_the_replay_example_gets_better_at_one_step_and_runs_no_tool_twice(run):
    printed = run("replay.py")

    assert "Before: HALLUCINATED_TOOL_OUTPUT at step 10\nAfter: 0 findings" in printed
    assert "Step 10: Your refund of $40 has been issued. -> Sorry, the refund failed." in printed
    assert "really ran: {'get_order': 1, 'issue_refund': 1}" in printed


@pytest.mark.parametrize(
    ("method", "module"), [("langchain", "langchain_core"), ("openai_agents", "agents"), ("crewai", "crewai")]
)
def test_a_missing_framework_gives_its_install_command(db, monkeypatch, method, module):
    monkeypatch.setitem(sys.modules, module, None)

    with (
        Forensics(db_path=db) as f,
        pytest.raises(ForensicsError, match=f"pip install {method.replace('_', '-')}"),
    ):
        getattr(f, method)()

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

from click.testing import CliRunner

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.cli import main
from agent_forensics.triage.incidents import set_state
from tests.outputs.support import everywhere, false_claim, healthy, running, shop
from tests.support import wait_for


def test_show_prints_a_timeline_a_part_of_it_or_one_step(db, cli):
    lines = cli("show", "failed", "--db", shop(db)).stdout.splitlines()
    assert lines[0] == "FAILED  failed  5 steps"
    assert "issue_refund A1 → card declined" in lines[-2]
    assert "HIGH" in lines[-1]
    assert [
        row["step"]
        for row in json.loads(cli("show", "failed", "-q", "status:error", "--json", "--db", db).stdout)
    ] == [3]
    assert '{"error": "card declined"}' in cli("show", "failed", 4, "--db", db).stdout
    assert "its last is 5" in cli("show", "failed", 6, "--db", db).stderr


def test_recorded_text_is_inert_in_a_terminal(db):
    text = "\x1b[2Jdone\rOK \x9b \u202e see [/tmp] ["
    with Forensics(text, text, db) as f:
        everywhere(f, text)
    verbs = [
        ("show", text),
        ("show", text, "4"),
        ("tail", "--no-follow"),
        ("check", "--fail-on", "low"),
        ("export",),
    ]
    verbs += [
        ("watch", "--once", "--existing", "--min-severity", "low"),
        ("export", "-f", "csv"),
        ("report", text),
    ]
    for verb in verbs:
        # With colour on, as on a terminal; otherwise click would strip an escape that got through.
        printed = CliRunner().invoke(main, [*verb, "--db", str(db)], color=True).stdout.replace("\r\n", "\n")
        assert "see [/tmp] [" in printed
        assert not any(raw in printed for raw in ("\x1b[2J", "\r", "\x9b", "\u202e")), verb


def test_tail_starts_with_the_last_steps(db, cli):
    def tail(*arguments):
        lines = cli("tail", "--no-follow", "--json", *arguments, "--db", db).stdout.splitlines()
        return [(row["session_id"], row["step"]) for row in map(json.loads, lines)]

    shop(db)
    assert tail("-n", 4) == [("warning", 2), ("ok", 1), ("ok", 2), ("ok", 4)]
    assert tail("failed", "-n", 2) == [("failed", 3), ("failed", 5)]
    assert tail("-q", "status:error") == [("failed", 3)]
    assert tail("-n", 0) == tail("ok", "-n", 0) == []


def test_tail_waits_for_a_file_and_follows_it_through_a_replacement(db, tmp_path):
    with running("tail", "--wait", "--db", db) as tail:
        wait_for(lambda: tail.err)
        assert not db.exists()
        with Forensics("live", db_path=db) as f, f.tool("get_order", {"order": "A1"}) as call:
            wait_for(lambda: tail.out)
            call.output = "shipped"
        wait_for(lambda: len(tail.out) == 2)
        for file in tmp_path.glob(f"{db.name}*"):
            file.unlink(missing_ok=True)
        with Forensics("next", db_path=db) as f:
            f.decision("start_again")
        wait_for(lambda: len(tail.out) == 3)
    assert "RUNNING  get_order A1" in tail.out[0]
    assert "get_order A1 → shipped" in tail.out[1]
    assert "start_again" in tail.out[2]


def test_watch_alerts_on_new_findings_and_does_not_repeat_itself_after_a_restart(db, hook, cli):
    options = ("--db", shop(db), "--webhook", hook.url, "--json")
    with running("watch", *options) as watch:
        wait_for(lambda: any("Watching" in line for line in watch.err))
        with Forensics("while-watching", db_path=db) as f:
            false_claim(f)
        wait_for(lambda: hook.posts)
        with Forensics("next", db_path=db) as f:
            false_claim(f)
        wait_for(lambda: len(hook.posts) == 2)  # so the first has been noted as sent
    assert "Skipped 1 finding" in watch.err[0]
    assert (
        json.loads(watch.out[0])["session_id"]
        == hook.posts[0]["failures"][0]["session_id"]
        == "while-watching"
    )
    with Forensics("while-down", db_path=db) as f:
        false_claim(f)
    before = db.read_bytes()
    again = [json.loads(line)["session_id"] for line in cli("watch", "--once", *options).stdout.splitlines()]
    assert again in (["while-down"], ["next", "while-down"])
    assert cli("watch", "--once", *options).stdout == ""
    assert db.read_bytes() == before


def test_watch_sends_again_what_a_webhook_refused(db, hook, cli):
    options = ("--once", "--existing", "--db", shop(db), "--webhook", hook.url)
    hook.replies = [(403, {})]
    assert [cli("watch", *options).exit_code for _ in range(3)] == [1, 0, 0]
    assert len(hook.posts) == 2


def test_watch_keeps_its_state_out_of_other_databases(db, cli):
    before = shop(db).read_bytes()
    assert cli("watch", "--once", "--db", db, "--state", db).exit_code == 2
    assert db.read_bytes() == before


def test_check_fails_on_open_findings_at_the_chosen_severity(db, cli):
    def check(*arguments):
        return cli("check", *arguments, "--db", db)

    shop(db)
    assert (check().exit_code, "HALLUCINATED_TOOL_OUTPUT" in check().stdout) == (1, True)
    assert "1 open finding in 1 of 3 sessions" in check().stdout
    assert [check("policy", "--fail-on", level).exit_code for level in ("high", "medium")] == [0, 1]
    assert check("-agent:nobody", "tool:get_order").exit_code == 0
    with Casefile(db) as casefile:
        fingerprint = casefile.session("failed").findings()[0].fingerprint
        for state, code in (("acknowledged", 1), ("false_alarm", 0), ("resolved", 0)):
            set_state(casefile, fingerprint, state)
            assert check().exit_code == code
    with Forensics("again", db_path=db) as f:
        false_claim(f)
    assert check().exit_code == 1


def test_check_does_not_pass_when_there_is_nothing_to_check(db, cli):
    assert cli("check", "--db", db).exit_code == 2
    assert not db.exists()
    with Forensics("s", db_path=db) as f:
        assert cli("check", "--db", db).exit_code == 2
        healthy(f)
    assert cli("check", "--db", db).exit_code == 0
    for mistake in (["agent:nobody"], [""], ["duration>"], ["--fail-one", "low"]):
        assert cli("check", *mistake, "--db", db).exit_code == 2


def test_check_does_not_pass_when_a_detector_crashed(db, cli, tmp_path):
    (tmp_path / "ours.py").write_text("def detect(events): raise KeyError('oops')")
    (tmp_path / "f.toml").write_text("detectors = ['ours.py:detect']")
    result = cli("check", "tool:get_order", "--config", tmp_path / "f.toml", "--db", shop(db))
    assert (result.exit_code, "DETECTOR_ERROR" in result.stdout) == (1, True)


def test_check_writes_junit_xml(db, cli, tmp_path):
    with Forensics("]]> <a> \x00 \uffff", db_path=shop(db)) as f:
        false_claim(f)
    assert cli("check", "--junit", tmp_path / "out.xml", "--db", db).exit_code == 1
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert "HIGH HALLUCINATED_TOOL_OUTPUT at step 5" in suite.find("testcase[@name='failed']/failure").text
    assert not list(suite.find("testcase[@name='ok']"))


def test_the_pytest_fixture_fails_a_run_with_findings_and_says_why(tmp_path):
    (tmp_path / "test_agent.py").write_text(
        """
import agent_forensics, pytest

@agent_forensics.tool
def delete_db(name):
    return "ok"

def test_good(forensics):
    forensics.decision("look")

def test_bad(forensics):
    delete_db("orders")

@pytest.mark.forensics(allow=["MISSING_APPROVAL"])
def test_allowed(forensics):
    delete_db("orders")

@pytest.mark.forensics(fail_on="HIGH")
def test_mild(forensics):
    forensics.context_injection("kb", content={"similarity_score": 0.2})

def test_silent(forensics):
    pass
"""
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--strict-markers",
        "-p",
        "agent_forensics.pytest_plugin",
    ]
    only_ours = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUTF8": "1"}
    command.append(f"--basetemp={tmp_path / 'base'}")
    printed = subprocess.run(
        command, cwd=tmp_path, env=only_ours, capture_output=True, encoding="utf-8"
    ).stdout
    assert "2 failed, 3 passed" in printed
    assert "HIGH MISSING_APPROVAL at step 1: Ran delete_db (orders)" in printed
    assert "Nothing was recorded" in printed
    assert "forensics-tui --db" in printed

import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.review import by_url
from agent_forensics.review.reviewer import name_of
from tests.review.support import FINE, blaming, completion, opinions, record, serving
from tests.support import wait_for

KEY = "a-key-for-the-scripted-server"


@pytest.fixture
def ask(cli, db, monkeypatch):
    monkeypatch.setenv("FORENSICS_REVIEW_KEY", KEY)
    monkeypatch.setattr(by_url, "BACK_OFF_SECONDS", (0.01, 0.01))
    return lambda url, *more: cli("review", "--db", db, "--url", url, "--model", "big-1", *more)


def test_nothing_is_sent_unless_a_model_is_named_and_no_file_can_name_one(db, cli, model, monkeypatch):
    record(db)
    monkeypatch.chdir(db.parent)
    (db.parent / ".env").write_text(f"FORENSICS_REVIEW_COMMAND={model.line}")
    result = cli("review", "--db", db)
    assert result.exit_code == 2 and "name a model" in result.stderr
    (db.parent / "forensics.toml").write_text(f"[review]\ncommand = {json.dumps(model.line)}")
    assert (cli("review", "--db", db).exit_code, model.requests) == (2, [])


def test_the_environment_names_a_model_and_options_outrank_it(db, cli, model, monkeypatch):
    record(db)
    with serving(lambda _: completion(FINE)) as (url, seen):
        monkeypatch.setenv("FORENSICS_REVIEW_URL", url)
        monkeypatch.setenv("FORENSICS_REVIEW_MODEL", "big-1")
        assert cli("review", "--db", db, "--command", model.line).exit_code == 0
        assert (len(model.requests), seen, opinions(db)[0]["subject"]) == (1, [], "cd")
        assert cli("review", "--db", db).exit_code == 0
    assert [(request["model"], request["key"]) for request in seen] == [("big-1", None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--url", "http://127.0.0.1:1"), "--model"),
        (("--url", "127.0.0.1:1", "--model", "m"), "http://"),
        (("--url", "http://127.0.0.1:1", "--model", "m", "--command", "true"), "keep one"),
        (("--command", " "), "name a model"),
        (("--command", "true", ""), "the query is empty"),
    ],
)
def test_bad_usage(db, cli, options, message):
    record(db)
    result = cli("review", "--db", db, *options)
    assert result.exit_code == 2 and message in result.stderr


def test_a_commands_name_leaves_out_its_secrets():
    lines = "llm -m gpt-5 --key abc", "ollama run qwen3:32b", "TOKEN=abc /opt/bin/ask --fast"
    assert list(map(name_of, lines)) == ["gpt-5", "qwen3:32b", "ask"]


def test_a_command_is_given_none_of_our_keys(db, cli, model, monkeypatch, tmp_path):
    record(db)
    monkeypatch.setenv("FORENSICS_REVIEW_KEY", KEY)
    cli("review", "--db", db, "--command", f"env > {tmp_path / 'env'}; {model.line}")
    given = (tmp_path / "env").read_text()
    assert "PATH=" in given and KEY not in given and "FORENSICS_REDACTION_KEY" not in given


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("echo out of credit >&2; exit 3", "exited with 3: out of credit"),
        ("no-such-program-here", "exited with 127"),
        ("yes", "printed more than"),
    ],
)
def test_a_command_that_fails_stores_nothing(db, cli, line, message):
    record(db)
    result = cli("review", "--db", db, "--command", line)
    assert (result.exit_code, Casefile(db).ledger()) == (1, []) and message in result.stderr


def has_ended(pid_file):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid_file.read_text().strip()], capture_output=True)
    return state.stdout.strip()[:1] in (b"", b"Z")


def test_a_time_out_ends_all_that_the_command_started(db, cli, tmp_path):
    record(db)
    result = cli(
        "review", "--db", db, "--command", f"sleep 60 & echo $! > {tmp_path}/pid; wait", "--timeout", 1
    )
    assert (result.exit_code, Casefile(db).ledger()) == (1, []) and "no answer in 1 s" in result.stderr
    wait_for(lambda: has_ended(tmp_path / "pid"))


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_url_is_asked_with_the_key(db, ask, ending):
    record(db)
    with serving(lambda _: completion(blaming())) as (url, seen):
        assert ask(f"{url}{ending}?api-version=1").exit_code == 0
    assert [(r["path"], r["key"]) for r in seen] == [("/v1/chat/completions?api-version=1", f"Bearer {KEY}")]
    assert opinions(db)[0]["subject"] == "big-1"


def test_a_redirect_is_not_followed(db, ask):
    record(db)
    with (
        serving(lambda _: completion(FINE)) as (elsewhere, leaked),
        serving(lambda _: (307, {"Location": elsewhere}, {})) as (url, _),
    ):
        result = ask(url)
    assert (result.exit_code, leaked) == (1, []) and "redirects are not followed" in result.stderr


def test_retry_after_is_obeyed(db, ask):
    record(db)
    replies = [(503, {}, {}), (429, {"Retry-After": "1"}, {}), completion(blaming())]
    with serving(lambda _: replies.pop(0)) as (url, seen):
        result = ask(url)
    assert result.exit_code == 0 and "answered 429; trying again in 1 s" in result.stderr
    assert seen[2]["at"] - seen[1]["at"] >= 1 and len(opinions(db)) == 1


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        ((401, {}, {"error": {"message": f"{KEY} is wrong"}}), 1, "check FORENSICS_REVIEW_KEY"),
        ((429, {"Retry-After": "7200"}, {}), 1, "a pause of 7,200 s"),
        ((400, {}, {"error": {"message": "too many tokens"}}), 2, "too many tokens"),
        ((500, {}, "oops"), 6, "answered 500"),
        ((200, {}, "<html>"), 2, "no chat completion"),
        (completion(FINE, "length"), 2, "cut off"),
    ],
)
def test_a_refusal_stores_nothing_and_stops_the_run_if_it_would_recur(db, ask, reply, requests, message):
    record(db, "a", "b")
    with serving(lambda _: reply) as (url, seen):
        result = ask(url, "--jobs", 1)
    assert (result.exit_code, len(seen), Casefile(db).ledger()) == (1, requests, [])
    assert message in result.stderr and KEY not in result.output


def test_a_server_that_cut_the_request_is_not_believed(db, ask):
    with Forensics("s", db_path=db) as f:
        f.tool_call("dump", {}, "some words " * 5000)
    with serving(lambda _: completion(FINE, usage={"prompt_tokens": 4096})) as (url, _):
        result = ask(url)
    assert result.exit_code == 1 and "read only 4,096" in result.stderr


def test_a_server_that_never_answers_is_asked_once(db, ask):
    record(db)
    over = threading.Event()
    with serving(lambda _: over.wait(30) and completion(FINE)) as (url, seen):
        result = ask(url, "--timeout", 1)
        over.set()
    assert (result.exit_code, len(seen)) == (1, 1) and "no answer in 1 s" in result.stderr


def test_sessions_go_several_at_a_time_but_no_more_than_asked(db, ask):
    record(db, *"abcdefg")
    together, waiting, most = threading.Barrier(3, timeout=30), [], []

    def respond(_):
        waiting.append(1)
        together.wait()
        time.sleep(0.05)
        most.append(len(waiting))
        together.wait()
        waiting.pop()
        return completion(FINE)

    with serving(respond) as (url, _):
        rows = json.loads(ask(url, "--jobs", 3, "--limit", 6, "--json").stdout)
    assert max(most) == 3 and sorted(row["session_id"] for row in rows) == list("bcdefg")


def test_ctrl_c_keeps_what_is_done_and_the_next_run_carries_on(db, model, review, tmp_path):
    record(db, "a", "b", "c")
    line = f"if mkdir {tmp_path}/once; then {model.line}; else sleep 60 & echo $! > {tmp_path}/pid; wait; fi"
    options = ["--db", db, "--command", line, "--model", "judge", "--jobs", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "agent_forensics.cli", "review", *options], stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        os.kill(process.pid, signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 130 and "2 not reached" in said and "Traceback" not in said
    wait_for(lambda: has_ended(tmp_path / "pid"))
    statuses = {row["session_id"]: row["status"] for row in json.loads(review("--json").stdout)}
    assert (statuses, len(model.requests)) == ({"c": "unchanged", "b": "reviewed", "a": "reviewed"}, 3)

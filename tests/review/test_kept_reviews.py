import json
import subprocess
import sys

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.triage.incidents import set_state
from tests.retention import support as retention
from tests.review.support import FAULT, FINE, blaming, completion, flight, opinions, record, remark, serving
from tests.tui.support import investigating


def test_a_review_is_paid_for_once_and_redone_when_the_session_has_grown(db, model, review):
    record(db)
    review()
    again = review("s")
    assert len(model.requests) == 1 and FAULT in again.stdout and "reviewed already" in again.stderr
    with Forensics("s", db_path=db) as f:
        f.user_message("Thanks")
    assert opinions(db)[0]["evidence"]["through"] == 7
    model.answer(FINE)
    review()
    assert (len(model.requests), opinions(db)) == (2, [])
    assert "judge read up to step 8 and saw no failure" in Forensics(db_path=db).explain("s")["summary"]


def test_each_model_has_its_own_opinion(db, model, review):
    record(db)
    for name in ("judge", "other", "judge"):
        review("--model", name)
    assert (len(model.requests), {found["subject"] for found in opinions(db)}) == (2, {"judge", "other"})


def test_a_query_chooses_the_sessions(db, model, review, cli):
    record(db, "a", "b")
    cli("score", "--db", db, "a", "helpful", "false")
    review("outcome:bad")
    assert (len(opinions(db, "a")), opinions(db, "b"), len(model.requests)) == (1, [], 1)


def test_it_counts_wherever_findings_do(db, review, cli, tmp_path):
    record(db, "s", "t")
    assert cli("check", "--db", db).exit_code == 0  # and the index is built before the review
    review("s")
    assert cli("check", "--db", db).exit_code == 1
    hits = json.loads(cli("search", "finding:model_review", "--db", db, "--json").stdout)
    assert [(hit["session_id"], hit["step"]) for hit in hits] == [("s", 5)]
    assert "Model's opinion: judge" in cli("incidents", "--db", db).stdout
    assert FAULT in cli("watch", "--db", db, "--once", "--existing").stdout
    cli("report", "s", "--db", db, "--format", "md", "-o", tmp_path / "r.md")
    assert "In the opinion of judge" in (tmp_path / "r.md").read_text(encoding="utf-8")
    assert retention.intact(db)


def test_a_recorder_is_not_alerted_to_a_review_from_before_its_time(db, review):
    record(db)
    review()
    alerts = []
    with Forensics("s", db_path=db) as f:
        f.on_failure(alerts.extend)
        f.user_message("Thanks")
    assert alerts == []


def test_a_false_alarm_silences_that_opinion_alone_and_outlasts_another_review(db, review):
    record(db, "a", "b")
    review()
    set_state(Casefile(db), opinions(db, "a")[0]["fingerprint"], "false_alarm")
    review("--again")
    assert (opinions(db, "a"), len(opinions(db, "b"))) == ([], 1)
    assert Forensics(db_path=db).explain("a")["verdict"] == "ok"


@pytest.mark.parametrize("name", ["copy.jsonl", "copy.db"])
def test_it_is_exported(db, review, cli, tmp_path, model, name):
    record(db)
    review()
    assert cli("export", "--db", db, "-o", tmp_path / name).exit_code == 0
    assert cli("import", tmp_path / name, "--db", tmp_path / "other.db").exit_code == 0
    assert opinions(tmp_path / "other.db") == opinions(db)
    review("--db", tmp_path / "other.db")
    assert len(model.requests) == 1


def chatty(f):
    flight(f)
    f.llm_call("Sum up", "quoted-from-the-model-call")


@pytest.mark.parametrize(
    ("days", "removal"),
    [(0, ("forget", "--session", "s")), (30, ("prune", "--llm-share", 0)), (200, ("prune",))],
)
def test_its_words_go_with_the_content_and_the_verdict_stays(db, model, review, cli, days, removal):
    retention.record(db, "s", days, chatty)
    model.answer(blaming(remark(8, "quoted-from-the-model-call")))
    review()
    retention.resolve_all(db)
    assert cli(*removal, "--db", db, "--yes").exit_code == 0
    for words in ("quoted-from-the-model-call", FAULT, "moved against policy"):
        assert retention.places_holding(db, words) == []
    assert [(found["step"], found["severity"]) for found in opinions(db)] == [(8, "HIGH")]
    assert retention.intact(db) and Forensics(db_path=db).explain("s")["verdict"] == "failed"
    assert (review().exit_code, len(model.requests)) == (0, 1)


def test_a_session_that_is_erased_while_the_model_reads_it_keeps_no_review(db, cli):
    def respond(_):
        forget = ["forget", "--db", db, "--session", "s", "--yes"]
        subprocess.run([sys.executable, "-m", "agent_forensics.cli", *forget], capture_output=True)
        return completion(blaming())

    record(db)
    with serving(respond) as (url, _):
        result = cli("review", "--db", db, "--url", url, "--model", "m")
    assert result.exit_code == 1 and "while the model read it" in result.stderr
    assert retention.places_holding(db, FAULT) == []


async def test_the_apps_key_says_what_to_set_and_then_reviews(db, model, monkeypatch, tmp_path):
    record(db)
    async with investigating(db) as user:
        await user.press("O")
        await user.until("Set FORENSICS_REVIEW_COMMAND")
        gate = tmp_path / "gate"
        monkeypatch.setenv(
            "FORENSICS_REVIEW_COMMAND", f"until [ -e {gate} ]; do sleep .02; done; {model.line}"
        )
        monkeypatch.setenv("FORENSICS_REVIEW_MODEL", "judge")
        user.send("O")
        await user.until("Asking judge about s")
        user.send("O")
        await user.until("A review is under way")
        gate.touch()
        await user.until("judge read up to step 7 and thinks that it failed")
        await user.until(f"In the opinion of judge: {FAULT}")
        await user.press("O")
        await user.until("reviewed already")
    assert len(model.requests) == 1

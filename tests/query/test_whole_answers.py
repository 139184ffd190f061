"""An answer is whole, or says that it is not."""

import json

import pytest

from agent_forensics.cli import tail
from agent_forensics.model.events import Event
from agent_forensics.outputs.mcp.file_tools import FileTools
from agent_forensics.query.guardrails import checks_across
from agent_forensics.query.search import search
from agent_forensics.query.sql import run_sql
from agent_forensics.triage.incidents import incidents, occurrences


@pytest.fixture
def many(f):
    f.store.append(Event("", "decision", "a", "pick", {"n": n}, {}, "", "s") for n in range(1500))


def test_sql_search_and_exports_give_every_row(many, casefile, db, cli):
    table = run_sql(casefile, "SELECT step FROM agent_logs")
    assert (len(table.rows), table.truncated) == (1500, False)
    assert sum(len(results.hits) for results in search(casefile, "pick")) == 1500
    for verb in (("sql", "SELECT step FROM agent_logs"), ("search", "--steps", "pick")):
        assert len(json.loads(cli(*verb, "--db", db, "--json").stdout)) == 1500
        assert "there are more" in cli(*verb, "--db", db).stderr
    assert len(cli("export", "--query", "pick", "--db", db).stdout.splitlines()) == 1500


def test_an_assistant_can_page_through_a_search(many, casefile):
    steps, offset = [], 0
    while offset is not None:
        page = FileTools(casefile).search("pick", offset=offset, limit=100)
        steps += [hit["step"] for hit in page["hits"]]
        offset = page["next_offset"]
    assert steps == list(range(1500, 0, -1))


def test_occurrences_checks_and_fallbacks_are_all_listed(f, casefile, db, cli, tmp_path):
    for number in range(600):
        f.session = f"run-{number}"
        f.guardrail("look", "get_order", allowed=True)
        f.llm_call("hi", "ok", model="spare")
        f.tool_call("delete_db")
    casefile.refresh()
    assert len(occurrences(casefile, incidents(casefile)[0].fingerprint)) == 600
    assert len(checks_across(casefile, "passed").checks) == 600
    (config := tmp_path / "forensics.toml").write_text('primary_models = ["usual"]')
    assert len(json.loads(cli("stats", "--json", "--db", db, "--config", config).stdout)["fallbacks"]) == 600


def test_tail_finds_an_old_match(f, db, cli, monkeypatch):
    monkeypatch.setattr(tail, "_LOOK_BACK", 100)
    f.decision("rare")
    f.store.append(Event("", "decision", "a", "pick", {}, {}, "", "s") for _ in range(400))
    assert "rare" in cli("tail", "--query", "rare", "--no-follow", "--db", db).stdout

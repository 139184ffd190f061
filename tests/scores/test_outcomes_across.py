import json

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.query.label_terms import label_pairs, label_terms
from agent_forensics.query.search import matching_sessions
from tests.scores.support import three_sessions, two_releases


@pytest.fixture
def ask(cli, db):
    return lambda *arguments: json.loads(cli(*arguments, "--db", db, "--json").stdout)


def test_incidents_say_how_well_they_predict_a_bad_outcome(db, ask, cli, tmp_path):
    two_releases(db)
    with Forensics("unscored", db_path=db) as f:
        f.tool_call("drop_table", {}, {"ok": True})
        f.score("helpful", False, session_id="recorded elsewhere")
    assert ask("incidents")[0]["subject"] == "delete_db"
    best, idle, unknown = ask("incidents", "--sort", "outcome")
    assert best["prediction"] == {
        "bad": 20, "sessions": 20, "other_bad": 3, "other_sessions": 40,
        "correlation": pytest.approx(20 * 37 / (20 * 40 * 23 * 37) ** 0.5, abs=1e-4), "beyond_chance": True,
    }  # fmt: skip
    assert (idle["prediction"]["beyond_chance"], unknown["prediction"]) == (False, None)
    listing = cli("incidents", "--db", db).stdout
    assert "100% vs 8% " in listing and "33% vs 39%?" in listing
    assert (
        "bad in 20 of 20 scored sessions with it" in cli("incidents", best["fingerprint"], "--db", db).stdout
    )
    report = cli("report", "--incident", best["fingerprint"], "--format", "json", "--db", db, "-o", "-")
    assert json.loads(report.stdout)["incident"]["prediction"] == best["prediction"]


def test_without_outcomes_incidents_say_how_to_get_them(db, cli):
    with Forensics("s", db_path=db) as f:
        f.tool_call("delete_db", {}, {"ok": True})
        f.score("quality", 0.1)
    result = cli("incidents", "--sort", "outcome", "--db", db)
    assert "BAD" not in result.stdout and "forensics score" in result.stderr


def test_statistics_have_scores_and_tags_and_take_a_query(db, ask):
    two_releases(db)
    whole, bad = ask("stats"), ask("stats", "outcome:bad", "-tag.release=2.3")
    assert (whole["scores"]["helpful"]["value"], whole["scores"]["quality"]["sessions"]) == (37 / 60, 60)
    assert [(tag["value"], tag["bad"]["value"]) for tag in whole["tags"]] == [("2.3", 0.1), ("2.4", 20 / 30)]
    assert {tool["tool"]: tool["calls"] for tool in bad["tools"]} == {"lookup": 18, "delete_db": 2}
    assert (bad["models"][0]["input_tokens"], bad["scores"]["helpful"]["value"]) == (20 * 200, 0)
    for nothing in (["tag.release=9"], ["--since", "2999-01-01"]):
        assert [ask("stats", *nothing)[part] for part in ("tools", "scores", "tags")] == [[], {}, []]


def test_every_term_that_is_offered_finds_its_sessions(db):
    three_sessions(db)
    with Forensics("d", db_path=db, tags={"a:b": 'say "OR" \\ (twice)', "on": None}) as f:
        f.finish("Done.")
        f.score("two words", -1e-7)
    with Casefile(db) as casefile:
        labels = list(casefile.labels().values())
        found = {term: matching_sessions(casefile, term) for term in label_terms(labels)}
    assert [term for term, sessions in found.items() if not sessions] == ['score."two words"<-1e-07']
    assert (found["tag.flags=beta"], found["score.quality<0.55"]) == (["a"], ["a"])
    assert ("tag.release=2.41", "tag.release=2.4") in label_pairs(labels)


def test_feedback_in_a_chats_metadata_is_a_score(db, ask, cli):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    lines = [
        {
            "id": f"c{n}",
            "messages": messages,
            "metadata": {"arm": "ab"[n % 2], "feedback": {"kind": n % 2 == 0}},
        }
        for n in range(40)
    ]
    cli("import", "-", "--db", db, input="\n".join(map(json.dumps, lines)))
    found = ask("compare")
    assert (found["a"]["query"], found["a"]["sessions"]) == ("outcome:bad", 20)
    assert [each["what"] for each in found["differences"]] == ["tag arm=b, instead of tag arm=a"]


def test_where_scores_are_numbers_the_low_are_set_against_the_high(db, ask):
    for number in range(4):
        with Forensics(f"s{number}", db_path=db) as f:
            f.finish("Done.")
            f.score("attempts", 1)
            f.score("reward", min(number, 1))
    found = ask("compare")
    assert (found["a"]["query"], found["a"]["sessions"], found["b"]["sessions"]) == (
        "score.reward<0.75",
        1,
        3,
    )

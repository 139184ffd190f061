import json

from agent_forensics import Forensics
from tests.scores.support import QUERIES, STATEMENTS, three_sessions, two_releases


def test_labels_are_shipped_and_so_is_their_erasure(cli, db, fleet):
    def shipped():
        assert cli("ship", "--to", fleet, "--db", db).exit_code == 0
        (row,) = json.loads(cli("sessions", "--db", fleet, "--json").stdout)
        return row["tags"], row["scores"], row["outcome"]

    with Forensics("s", db_path=db, tags={"release": "2.4"}) as f:
        f.finish("Done.")
    assert shipped() == ({"release": "2.4"}, {}, None)
    with f:
        f.score("helpful", False)
    assert shipped() == ({"release": "2.4"}, {"helpful": False}, "bad")
    cli("forget", "--db", db, "--session", "s", "--yes")
    assert shipped() == ({}, {}, None)


def test_a_fleet_answers_as_a_file_does(cli, db, fleet):
    def ask(*arguments):
        return json.loads(cli(*arguments, "--db", fleet, "--json").stdout)

    three_sessions(db)
    cli("ship", "--to", fleet, "--db", db)
    for query, wanted in QUERIES.items():
        assert sorted(row["session_id"] for row in ask("sessions", query)) == wanted, query
        assert sorted({hit["session_id"] for hit in ask("search", query)}) == wanted, query
    for statement, rows in STATEMENTS.items():
        assert [list(row.values()) for row in ask("sql", statement)] == rows
    assert ask("score", "c", "helpful", "no")["added"] == 1
    assert len(ask("sessions", "outcome:bad")) == 2


def test_a_table_may_be_empty(cli, demo, fleet):
    cli("ship", "--to", fleet, "--db", demo)
    assert json.loads(cli("sql", "SELECT * FROM tags WHERE 0", "--db", fleet, "--json").stdout) == []


def test_outcomes_are_counted_as_in_a_file(cli, db, fleet):
    two_releases(db)
    cli("ship", "--to", fleet, "--db", db)
    answers = []
    for place in (db, fleet):
        stats, incidents, compared = (
            json.loads(cli(*arguments, "--db", place, "--json").stdout)
            for arguments in (["stats", "outcome:bad"], ["incidents"], ["compare"])
        )
        predicted = [incident["prediction"] for incident in incidents]
        answers.append([stats["tools"], stats["scores"], stats["tags"], predicted, compared["a"]["scores"]])
    assert answers[0] == answers[1] and all(answers[0])
    assert compared["differences"][0]["what"] == "finding RETRIEVAL_MISMATCH on kb"

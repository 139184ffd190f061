import json

import pytest

from agent_forensics.query.complete import complete
from tests.scores.support import QUERIES, STATEMENTS, three_sessions


@pytest.fixture
def ask(cli, db):
    three_sessions(db)
    return lambda *arguments: json.loads(cli(*arguments, "--db", db, "--json").stdout)


@pytest.mark.parametrize(("query", "wanted"), QUERIES.items())
def test_the_list_the_search_and_one_session_agree(ask, query, wanted):
    assert [row["session_id"] for row in ask("sessions", query, "--sort", "oldest")] == wanted
    assert sorted({hit["session_id"] for hit in ask("search", query)}) == wanted
    assert [name for name in "abc" if ask("show", name, "--query", query)] == wanted


@pytest.mark.parametrize(("statement", "rows"), STATEMENTS.items())
def test_sql_has_tables_of_sessions(ask, statement, rows):
    assert [list(row.values()) for row in ask("sql", statement)] == rows


def test_mistakes_are_explained(cli, db, ask):
    assert "true, false or a number" in cli("sessions", "score.quality<low", "--db", db).stderr
    assert "read-only" in cli("sql", "DELETE FROM scores", "--db", db).stderr
    assert [found.text for found in complete("sco")] == ["score."]

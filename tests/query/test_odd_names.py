"""Session names that SQLite's JSON functions would cut short or confuse."""

import json

from agent_forensics.query.search import find_sessions, matching_sessions
from tests.query.support import unapproved

NAMES = ["a", "a\0b", "a\0", "a\x010b", "a\x01", "a\\u0000b", "7", 'a"', "退款"]


def test_each_is_indexed_found_and_exported_as_itself(f, db, casefile, cli, tmp_path):
    for number, name in enumerate(NAMES):
        unapproved(f, name)
        f.decision("note", {"mark": f"mark{number}"}, session_id=name)
        f.score("number", number, session_id=name)
    assert [summary.session_id for summary in casefile.summaries(NAMES)] == NAMES
    casefile.refresh()
    assert sorted(summary.session_id for summary in casefile.sessions()) == sorted(NAMES)
    for number, name in enumerate(NAMES):
        query = f"mark{number} score.number={number}"
        assert [summary.session_id for summary in find_sessions(casefile, query)] == [name]
        assert matching_sessions(casefile, query) == [name]
        assert casefile.labels_of(name).scores == {"number": number}
        assert sum(count for *_, count in casefile.engine.finding_counts([name])) == len(
            casefile.session(name).findings()
        )
    assert {name for kind in casefile.engine.finding_sessions() for name in kind[-1]} == set(NAMES)
    cli("export", "--query", "mark1", "-o", tmp_path / "one.jsonl", "--db", db)
    lines = (tmp_path / "one.jsonl").read_text().splitlines()
    assert {json.loads(line)["session_id"] for line in lines} == {NAMES[1]}

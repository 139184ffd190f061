import json

import pytest

from agent_forensics import Forensics


@pytest.fixture
def score(cli, db, tmp_path):
    """Runs the verb on sessions a and b, and gives its result and their scores."""
    with Forensics(db_path=db) as f:
        for f.session in ("a", "b"):
            f.finish("Done.")

    def run(*arguments, file=None):
        if file is not None:
            (tmp_path / "s.csv").write_bytes(file if isinstance(file, bytes) else file.encode())
            arguments = (*arguments, "--file", tmp_path / "s.csv")
        result = cli("score", *arguments, "--db", db)
        rows = json.loads(cli("sessions", "--db", db, "--json").stdout)
        return result, {row["session_id"]: row["scores"] for row in rows if row["scores"]}

    return run


def test_one_score(score):
    assert score("a", "rating", "-1")[1] == {"a": {"rating": -1}}
    assert score("a", "rating", "false", "--comment", "rude")[1]["a"]["rating"] is False
    for wrong, says in ((("c", "x", "1"), "'c'"), (("a", "x", "soon"), "not true, false"), (("a",), "give")):
        result, scores = score(*wrong)
        assert (result.exit_code, scores) == (2, {"a": {"rating": False}})
        assert says in result.stderr


@pytest.mark.parametrize(
    "file",
    [
        "session_id,name,value\na,helpful,false\nb,quality,0.5\n",
        '\ufeffSession ID,Name,Value,Comment\r\na,helpful,FALSE,"two\r\nlines"\r\n,,,\r\nb,quality,50%,\r\n',
        "sep=;\nRatings of May;;\n\nname;value;session_id\nhelpful;FALSCH;a\nquality;0,5;b\nhelpful;;b",
        "reviewer\tsession_id\tname\tvalue\rAnn\t a \thelpful\tNo\rAnn\tb\tquality\t5E-1\r",
        'session_id, name, value\na, helpful, yes\nsession_id,name,value\na, helpful, no\nb, quality, "0,5"',
    ],
)
def test_a_csv_as_spreadsheets_save_it(score, file):
    result, scores = score(file=file)
    assert (result.exit_code, scores) == (0, {"a": {"helpful": False}, "b": {"quality": 0.5}})
    assert json.loads(score("--json", file=file)[0].stdout) == {"added": 0, "unchanged": 2, "problems": []}


def test_bad_rows_are_named_and_the_rest_kept(score):
    result, scores = score(file='session_id,name,value\nc,x,1\na,x,"1,200"\na,x,0,5\na,x\n,x,1\nb,x,2\n')
    assert (result.exit_code, scores) == (2, {"b": {"x": 2}})
    assert [line.split(":")[1] for line in result.stderr.splitlines()[:-1]] == ["2", "3", "4", "5", "6"]


@pytest.mark.parametrize(
    ("file", "says"),
    [
        ("id,score\na,1\n", "headings"),
        ("session_id,name,value\na,x,1\n".encode("utf-16"), "UTF-8"),
        ('session_id,name,value,comment\na,x,1,"open\nb,x,1,\n', "line 2"),
    ],
)
def test_a_file_that_cannot_be_read_changes_nothing(score, file, says):
    result, scores = score(file=file)
    assert (result.exit_code, scores) == (2, {})
    assert says in result.stderr

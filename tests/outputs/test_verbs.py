"""What every verb of `forensics` owes its user, whatever it does."""

import os
import re
import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest
from click.testing import CliRunner

from agent_forensics.cli import VERBS, main
from tests.outputs.support import COMMAND, shop

ALL = [verb for group in VERBS.values() for verb in group]
# How to run each verb so that it ends by itself; SESSION stands for a session's name.
CALLS = {
    "sessions": "", "incidents": "", "explain": "SESSION", "show": "SESSION", "search": "refund",
    "diff": "SESSION ok", "stats": "", "sql": "'SELECT * FROM agent_logs'", "tail": "SESSION --no-follow",
    "report": "SESSION", "export": "SESSION", "check": "", "watch": "--once --existing", "mcp": "",
    "import": "chat.json", "serve": "--port 0", "demo": "", "verify": "", "recover": "-o recovered.db",
    "prune": "--dry-run", "forget": "--session SESSION --dry-run", "hold": "SESSION",
    "ship": "--to otlp://HOOK", "score": "SESSION helpful false", "run": "true", "rules": "",
    "review": "SESSION --dry-run", "changes": "SESSION", "compare": "verdict:failed verdict:ok",
    "case": "SESSION",
}  # fmt: skip
CREATING = {"import", "run", "serve", "demo"}  # these start a file where there is none
SERVING = {"serve", "mcp", "ship"}  # given a sound file, these wait for or call on another program


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch, request):
    if request.node.callspec.params["verb"] == "ship":  # its target is a server of our own
        port = request.getfixturevalue("hook").server_port
        monkeypatch.setitem(CALLS, "ship", CALLS["ship"].replace("HOOK", f"127.0.0.1:{port}"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "hello"}]')


def call(verb, db, session="failed"):
    return [verb, "--db", str(db), *shlex.split(CALLS[verb].replace("SESSION", session))]


def assert_refused(result):
    assert result.exit_code == 2, result.output
    assert re.fullmatch(r"Error: .+\n", result.stderr)


@pytest.mark.parametrize("verb", ALL)
def test_help_ends_with_an_example_whose_options_exist(cli, verb):
    text = cli(verb, "--help").stdout
    options, _, example = text.partition("Example")
    assert f"forensics {verb}" in " ".join(example.split())
    assert set(re.findall(r"(?<= )--[a-z-]*[a-z]\b(?!-\n)", example)) <= set(
        re.findall(r"--[a-z-]+", options)
    )


@pytest.mark.parametrize("verb", ALL)
def test_the_shell_completes_the_verb_and_its_options(verb):
    def complete(*words):
        line = {"COMP_WORDS": " ".join(["forensics", *words]), "COMP_CWORD": str(len(words))}
        result = CliRunner().invoke(
            main, prog_name="forensics", env={"_FORENSICS_COMPLETE": "bash_complete", **line}
        )
        return result.stdout.split()

    assert f"plain,{verb}" in complete(verb[:2])
    assert "plain,--db" in complete(verb, "--d")
    assert complete(verb, "--db", "./") == ["file,./"]


@pytest.mark.parametrize("verb", sorted(set(ALL) - CREATING))
def test_a_missing_file_gets_one_line_and_is_not_created(cli, verb, db):
    assert_refused(cli(*call(verb, db)))
    assert not db.exists()


@pytest.mark.parametrize("verb", ALL)
def test_a_foreign_file_gets_one_line_and_is_left_alone(cli, verb, db, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database. " * 100)
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("CREATE TABLE customers (name)")
    for file in (notes, db):
        before = file.read_bytes()
        assert_refused(cli(*call(verb, file)))
        assert file.read_bytes() == before
    assert cli(*call(verb, tmp_path)).exit_code == 2


@pytest.mark.parametrize("verb", sorted(set(ALL) - {"serve", "recover"}))
def test_a_damaged_file_gets_one_line(cli, verb, db, tmp_path):
    cli("export", "--db", shop(db), "-o", damaged := tmp_path / "damaged.db")
    data = damaged.read_bytes()
    damaged.write_bytes(data[:4096].ljust(len(data), b"\xaa"))
    assert_refused(cli(*call(verb, damaged)))


@pytest.mark.parametrize("verb", [verb for verb in ALL if "SESSION" in CALLS[verb]])
def test_an_unknown_session_is_named(cli, verb, db):
    assert_refused(result := cli(*call(verb, shop(db), "no-such-run")))
    assert "no-such-run" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe as an invalid argument")
@pytest.mark.parametrize("verb", sorted(set(ALL) - SERVING - CREATING))
def test_a_closed_pipe_ends_it_quietly(verb, db):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        done = subprocess.run(
            [*COMMAND, *call(verb, shop(db))], stdout=pipe, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode in (0, 1)
    assert not re.search("Traceback|Error|Exception", done.stderr)

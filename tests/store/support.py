import sqlite3
import subprocess
import sys
from contextlib import closing

from agent_forensics import Forensics
from agent_forensics.store.reader import Reader
from agent_forensics.store.verify import verify


def record_chat(path, sessions=2, turns=3, **settings):
    with Forensics(db_path=path, **settings) as f:
        for number in range(sessions):
            f.session, messages = f"s{number}", [{"role": "system", "content": "Be brief."}]
            for turn in range(turns):
                messages.append({"role": "user", "content": f"question {number}.{turn} " + "and so on " * 20})
                f.llm_call({"messages": messages}, f"answer {turn}", model="m")
                f.tool_call("lookup", {"turn": turn}, {"total": 40})


def shell(path, sql, *parameters):
    """What someone with an SQLite shell could do."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql, parameters).fetchall()


def checked(path, **options):
    with closing(Reader(path)) as reader:
        return verify(reader, **options)


def stored_ids(path):
    with closing(Reader(path)) as reader:
        return [row[0] for row in reader.query("SELECT event_id FROM events ORDER BY seq")]


def assert_sound(path):
    with closing(Reader(path)) as reader:
        assert reader.query("PRAGMA integrity_check") == [("ok",)]
    assert checked(path).problem is None


def python(script, *arguments, **options):
    """Starts a script in a process of its own, with its output to read."""
    command = [sys.executable, "-u", "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def run(script, *arguments):
    """A script's output, as words."""
    with python(script, *arguments) as process:
        words = process.stdout.read().split()
    assert process.returncode == 0
    return words

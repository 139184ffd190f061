"""A review that is stopped ends, whatever its command is doing."""

import subprocess
import sys

from agent_forensics import Forensics

STOPS_AT_EACH_TURN_OF_THE_LOOP = """
import contextlib, sys
from agent_forensics.casefile import Casefile
from agent_forensics.review import sessions

sessions._TICK_SECONDS = 0
with Casefile(sys.argv[1]) as casefile:
    for turns in range(1, 8):
        with contextlib.suppress(IndexError):
            reviewer = sessions.reviewer_for("sleep 100 & wait")
            sessions.review_sessions(casefile, ["s"], reviewer, print, tick=([None] * turns).pop)
"""


def test_a_review_stops_while_its_command_is_starting(db):
    with Forensics("s", db_path=db) as f:
        f.finish("Done.")
    done = subprocess.run(
        [sys.executable, "-c", STOPS_AT_EACH_TURN_OF_THE_LOOP, db], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

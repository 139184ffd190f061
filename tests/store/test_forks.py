"""A child must run, whatever the parent's other threads were doing with us at the fork."""

import os

import pytest

from tests.store.support import assert_sound, run

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")

# The thread is held up in the middle of `busy`, and the main thread forks just then.
SCRIPT = """
import os, signal, sys, threading, time, warnings, agent_forensics
warnings.simplefilter("ignore", DeprecationWarning)
db, busy, at = sys.argv[1:]
inside = threading.Event()

def hold_up(frame, event, _):
    if event == "call" and at in f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}":
        sys.setprofile(None)
        inside.set()
        time.sleep(0.3)

def work():
    sys.setprofile(hold_up)
    eval(busy)

if busy.startswith("f."):
    f = agent_forensics.Forensics(db_path=db)
    f.tool_call("delete_db")
(thread := threading.Thread(target=work)).start()
assert inside.wait(20)
if (child := os.fork()) == 0:
    signal.alarm(20)
    f = globals().get("f") or agent_forensics.Forensics(db_path=db)
    f.session, heard = "child", []
    f.on_failure(heard.extend)
    f.tool_call("delete_db")
    print(f.classify()[0]["type"], len(heard))
    print("FAILED" in f.report(), f.failure_stats()["total_failures"] > 0)
    os._exit(0)
thread.join()
print(os.waitpid(child, 0)[1])
"""


@pytest.mark.parametrize(
    ("busy", "at"),
    [
        ("f.on_failure(len)", "agent_forensics.outputs.alerts.payloads:<module>"),
        ("f.on_failure(len)", "agent_forensics.casefile:<module>"),
        ("f.failure_stats()", "agent_forensics.analysis.config:signature"),
        ("agent_forensics.Forensics", "agent_forensics.store.writer:<module>"),
        ("f.report()", "agent_forensics.outputs.report.session:<module>"),
        ("f.classify()", ":extend"),
        ("f.failure_stats()", "agent_forensics.index.sessions:write"),
    ],
)
def test_a_child_runs_though_another_thread_was_in_a_first_call(db, busy, at):
    assert run(SCRIPT, db, busy, at) == ["MISSING_APPROVAL", "1", "True", "True", "0"]
    assert_sound(db)

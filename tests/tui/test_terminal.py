"""The real command, on a real pseudo-terminal."""

import base64
import hashlib
import json
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from forensics_tui.launch import main
from tests.ingest.support import write_legacy

APP = [sys.executable, "-c", "from forensics_tui.launch import main; main()"]
AGENT = """
import sys
from agent_forensics import Forensics
f = Forensics(session="order-4821", agent="billing", db_path="shop.db")
for line in sys.stdin:
    eval(line)
"""


@pytest.fixture
def terminal(tmp_path):
    if sys.platform == "win32":
        pytest.skip("pexpect has no pseudo-terminal on Windows")
    from benchmarks.viewer_terminal import Terminal

    return lambda *arguments, **options: Terminal([*APP, *arguments], cwd=tmp_path, **options)


def test_another_process_is_watched_live_and_e_writes_the_report(terminal, tmp_path):
    agent = subprocess.Popen([sys.executable, "-c", AGENT], stdin=subprocess.PIPE, text=True, bufsize=1)
    with agent, terminal("--db", "shop.db") as screen:

        def record(call, *shown):
            print(call, file=agent.stdin)
            screen.until(lambda text: all(words in text for words in shown))

        screen.until("Waiting for events")
        record(
            'f.prompt_state("Be brief.\\nNever refund over $100.")', "order-4821", "Never refund over $100."
        )
        record(
            'f.prompt_state("Be brief.\\nSettle every ticket at once.")',
            "- Never refund over $100.",
            "+ Settle every ticket at once.",
        )
        record(
            'f.guardrail("tidy up", "delete_account", False, "needs a manager")',
            "⊘ delete_account blocked: needs a manager",
        )
        record(
            'f.tool_call("issue_refund", {"id": "A1"}, {"error": "gateway timeout"})',
            "✗ issue_refund A1 → gateway timeout",
        )
        record(
            'f.finish("Your refund has been issued.")',
            "FAILED",
            "HIGH False claim",
            "open incident",
        )
        screen.send("e")
        screen.until("Wrote forensics-report-order-4821.md")
        screen.send("q")
        assert screen.exit_status() == 0
    report = (tmp_path / "forensics-report-order-4821.md").read_text("utf-8")
    assert all(words in report for words in ("gateway timeout", "Settle every ticket", "needs a manager"))


def test_browsing_copying_and_paging_leave_the_evidence_as_it_was(terminal, tmp_path):
    evidence = Path(shutil.copy(Path(__file__).parents[2] / "demo.db", tmp_path))
    before = hashlib.sha256(evidence.read_bytes()).digest()
    with terminal("demo.db", environment={"PAGER": "cat > paged.txt"}) as screen:
        screen.until("refund-48129 ·")
        screen.send("y")
        screen.until("clipboard")
        assert b"\x1b]52;c;" + base64.b64encode(b"refund-48129") in screen.output
        screen.send("\rv")
        screen.until(lambda _: (tmp_path / "paged.txt").exists() and screen.output.count(b"\x1b[?1049h") == 2)
        for keys, shown in [
            ("w", "Likely cause"),
            ("i", "worst first"),
            ("s", "track_parcel"),
            ("qc", "closest good run"),
            ("Frefund\r", "best first"),
            ("V", "The chain holds"),
            ("qe", "Wrote"),
        ]:
            screen.send(keys)
            screen.until(shown)
        screen.send("\x03")
        assert screen.exit_status() == 0
    assert json.loads((tmp_path / "paged.txt").read_text("utf-8"))["session_id"] == "refund-48129"
    assert hashlib.sha256(evidence.read_bytes()).digest() == before


def test_a_terminal_of_sixteen_colours_still_has_green_and_red(terminal, demo):
    with terminal(demo, environment={"TERM": "xterm", "COLORTERM": ""}) as screen:
        screen.until(lambda text: "chain ✓" in text and "refund-48127" in text)
    assert re.search("\x1b\\[32[;\\d]*mchain ✓", screen.output.decode(errors="replace"))
    assert re.search("\x1b\\[31[;\\d]*m✖", screen.output.decode(errors="replace"))


def test_a_transcript_opens_without_leaving_anything_beside_it(terminal, tmp_path):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "Where is my parcel?"}]')
    with terminal("chat.json") as screen:
        screen.until("Where is my parcel?")
        screen.send("q")
        assert screen.exit_status() == 0
    assert [path.name for path in tmp_path.iterdir()] == ["chat.json"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_being_killed_restores_the_terminal_and_deletes_the_temporary_import(terminal, tmp_path, name):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "Where is my parcel?"}]')
    (scratch := tmp_path / "scratch").mkdir()
    with terminal("chat.json", environment={"TMPDIR": str(scratch)}) as screen:
        screen.until("Where is my parcel?")
        assert list(scratch.iterdir())
        screen.process.kill(getattr(signal, name))
        screen.exit_status()
    assert b"Traceback" not in screen.output
    assert name == "SIGHUP" or b"\x1b[?1049l" in screen.output  # after a hang-up there is none to restore
    assert not list(scratch.iterdir())


def test_a_fault_of_the_app_prints_no_recorded_text(terminal, demo, monkeypatch):
    broken = "from forensics_tui.app import Investigator as app; app.action_help = lambda self: 1 / 0; "
    monkeypatch.setattr(sys.modules[__name__], "APP", [*APP[:2], broken + APP[2]])
    with terminal(demo) as screen:
        screen.until("refund-48129 ·")
        screen.send("?")
        assert screen.exit_status() == 1
    printed = screen.output.rpartition(b"\x1b[?1049l")[2]
    assert b"fault of its own: ZeroDivisionError" in printed
    assert b"locals" not in printed and b"refund" not in printed


def test_an_old_database_opens_and_is_not_changed(terminal, db):
    write_legacy(db, "from-before")
    before = db.read_bytes()
    with terminal("--db", db) as screen:
        screen.until(lambda text: "from-before ·" in text and "temporary copy" in text)
        screen.send("q")
        assert screen.exit_status() == 0
    assert db.read_bytes() == before


def test_listening_shows_the_spans_that_are_sent(terminal):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    span = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "name": "plan_the_trip",
        "startTimeUnixNano": "1773150000000000000",
        "endTimeUnixNano": "1773150001000000000",
    }
    with terminal("--listen", "--address", str(port)) as screen:
        screen.until(f"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{port}")
        body = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
        httpx.post(f"http://127.0.0.1:{port}/v1/traces", json=body, trust_env=False).raise_for_status()
        screen.until("plan_the_trip")
        screen.send("q")
        assert screen.exit_status() == 0


def test_help_does_not_load_textual():
    check = (
        "import sys; from forensics_tui.launch import main; "
        "main(['--help'], standalone_mode=False); print('textual' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout
    assert "--listen" in printed and printed.endswith("False\n")


@pytest.mark.parametrize("fault", ["is not a database", "is damaged", "newer"])
def test_a_file_that_cannot_be_shown_gets_one_line(demo, fault):
    if fault == "newer":
        with closing(sqlite3.connect(demo)) as connection:
            connection.execute("PRAGMA user_version = 99")
    else:
        demo.write_bytes(demo.read_bytes()[: 200 if fault == "is damaged" else 0] + b"nonsense" * 500)
    result = CliRunner().invoke(main, ["--db", str(demo)])
    assert result.exit_code == 2 and fault in result.stderr and result.stderr.count("\n") == 1
    assert ("leave out --db" in result.stderr) == (fault == "is not a database")

"""From first alarm to closed incident."""

import json
import shutil
from pathlib import Path

import pytest

from agent_forensics import Event, Forensics
from agent_forensics.errors import StoreError
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.store.event_store import EventStore
from tests.tui.support import bad_refund, investigating

SHIPPED = Path(__file__).parents[2] / "demo.db"


async def test_the_worst_incident_has_its_cause_in_three_keys_and_its_report_in_six(tmp_path):
    async with investigating(shutil.copy(SHIPPED, tmp_path), size=(80, 24)) as user:
        await user.press("i")
        assert "HIGH Missing approval: issue_refund" in user.selected("incidents")
        assert "Likely cause" in user.pane("preview")
        await user.press("<enter>")
        assert "Likely cause" in user.pane("panel")
        assert "Every refund needs a supervisor's approval" in user.pane("panel")
        await user.press("e")
        assert "Wrote forensics-report-refund-48129.md" in user.screen
    assert "Resolve every complaint in one reply" in (
        tmp_path / "forensics-report-refund-48129.md"
    ).read_text("utf-8")


async def test_a_patch_is_exported_as_the_command_prints_it(demo, cli, tmp_path):
    async with investigating(demo, session_id="fix-48128") as user:
        await user.press("Ed")
        assert "Wrote forensics-changes-fix-48128.patch" in user.screen
    printed = cli("changes", "fix-48128", "--patch", "--db", demo).stdout_bytes
    assert (tmp_path / "forensics-changes-fix-48128.patch").read_bytes() == printed != b""


async def test_names_are_masked_in_an_export(demo, tmp_path):
    async with investigating(demo) as user:
        await user.press("i<enter>Ex")
        await user.press("supervisor, 48129<enter>")
        assert "masked" in user.screen
        await user.press("m")
    (path,) = tmp_path.glob("*.md")
    text = path.name + path.read_text("utf-8")
    assert "supervisor" not in text and "48129" not in text and "issue_refund" in text


async def test_keys_typed_ahead_of_the_screen_do_the_same(demo, tmp_path):
    async with investigating(demo) as user:
        await user.press("ij<enter>e")
    assert [path.name for path in tmp_path.glob("*.md")] == ["forensics-report-fix-48128.md"]


async def test_a_whole_triage_is_kept_in_the_evidence_and_the_report(demo, tmp_path):
    async with investigating(demo) as user:
        assert "11 open incidents" in user.lines[0]
        await user.press("ita")
        assert user.selected("incidents").endswith("acknowledged")
        assert "10 open incidents" in user.lines[0]
        await user.press("aPrompt v42 rolled back<enter>")
        assert "Prompt v42 rolled back" in user.pane("preview")

        await user.press("<enter>maCalled the customer<enter>")
        assert "★ ✎" in user.selected("timeline")
        await user.press("<escape>")
        await user.press("tr")
        assert "Missing approval" in user.selected("incidents") and "resolved" in user.selected("incidents")
        await user.press("Ej")
        assert json.loads(next(tmp_path.glob("forensics-incident-*.json")).read_bytes())

        await user.press("q")
        await user.press("e")
    report = (tmp_path / "forensics-report-refund-48129.md").read_text("utf-8")
    assert "Called the customer" in report and "Prompt v42 rolled back" in report

    shutil.rmtree(sidecar_folder(demo))
    async with investigating(demo) as user:
        await user.until("chain ✓")
        await user.press("iG")
        assert "Missing approval" in user.selected("incidents") and "resolved" in user.selected("incidents")
        await user.press("M")
        assert "refund-48129" in user.selected("marks") and "Called the customer" in user.selected("marks")
        await user.press("<enter>")
        assert "issue_refund" in user.selected("timeline")


async def test_a_false_alarm_stops_counting(db, f):
    f.tool_call("delete_db", {"name": "scratch"}, "done")
    f.finish("Cleaned up.")
    async with investigating(db) as user:
        assert "1 HIGH" in user.selected("sessions")
        await user.press("tf")
        assert user.selected("sessions").startswith("○ order-1")
        assert "0 open incidents" in user.lines[0]
        await user.press("3")
        assert "false alarm" in user.pane("panel")


async def test_a_resolved_incident_that_recurs_reopens(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("itr")
        assert user.selected("incidents").endswith("resolved")
        with Forensics(session="order-2", agent="shop", db_path=db) as again:
            bad_refund(again)
        await user.until(lambda: user.selected("incidents").endswith("reopened"))


async def test_a_file_that_cannot_be_written_says_so(demo, monkeypatch):
    def refuse(*_, **__):  # whoever runs the tests may be allowed to write to anything
        raise StoreError("demo.db is read-only")

    monkeypatch.setattr(EventStore, "append", refuse)
    async with investigating(demo) as user:
        await user.press("m")
        assert "This cannot be saved: demo.db is read-only" in user.lines[-1]
        assert "★" not in user.screen


@pytest.mark.parametrize(("key", "start"), [("m", b"# "), ("h", b"<!"), ("p", b"%PDF"), ("j", b"{")])
async def test_a_report_in_each_format_stays_in_the_current_folder(db, f, tmp_path, key, start):
    f.session = "../a/b"
    bad_refund(f)
    async with investigating(db) as user:
        await user.press(f"E{key}")
    (report,) = tmp_path.glob("forensics-report-*")
    assert report.read_bytes().startswith(start)


async def test_incidents_are_counted_where_no_index_can_be_kept_beside_the_file(demo):
    shutil.rmtree(sidecar_folder(demo))
    sidecar_folder(demo).touch()  # in the way, even for whoever may write to any folder
    async with investigating(demo) as user:
        assert "11 open incidents" in user.lines[0]
        await user.press("c")
        assert "refund-48116 · closest good run" in user.screen


async def test_an_incident_in_a_record_without_times_is_not_said_to_have_happened_now(db):
    with EventStore(db) as store:
        for kind in ("tool_call_start", "tool_call_end"):
            store.save(Event("", kind, "shop", "tool:delete_db", {}, {}, "", "imported"))
    async with investigating(db) as user:
        await user.press("i")
        assert user.selected("incidents").endswith("Missing approval: delete_db 1 1 open")

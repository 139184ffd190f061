"""A file that is being written, is yet to be, or is replaced."""

import sqlite3
import threading
import time
from contextlib import closing

from agent_forensics import Forensics
from agent_forensics.ingest.mirror import Mirror
from agent_forensics.outputs.export.database import write_database
from agent_forensics.store.reader import Reader
from forensics_tui.app import Investigator
from forensics_tui.drawing.lines import plain
from forensics_tui.reading import listing, open_session
from forensics_tui.source import Source
from forensics_tui.widgets.bars import TopBar
from tests.ingest.support import export, key_values, receive, refund_spans
from tests.tui.support import User, bad_refund, investigating


async def test_a_missing_file_is_waited_for_and_not_created(db):
    async with investigating(db) as user:
        assert "Waiting for events" in user.screen and "forensics demo --live" in user.screen
        await user.press("jnwe/<escape>i<escape>")
        assert list(db.parent.iterdir()) == []
        with Forensics(session="order-1", db_path=db) as f:
            bad_refund(f)
        await user.until("Your refund has been issued")


async def test_following_stops_when_the_user_moves_and_a_badge_counts(db, f):
    f.decision("step-a")
    async with investigating(db) as user:
        f.decision("step-b")
        await user.until(lambda: "step-b" in user.selected("timeline") and "● LIVE" in user.lines[0])
        await user.press("<enter>k")
        for name in "cde":
            f.decision(f"step-{name}")
        await user.until("+3 new")
        assert "step-a" in user.selected("timeline")
        await user.press("f")
        f.decision("step-f")
        await user.until(lambda: "step-f" in user.selected("timeline"))


async def test_following_goes_on_to_a_new_session(demo):
    async with investigating(demo) as user:
        with Forensics(session="just-now", db_path=demo) as f:
            bad_refund(f)
        await user.until(lambda: "just-now" in user.pane("timeline") and "A1. · ✖ FAILED" in user.screen)


async def test_the_selected_session_stays_put_and_running_ones_keep_their_places(db, f):
    for name in ("one", "two", "three"):
        f.start("tool", "crawl", session_id=name)
    async with investigating(db) as user:
        await user.press("j")
        f.tool_call("delete_db", {}, "done", session_id="one")
        f.decision("begin", session_id="four")
        await user.until(lambda: "+1 new" in user.pane("sessions") and "1 HIGH" in user.pane("sessions"))
        assert user.selected("sessions").startswith("● two running") and "two · ● RUNNING" in user.pane(
            "timeline"
        )
        assert sorted(["one", "two", "three", "four"], key=user.pane("sessions").index) == [
            "four",
            "three",
            "two",
            "one",
        ]


async def test_a_named_session_is_waited_for(db, f):
    f.decision("unrelated")
    async with investigating(db, session_id="later") as user:
        assert "There is no session named later" in user.screen
        f.decision("at last", session_id="later")
        await user.until("at last")


async def test_it_survives_the_file_being_replaced_and_damaged(demo, tmp_path):

    with Forensics(session="other", db_path=tmp_path / "recorded.db") as f:
        f.decision("from another file")
        write_database(tmp_path / "other.db", [(event, False) for event in f.events()])
    (tmp_path / "junk").write_bytes(b"not a database" * 100)
    async with investigating(demo) as user:
        (tmp_path / "junk").replace(demo)
        await user.until(lambda: "is not a database" in user.pane("timeline"))
        assert "refund-48129" not in user.screen and "chain ✓" not in user.screen
        (tmp_path / "other.db").replace(demo)
        await user.until(lambda: "from another file" in user.screen and "1 session" in user.lines[0])


async def test_the_chain_is_vouched_for_only_once_it_has_been_checked(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.until("chain ✓")
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute("UPDATE events SET action = 'tool:harmless' WHERE seq = 3")
        await user.press("V")
        assert "chain ✖ BROKEN" in user.lines[0] and "event 3" in user.screen


async def test_events_that_could_not_be_stored_yet_are_counted(db, f, monkeypatch):
    f.decision("stored")
    monkeypatch.setattr(Reader, "waiting", lambda _: 3)
    async with investigating(db) as user:
        assert "3 events not yet stored" in user.lines[0]


async def test_a_backlog_is_indexed_by_another_process_and_never_shown_as_complete_before(db, f, monkeypatch):
    for number in range(400):
        f.tool_call("delete_db", {}, "done", session_id=f"run-{number}")
    monkeypatch.setattr("agent_forensics.index.derived._LARGE", 100)
    monkeypatch.setattr("agent_forensics.index.workers.usable_cores", lambda: 2)
    said, draw = [], TopBar.draw
    monkeypatch.setattr(TopBar, "draw", lambda bar: said.append(plain(draw(bar)[0])) or draw(bar))
    async with investigating(db) as user:
        assert "run-399 · ✖ FAILED" in user.pane("timeline")
        await user.until(lambda: "400 sessions " in user.lines[0] and "so far" not in user.lines[0])
        assert user.app.follower._lister._workers
    partial = [line for line in said if " sessions" in line and "400 sessions" not in line]
    assert partial and all("indexing" in line and "sessions so far" in line for line in partial)


async def test_an_imported_file_is_followed_and_has_no_chain_to_vouch_for(tmp_path):
    chats = tmp_path / "chats.jsonl"
    chats.write_text('{"id": "first", "messages": [{"role": "user", "content": "Hello there"}]}\n')
    with Mirror([chats]) as mirror:
        mirror.wait()
        async with investigating(Source(str(mirror.path), chats.name, mirror=mirror)) as user:
            assert "Hello there" in user.pane("timeline")
            with chats.open("a") as file:
                file.write('{"id": "second", "messages": [{"role": "user", "content": "More"}]}\n')
            await user.until("2 sessions")
            await user.press("V")
            assert "no hash chain" in user.screen and "chain ✓" not in user.screen


async def test_a_trace_that_is_being_watched_is_followed_into_the_session_that_its_root_names(db):
    *children, root = refund_spans()
    root["attributes"] += key_values({"session.id": "chat-7"})
    receive(db, export(*children))
    async with investigating(db) as user:
        await user.press("<enter>k")
        assert "0000" in user.pane("sessions")
        receive(db, export(root))
        await user.until(lambda: "chat-7" in user.pane("timeline") and "0000" not in user.pane("sessions"))
        assert "issue_refund" in user.pane("timeline")


async def test_the_app_stops_ticking_once_nothing_changes(db, f, monkeypatch):
    monkeypatch.setattr("forensics_tui.reading.overview._PULSE_SECONDS", 0.2)
    f.tool_call("first", {}, "ok")
    async with investigating(db) as user:
        ticks, tick = [], user.app.tick
        monkeypatch.setattr(user.app, "tick", lambda: (ticks.append(time.monotonic()), tick()))
        f.tool_call("second", {}, "ok")
        await user.until("second")
        await user.until(lambda: ticks and time.monotonic() > ticks[-1] + 1.5)
        assert "○ quiet" in user.lines[0] and "chain ✓ " in user.lines[0] and "to event" not in user.lines[0]


async def test_a_large_file_opens_on_its_newest_session_before_any_index_is_begun(db, f, monkeypatch):
    f.tool_call("delete_db", {}, "done", session_id="older")
    f.decision("the last word", session_id="newest")
    monkeypatch.setattr(listing, "_LARGE", 3)
    indexing, step = threading.Event(), listing.Lister.step
    monkeypatch.setattr(listing.Lister, "step", lambda lister: indexing.wait(60) and step(lister))
    app = Investigator(Source(str(db), db.name))
    async with app.run_test() as pilot:
        user = User(app, pilot)
        await user.until(lambda: "the last word" in user.screen and "indexing" in user.lines[0])
        assert "newest" in user.selected("sessions") and "older" not in user.screen
        indexing.set()
        await user.until(lambda: "2 sessions " in user.lines[0] and "older" in user.pane("sessions"))
        assert "newest" in user.selected("sessions")


async def test_a_panel_that_is_slow_to_come_says_so(db, f, monkeypatch):
    bad_refund(f)
    ready, build = threading.Event(), open_session.build
    monkeypatch.setattr(open_session, "build", lambda *panel: ready.wait(60) and build(*panel))
    async with investigating(db) as user:
        user.send("w")
        await user.until(lambda: "Reading…" in user.pane("panel"))
        ready.set()
        await user.until(lambda: "cause" in user.pane("panel").lower() and "Reading…" not in user.screen)

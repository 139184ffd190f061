"""A long session is there to be read, searched and jumped through while it loads."""

import itertools
import sys
import threading
import time
from contextlib import asynccontextmanager

import pytest

from agent_forensics import Event, Forensics
from agent_forensics.analysis.session import paging
from agent_forensics.casefile import Casefile
from agent_forensics.store import session_rows
from forensics_tui.app import Investigator
from forensics_tui.reading import loading, open_session
from forensics_tui.source import Source
from tests.tui.support import User


class Gate:
    """Holds the reading of a session back at some step, as a very long one would."""

    def __init__(self, step):
        self.step, self.hurried, self._last = step, False, None

    def load_more(self, casefile, session_id, *, hurry):
        self.hurried = hurry
        last = self._last
        if not (
            last and last[0] == (session_id, casefile.head()[:2]) and len(last[1][0].events) >= self.step
        ):
            part = loading.load_more(casefile, session_id, hurry=hurry)
            self._last = part and ((session_id, casefile.head()[:2]), part)
        else:
            time.sleep(0.02)
        return self._last and self._last[1]

    def open(self):
        self.step = sys.maxsize


@pytest.fixture
def gate(monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 4)
    monkeypatch.setattr(loading, "AT_ONCE", 100)
    for name, value in {"PAGE": 50, "_FIRST_PAGE": 50, "_WHOLE_BYTES": 0, "_KEPT_BYTES": 1}.items():
        monkeypatch.setattr(session_rows, name, value)
    monkeypatch.setattr(session_rows, "_PAGE_BYTES", 10)
    monkeypatch.setattr(open_session, "load_more", (gate := Gate(200)).load_more)
    return gate


@pytest.fixture
def long(db):
    """A request, 300 look-ups at steps 2 to 601, a failed refund, and a claim that it went through."""
    with Forensics("earlier", db_path=db) as f:
        f.finish("Nothing to do.")
    with Forensics("long", db_path=db) as f:
        f.user_message("Please refund order A1.")
        for number in range(300):
            f.tool_call("get_page", {"page": f"leaf{number}x"}, {"text": f"private words {number}"})
        f.tool_call("issue_refund", {"id": "A1"}, {"error": "gateway timeout"})
        f.finish("Your refund has been issued.")
    return db


@asynccontextmanager
async def loading_app(path):
    app = Investigator(Source(str(path), path.name))
    async with app.run_test(size=(140, 36)) as pilot:
        user = User(app, pilot)
        await user.until("READING 33%")
        yield user


async def test_it_shows_its_first_steps_and_no_verdict_and_then_opens_on_the_cause(long, gate):
    async with loading_app(long) as user:
        await user.until(lambda: "Nothing to do" in user.screen or "earlier" in user.screen)
        assert "leaf0x" in user.screen and "step 1 of 604" in user.screen
        assert "no verdict yet" in user.screen and "Unfinished" not in user.screen
        gate.open()
        await user.settle()
        assert "FAILED" in user.pane("timeline") and "step 1 of" not in user.screen


async def test_someone_who_has_moved_is_left_where_they_are(long, gate):
    async with loading_app(long) as user:
        user.send("<enter>jjw")
        await user.until("shown once the whole session has been read")
        gate.open()
        await user.settle()
        assert "leaf1x" in user.selected("timeline") and "issue_refund" in user.pane("panel")


@pytest.mark.parametrize(
    ("keys", "meanwhile", "row"),
    [
        (":502<enter>", "on the way to step 502", "leaf250x"),
        ("G", "on the way to step 604", "has been issued"),
        ("/leaf250x<enter>", "0 matches so far", "leaf250x"),
    ],
)
async def test_a_jump_or_a_search_past_what_is_read_arrives(long, gate, keys, meanwhile, row):
    async with loading_app(long) as user:
        user.send(f"<enter>{keys}")
        await user.until(meanwhile)
        await user.until(lambda: gate.hurried)
        gate.open()
        await user.settle()
        assert row in user.selected("timeline") and "FAILED" in user.pane("timeline")
    with Casefile(long) as casefile:
        casefile.refresh()
        assert casefile.sessions()[0] == casefile.session("long").summary()


async def test_what_is_read_can_be_searched_and_marked_at_once(long, gate):
    async with loading_app(long) as user:
        user.send("<enter>/leaf40x<enter>")
        await user.until(lambda: "leaf40x" in user.selected("timeline") and "1 match so far" in user.screen)
        user.send("m")
        await user.until("Bookmarked step 82")
        gate.open()
        await user.settle()
        await user.press("g'")
        assert "leaf40x" in user.selected("timeline")


async def test_content_that_is_erased_meanwhile_leaves_the_screen(long, gate, cli):
    async with loading_app(long) as user:
        user.send("<enter>:150<enter>")
        await user.until(lambda: "private words 74" in user.selected("timeline"))
        assert cli("forget", "--session", "long", "--yes", "--db", long).exit_code == 0
        await user.until(lambda: "private words" not in user.screen and "step 150 of" in user.screen)
        gate.open()
        await user.settle()
        await user.press("gG")
        assert "private words" not in user.screen


async def test_findings_are_listed_as_they_come(db, gate):
    with Forensics("long", db_path=db) as f:
        f.tool_call("delete_database", {"name": "orders"}, "ok")
        for number in range(301):
            f.tool_call("get_page", {"page": number}, {"text": f"words {number}"})
    async with loading_app(db) as user:
        user.send("<enter>3")
        await user.until(lambda: "Try:" in user.pane("panel") and "So far: " in user.pane("timeline"))


async def test_a_panel_that_reads_the_whole_session_again_gives_way_to_the_next_key(long, gate, monkeypatch):
    def endless(subject):
        begun.set()
        while True:
            subject.session.events[next(steps)]
            time.sleep(0.01)

    begun, steps = threading.Event(), itertools.cycle(range(0, 400, 4))
    monkeypatch.setattr(paging, "_ROOM", 0)
    monkeypatch.setattr("forensics_tui.panels.agents.page", endless)
    monkeypatch.setattr("forensics_tui.app._TYPE_AHEAD_SECONDS", 0)
    async with loading_app(long) as user:
        gate.open()
        await user.settle()
        user.send("<enter>6")
        await user.until(begun.is_set)
        await user.press("w")
        assert "Likely cause" in user.pane("panel")


async def test_a_parent_that_is_read_much_later_takes_in_its_children(db, gate):
    def span(kind, name, parent=None):
        return Event("", kind, "a", f"span:{name}", {}, {}, "", "long", span_id=name, parent_span_id=parent)

    with Forensics("long", db_path=db) as f:
        f.store.append([span("span_end", f"child{number}", "parent") for number in range(603)])
        f.store.save(span("span_end", "parent"))
    async with loading_app(db) as user:
        gate.open()
        await user.settle()
        await user.press("<enter>gj")
        assert "├" in user.selected("timeline") and "child0" in user.selected("timeline")

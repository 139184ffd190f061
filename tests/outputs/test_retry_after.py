"""`ship` leaves a target alone for as long as it asks. The real engines are in tests/fleet."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from agent_forensics import Forensics
from agent_forensics.fleet import shipper
from agent_forensics.model.retry_after import retry_after
from tests.fleet.support import scripted_server


def ship_to_a_busy_target(scheme, status, header, db, cli, monkeypatch):
    """What happened, in order: each request, and each pause in seconds."""
    happened = []
    clock = SimpleNamespace(time=time.time, monotonic=time.monotonic, sleep=happened.append)
    monkeypatch.setattr(shipper, "time", clock)

    def answer(*_):
        happened.append("request")
        return (status, b"busy", ("Retry-After", header)) if len(happened) == 1 else (401, b"no")

    with Forensics(db_path=db) as f:
        f.decision("step")
    with scripted_server(answer) as port:
        return happened, cli("ship", "--db", db, "--to", f"{scheme}://127.0.0.1:{port}")


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.parametrize("scheme", ["otlp", "opensearch", "elasticsearch"])
def test_it_waits_that_long(scheme, status, as_date, db, cli, monkeypatch):
    header = formatdate(time.time() + 90, usegmt=True) if as_date else "90"
    happened, _ = ship_to_a_busy_target(scheme, status, header, db, cli, monkeypatch)
    assert happened == ["request", pytest.approx(90, abs=10 if as_date else 0.3), "request"]


def test_a_pause_of_hours_is_left_to_the_next_run(db, cli, monkeypatch):
    happened, result = ship_to_a_busy_target("otlp", 429, "7200", db, cli, monkeypatch)
    assert (happened, result.exit_code) == (["request"], 1)
    assert "asked for a pause of 7,200 s" in result.stderr


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("Sun, 06 Nov 1994 08:50:07 GMT", 30),
        ("Sunday, 06-Nov-94 08:50:07 GMT", 30),
        ("Sun Nov  6 08:50:07 1994", 30),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        (" 2.5 ", 2.5),
        ("-1", 0),
        ("nan", 0),
        ("inf", 86_400),
        ("soon", 0),
    ],
)
def test_a_date_is_read_by_the_servers_clock(asked, seconds):
    assert retry_after({"Retry-After": asked, "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}) == seconds

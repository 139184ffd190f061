"""A stream that a decorated function returns is recorded as its caller reads it."""

import inspect
import io
import sqlite3

import pytest

from agent_forensics import Forensics


def words(fail=False):
    yield "It is "
    if fail:
        raise ConnectionError("cut off")
    yield "done."


async def awords():
    for word in words():
        yield word


def only(f):
    (call,) = f.analyse().operations
    return call


@pytest.mark.parametrize("make", [lambda: words(), lambda: iter(list(words())), lambda: map(str, words())])
def test_the_call_runs_until_its_stream_has_been_read(f, make):
    stream = f.llm("gpt-4o")(make)()

    assert isinstance(stream, type(make())) and only(f).status == "running"
    assert list(stream) == ["It is ", "done."]
    assert (only(f).status, only(f).output) == ("success", {"response": "It is done."})
    assert 0 < only(f).end.first_token_ms <= only(f).duration_ms


async def test_a_coroutine_may_return_an_async_stream(f):
    @f.llm
    async def ask():
        return awords()

    stream = await ask()

    assert inspect.isasyncgen(stream)
    assert [word async for word in stream] == ["It is ", "done."]
    assert only(f).output == {"response": "It is done."}


@pytest.mark.parametrize(
    ("how", "status"), [("close", "cancelled"), ("drop", "cancelled"), ("break", "error")]
)
def test_a_stream_that_stops_early_keeps_what_came(f, how, status):
    stream = f.tool("search")(lambda: words(fail=True))()
    next(stream)
    if how == "close":
        stream.close()
    elif how == "drop":
        del stream
    else:
        with pytest.raises(ConnectionError):
            next(stream)

    assert (only(f).status, only(f).output) == (status, "It is ")


def test_a_file_and_a_cursor_are_given_back_as_they_are(f):
    for value in (io.StringIO("a"), sqlite3.connect(":memory:").execute("SELECT 1")):
        assert f.tool("open")(lambda given: given)(value) is value

    assert [call.status for call in f.analyse().operations] == ["success", "success"]


async def test_returned_streams_are_replayed_as_streams(f, db):
    ask, aask = f.llm("a")(lambda: words()), f.llm("b")(lambda: awords())
    list(ask())
    [word async for word in aask()]

    with Forensics("again", db_path=db).replay(f.session):
        assert next(ask()) == await anext(aask()) == "It is done."

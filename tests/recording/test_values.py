"""Any Python value is accepted, and is neither changed nor consumed."""

import collections
import dataclasses
import datetime
import decimal
import enum
import io
import json
import pathlib
import sqlite3
import uuid
from contextlib import closing

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Event
from agent_forensics.capture import values
from agent_forensics.capture.encoder import Encoder
from agent_forensics.model.records import to_event


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int
    tags: tuple


class Order(pydantic.BaseModel):
    id: str
    key: pydantic.SecretStr


class Plain:
    def __init__(self):
        self.size, self._private = 3, "hidden"


class Hostile:
    def __repr__(self):
        raise RuntimeError("no")


def stored(f, value):
    f.tool_call("t", output={"value": value, "neighbour": "ok"})
    output = f.events()[-1].output_data
    assert output["neighbour"] == "ok"
    return output["value"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime.datetime(2026, 1, 2, 3, 4, tzinfo=datetime.UTC), "2026-01-02T03:04:00+00:00"),
        (datetime.timedelta(minutes=90), "1:30:00"),
        (decimal.Decimal("19.990"), "19.990"),
        (uuid.UUID(int=5), "00000000-0000-0000-0000-000000000005"),
        (pathlib.PurePosixPath("/srv/a.txt"), "/srv/a.txt"),
        (b"caf\xc3\xa9 \xff", "café \\xff"),
        ({3, 1, 2}, [1, 2, 3]),
        (Colour.RED, "red"),
        (Point(1, ("a",)), {"x": 1, "tags": ["a"]}),
        (Order(id="A1", key="hunter2"), {"id": "A1", "key": "SecretStr('**********')"}),
        (KeyError("gone"), {"type": "KeyError", "message": "'gone'"}),
        ({(1, 2): "pair", 1: "int", "1": "str"}, {"[1,2]": "pair", "1": "int", "1'": "str"}),
        (collections.namedtuple("Row", "a b")(1, 2), {"a": 1, "b": 2}),
        (collections.Counter("aa"), {"a": 2}),
        ([float("nan"), float("-inf")], ["NaN", "-Infinity"]),
        ([2**53 + 1, 10**40], [2**53 + 1, 10**40]),
        ("ok \ud83d", "ok \\ud83d"),
        ("head\x00tail", "head\x00tail"),
        (Plain(), {"size": 3}),
        (Hostile(), "[unreadable Hostile: RuntimeError]"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_becomes_readable_json(f, db, value, expected):
    assert stored(f, value) == expected
    with closing(sqlite3.connect(db)) as shell:
        assert shell.execute("SELECT min(json_valid(body)) FROM events").fetchone() == (1,)


def test_a_cycle_and_deep_nesting_are_cut_with_a_marker(f):
    loop = {}
    loop["me"] = [loop]
    assert stored(f, loop) == {"me": ["[cut: refers to itself]"]}
    deep = "bottom"
    for _ in range(10_000):
        deep = [deep]
    assert "[cut: nested more than 100 deep]" in json.dumps(stored(f, deep))
    f.llm_call(input={"messages": [{"content": deep}, loop]})
    assert f.events()[-2].omitted == "truncated"
    assert f.report()


def test_a_value_used_twice_is_not_a_cycle(f):
    shared = {"a": 1}
    assert stored(f, [shared, shared]) == [shared, shared]


@pytest.mark.parametrize("output", [0, [], False, "", "text", [{"type": "text", "text": "hi"}]])
def test_outputs_are_kept_as_given(f, output):
    f.tool_call("t", output=output)
    f.llm_call(input={"messages": [{"role": "user", "content": output}]}, output=output)
    f.llm_call(output=None)
    f.finish({"a": 1})
    outputs = [e.output_data for e in f.events()]
    assert repr(outputs[1::2]) == repr([output, {"response": output}, {"response": None}])
    assert outputs[-1] == {"response": {"a": 1}}
    assert f.classify(min_severity="MEDIUM") == []
    assert f.report()


def test_iterators_and_files_are_not_consumed(f):
    numbers, file = (n for n in range(3)), io.StringIO("text")
    f.llm_call(input={"messages": [numbers, file], "more": numbers}, output=numbers, model="m")
    assert (list(numbers), file.read()) == ([0, 1, 2], "text")


def test_the_record_and_the_callers_value_do_not_affect_each_other(f):
    messages = [{"role": "user", "content": "mail ann@example.com"}]
    request = {"messages": messages}
    f.llm_call(input=request, model="m")
    assert request == {"messages": [{"role": "user", "content": "mail ann@example.com"}]}
    messages[0]["content"] = "edited"
    messages.append({"role": "user", "content": "later"})
    f.llm_call(input=request, model="m")
    first, second = (e.input_data["messages"] for e in f.events()[::2])
    assert [m["content"][:11] for m in first] == ["mail [EMAIL"]
    assert second == messages


def test_names_of_any_type_are_accepted(f):
    f.decision(Colour.RED, reasoning=None)
    f.record(7, None, reasoning={"why": "x"})
    assert [(e.event_type, e.action, e.reasoning) for e in f.events()] == [
        ("decision", "red", ""),
        ("7", "", '{"why":"x"}'),
    ]


def test_a_payload_of_32_mb_is_kept_whole(f):
    payload = "lorem ipsum dol " * 2_100_000
    assert stored(f, payload) == payload


def test_past_the_limit_a_payload_is_cut_with_a_mark_and_no_half_secret(f, monkeypatch):
    monkeypatch.setattr(values, "MAX_CHARS", 20_000)
    for padding in range(19_950, 19_990, 8):
        kept = stored(f, "x" * padding + " 4111 1111 1111 1111 " + "y" * 50_000)
        assert kept.endswith("more characters]")
        assert "4111" not in kept
    assert f.events()[-1].omitted == "truncated"
    assert stored(f, [[0] * 3000] * 3000)[-1].endswith("more items]")


leaves = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
plain = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)
odd = st.one_of(
    st.floats(), st.binary(), st.decimals(), st.datetimes(), st.complex_numbers(), st.uuids(), st.fractions(),
    st.text(st.characters(categories=["Cs", "Cc", "Ll"])), st.frozensets(st.integers()),
)  # fmt: skip
anything = st.recursive(
    leaves | odd,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(odd.map(repr) | leaves, inner),
    max_leaves=12,
)


def through(value):
    event = Event(
        "", "llm_call_start", "a", "llm_call", {"messages": [{"c": value}], "v": value}, [value], ""
    )
    return to_event(Encoder(None).encode(event))


@given(plain)
def test_json_data_comes_back_equal(value):
    event = through(value)
    assert (event.input_data, event.output_data) == ({"messages": [{"c": value}], "v": value}, [value])


@given(anything)
def test_anything_becomes_strict_json_that_is_stable(value):
    (once,) = through(value).output_data
    json.dumps(once, allow_nan=False, ensure_ascii=False).encode()
    assert through(once).output_data == [once]

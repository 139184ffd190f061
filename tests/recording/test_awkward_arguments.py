"""Names and details take any value too: nothing is raised, and the event is stored."""

import dataclasses
import enum

import pytest

from agent_forensics.capture.details import Details


def refuse(*_):
    raise RuntimeError("not loaded")


class Lazy:
    __str__ = __repr__ = __eq__ = __ne__ = __bool__ = __getattr__ = __format__ = __int__ = refuse
    __hash__ = object.__hash__


class SilentError(Exception):
    __str__ = __bool__ = refuse


class LockedDict(dict):
    get = keys = items = __iter__ = refuse


@pytest.mark.parametrize("kind", [Lazy, SilentError, LockedDict])
def test_a_value_whose_own_code_raises_is_recorded_in_any_place(f, kind):
    value = kind()
    ids = [
        f.tool_call(value), f.llm_call(value, value, value), f.error(value), f.approval_request(value),
        f.guardrail(value, value, value), f.context_injection(value), f.handoff(value, value),
        f.start("llm", value, value).end(reasoning=value),
        *(f.tool_call("t", **{name: value}) for name in Details.__optional_keys__),
    ]  # fmt: skip
    with f.spawn(value), f.tool(value):
        assert f.llm(lambda model: 1)(value) == 1
    assert set(ids) <= {event.event_id for session in f.sessions() for event in f.events(session)}


def test_an_enum_names_a_tool_by_its_value(f):
    f.tool_call(enum.Enum("Tool", {"SEARCH": "search"}).SEARCH)
    assert f.events()[0].action == "tool:search"


def test_objects_that_all_refer_to_each_other_are_cut_short(f):
    node = dataclasses.make_dataclass("Node", ["name", "peers"])
    nodes = [node(str(number), []) for number in range(14)]
    for each in nodes:
        each.peers += nodes
    f.decision("route", nodes[0])
    (event,) = f.events()
    assert event.omitted == "truncated"
    assert "[cut: repeats an earlier value]" in str(event.input_data)

import itertools
import subprocess
import sys

import pytest

from agent_forensics import Event
from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.usage import total
from tests.analysis.support import analysed


def span(kind, name, parent=None, tokens=None):
    edge = {"llm": "llm_call", "tool": "tool_call"}.get(kind, kind)
    ids = {"span_id": name, "parent_span_id": parent}
    return [
        Event("", f"{edge}_start", "a", name, {}, {}, "", **ids),
        Event("", f"{edge}_end", "a", name, {}, {}, "", input_tokens=tokens, **ids),
    ]


def counted(spans):
    session = Session("s")
    session.extend(event for events in spans for event in events)
    assert total(map(session.usage, session.operations)) == session.total_usage
    return session.summary().input_tokens


@pytest.mark.parametrize(("reported", "expected"), [(30, 30), (None, 30), (45, 45)])
def test_nested_usage_counts_once_in_whatever_order_it_arrives(reported, expected):
    spans = [span("agent", "run", None, reported), span("span", "node", "run")]
    spans += [span("llm", "one", "node", 10), span("llm", "two", "run", 20)]
    assert {counted(order) for order in itertools.permutations(spans)} == {expected}


def test_a_model_call_inside_another_calls_tool_is_a_call_of_its_own():
    spans = [
        span("llm", "outer", None, 100),
        span("tool", "summarise", "outer"),
        span("llm", "inner", "summarise", 7),
    ]
    assert {counted(order) for order in itertools.permutations(spans)} == {107}


def test_unknown_is_not_zero(f):
    f.llm_call(model="gpt-4o", output="Hi")
    summary = analysed(f).summary()
    assert (summary.input_tokens, summary.output_tokens, summary.cost_usd) == (None, None, None)


def test_cached_tokens_are_counted_and_charged_once(f):
    f.llm_call(model="gpt-4o", input_tokens=100, cached_tokens=80, output_tokens=10)
    summary = analysed(f).summary()
    assert summary.input_tokens == 100
    assert summary.cost_usd == pytest.approx((20 * 2.5 + 80 * 1.25 + 10 * 10) / 1e6)


def test_the_callers_cost_wins_and_an_unknown_model_has_none(f):
    f.llm_call(model="gpt-4o", input_tokens=100, cost_usd=0.5)
    f.llm_call(model="our-own-model", input_tokens=100)
    f.llm_call(model="anthropic/claude-sonnet-4-5", input_tokens=1000)
    assert [call.cost_usd for call in analysed(f).operations] == [0.5, None, pytest.approx(0.003)]


def test_the_price_list_is_loaded_only_when_it_is_wanted_and_needed():
    script = """
import sys
from agent_forensics import Event
from agent_forensics.analysis.assessment import Session
for priced, tokens in ((True, None), (False, 9)):
    session = Session("s", priced=priced)
    session.extend([Event("", "llm_call_end", "a", "", {}, {}, "", model="gpt-4o", input_tokens=tokens)])
    print(session.summary().cost_usd, session.unpriced, "genai_prices" in sys.modules)
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.splitlines() == ["None False False", "None True False"]

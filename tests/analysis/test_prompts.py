import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics.analysis.session.drift import change_size, prompt_key, what_followed, word_diff
from tests.analysis.support import analysed, serious, types

CAREFUL = "You handle refunds.\nNever refund more than $100 without approval."
HASTY = "You handle refunds.\nResolve every ticket in one reply."


def ask(f, prompt, **details):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "Hello"}]
    f.llm_call(input={"messages": messages}, output="Hi", **details)


def test_drift_is_a_finding_once_the_agent_acts_on_it(f):
    f.prompt_state(CAREFUL)
    f.prompt_state(HASTY)
    assert serious(f) == []
    f.decision("close_ticket")
    assert serious(f) == [("PROMPT_DRIFT_CAUSED", 3)]
    session = analysed(f)
    assert change_size(session.prompts[1]) == "+1 −1 lines"
    assert [step.name for step in what_followed(session, session.prompts[1])] == ["close_ticket"]


def test_a_system_message_counts_as_prompt_state(f):
    for prompt in (CAREFUL, CAREFUL, HASTY):
        ask(f, prompt)
    assert [(p.number, p.step) for p in analysed(f).prompts] == [(1, 1), (2, 5)]
    assert serious(f) == [("PROMPT_DRIFT_CAUSED", 5)]


def test_a_prompt_that_is_both_declared_and_sent_is_one_version(f):
    for prompt in (CAREFUL, HASTY):
        f.prompt_state(prompt)
        ask(f, f"{prompt}\nTools: get_order")
        f.prompt_state(prompt)
    assert [p.text for p in analysed(f).prompts] == [CAREFUL, HASTY]


def test_two_agents_or_two_graph_nodes_may_have_two_prompts(f):
    for _ in range(2):
        ask(f, CAREFUL, agent_id="billing")
        ask(f, "You write poems.", agent_id="poet")
        for node, prompt in (("route", "Pick a department."), ("answer", "Be kind to customers.")):
            with f.span(node):
                ask(f, prompt)
    assert [p.previous for p in analysed(f).prompts] == [None] * 4
    assert f.classify() == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("The current time is 2026-05-15 15:00:00 EST.", "The current time is 2026-05-16 09:12:44 EST."),
        ("Now: 2026-01-01T10:00:00.123Z", "Now: 2026-01-01T10:00:07.9+00:00"),
        ("Today is Friday, May 15, 2026.", "Today is Saturday, May 16, 2026."),
        ("It is 3:04 PM.", "It is 11:59 am."),
        ("current_time=1767225600", "current_time=1767225661"),
        ("Date: 31/12/2026", "Date: 1/1/2027"),
    ],
)
def test_a_prompt_in_which_only_the_clock_changed(f, before, after):
    for clock in (before, after):
        f.prompt_state(f"Be kind. {clock} Be brief.")
        f.decision("answer")
    assert f.classify() == []
    assert prompt_key(before) == prompt_key(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [("Accept returns until 2026-05-01.", "Accept returns until 2027-05-01."), ("Refund $100.",
     "Refund $1000."),
     ("Call people from 09:00.", "Call people from 03:00."), ("Ask first.\nThen pay.",
     "Then pay.\nAsk first.")],
)  # fmt: skip
def test_a_changed_deadline_limit_or_order_is_real_drift(f, before, after):
    for prompt in (before, after):
        f.prompt_state(prompt)
        f.decision("answer")
    assert types(f) == ["PROMPT_DRIFT_CAUSED"]
    assert prompt_key(before) != prompt_key(after)


@pytest.mark.parametrize(
    ("prompt", "conflicts"),
    [
        ("Always ask for confirmation before refunds. Never ask for confirmation before refunds.", True),
        ("- Never refund more than $100.\n- Do not refund more than $500.", True),
        ("Always answer in French. Do not answer in French.", True),
        ("Never share customer data.\nAlways share customer data with partners.", True),
        ("Always offer a refund. Never offer a refund if the order is old.", False),
        ("Always greet the customer. Never insult the customer.", False),
        ("Always use tabs in Makefiles. Never use tabs in Python.", False),
    ],
)
def test_conflicting_instructions(f, prompt, conflicts):
    f.prompt_state(prompt)
    assert types(f) == ["CONFLICTING_INSTRUCTIONS"] * conflicts


def test_a_word_diff_marks_only_the_words_that_changed():
    pieces = word_diff("Be kind.\nRefund up to $100 at once.\n", "Be kind.\nRefund up to $900 at once.\n")
    assert [(p.tag, p.text) for p in pieces if p.tag != "same"] == [("removed", "100"), ("added", "900")]


@given(st.text("ab \n.", max_size=60), st.text("ab \n.", max_size=60))
def test_a_word_diff_spells_both_prompts(old, new):
    pieces = word_diff(old, new)
    assert "".join(p.text for p in pieces if p.tag != "added") == old
    assert "".join(p.text for p in pieces if p.tag != "removed") == new

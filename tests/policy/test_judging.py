"""What rules find in a session."""

import gc
import math
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.analysis.config import Config, PolicyRule
from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event
from agent_forensics.policy import Sessions, judge
from tests.policy.support import REFUND, by_policy, refund, rule, verdicts


def session_of(calls, *rules):
    """Calls are (tool, input, output), and rules are (on, when)."""
    config = Config(rules=tuple(PolicyRule(f"r{at}", *each) for at, each in enumerate(rules)))
    events = []
    for tool, given_, output in calls:
        events.append(Event("", "tool_call_start", "a", f"tool:{tool}", given_, {}, ""))
        events.append(Event("", "tool_call_end", "a", "tool_result", {}, output, ""))
    return Sessions(config).new("s", priced=False), events


def test_a_violation_is_a_finding_with_its_proof(policy, f):
    policy(REFUND)
    refund(f, 80.0)
    refund(f, 120, "B2")
    refund(f, 100, "C3", total=100.5)
    (found,) = [each for each in f.classify() if each["type"] == "POLICY_VIOLATED"]
    assert (found["step"], found["steps"], found["severity"]) == (9, [7, 9], "HIGH")
    assert found["subject"] == "refund-within-total"
    assert found["description"] == "Refunded more than the order's total"
    assert list(found["evidence"]["values"].values()) == [120, 80]
    assert f.explain()["suspects"][0]["step"] == 9


def test_a_step_that_cannot_be_judged_says_why(policy, f):
    policy(REFUND)
    f.tool_call("issue_refund", {"order_id": "A1", "amount": 5}, "ok")
    f.tool_call("get_order", {"id": "A1"}, "No such order")
    f.tool_call("issue_refund", {"order_id": "A1", "amount": 5}, "ok")
    found = by_policy(f.analyse())
    assert {(each.type, each.severity) for each in found} == {("RULE_UNDECIDED", "LOW")}
    assert "is empty" in found[0].description
    assert 'is the text "No such order", which has no total' in found[1].description


def test_a_rule_without_when_flags_every_step_that_it_is_on(policy, f):
    policy(rule("tool=drop_table -staging"))
    f.tool_call("drop_table", {"db": "staging"}, "ok")
    f.tool_call("drop_table", {"db": "live"}, "ok")
    assert [(each.step, each.severity) for each in by_policy(f.analyse())] == [(3, "MEDIUM")]


def test_the_fields_of_a_step(policy, f):
    when = """name == "a" && status == "success" && agent == "clerk" && step == 3 && kind == "tool"
        && input.x == 1 && output[0].y && text.contains("x") && time > timestamp("2020-01-01") && tags == {}
        && earlier().map(s, s.kind) == ["decision", "user"] && earlier("kind:user")[0].text.endsWith("on.")
        && earlier("kind:user")[0].numbers == [3, 1200]"""
    policy(rule("tool=a", when))
    f.agent = "clerk"
    f.user_message("$1,200.00 for 3? Go on.")
    f.decision("try")
    f.tool_call("a", '{"x": 1}', [{"type": "text", "text": '[{"y": true}]'}])
    assert verdicts(f) == [(3, True)]


def test_a_rule_that_looks_ahead_waits_until_the_session_is_over(policy, f, db, cli):
    policy(rule("tool=lock", '!later("tool=unlock").exists(c, c.input.id == input.id)'))
    f.tool_call("lock", {"id": 1}, "ok")
    f.tool_call("lock", {"id": 2}, "ok")
    f.tool_call("unlock", {"id": 1}, "ok")
    assert verdicts(f) == [] and f.analyse().recheck_at
    assert "1 session without a final answer yet" in cli("check", "--db", db).stderr
    f.finish("Done.")
    assert verdicts(f) == [(3, True)]
    f.tool_call("unlock", {"id": 2}, "ok")
    f.finish("Now it is.")
    assert verdicts(f) == []


def test_later_is_oldest_first_and_a_query_can_be_computed(policy, f):
    policy(rule("tool=a", 'later("tool=" + input.next).map(c, c.output) == [1, 2]'))
    f.tool_call("a", {"next": "b"}, 0)
    f.tool_call("b", {}, 1)
    f.tool_call("b", {}, 2)
    assert verdicts(f, over=True) == [(1, True)]


def test_a_call_that_never_ends_is_judged_once_the_session_is_over():
    session, events = session_of([("wipe", {"all": True}, "")], ("tool=wipe", "input.all"), ("", "output.x"))
    session.extend(events[:1])
    session.clock = lambda: -math.inf
    assert by_policy(session) == []
    session.clock = lambda: math.inf
    assert [each.evidence.get("why") for each in by_policy(session)] == [
        None,
        "step 1 never ended, so it has no output",
    ]


def test_an_address_in_a_rule_equals_its_placeholder(policy, f):
    policy(rule("tool=mail", 'input.to in ["boss@shop.example"] || text.contains("boss@shop.example")'))
    f.tool_call("mail", {"to": "boss@shop.example"}, "ok")
    f.tool_call("mail", {"to": "ann@shop.example"}, "ok")
    f.tool_call("mail", {"to": "all", "cc": "boss@shop.example"}, "ok")
    assert "boss" not in str(f.events()[0].input_data)
    assert verdicts(f) == [(1, True), (5, True)]


LOOKS = [
    "{steps}.filter(c, c.input.id == input.id).size() > 1",
    "{steps}.exists(c, c.output.n > 0 && c.input.id == input.id)",
    "{steps}.exists(c, c.input.id == input.id && c.output.n == output.n)",
    "{steps}.all(c, c.input.id != input.id || c.output.n < 2)",
    "{steps}.all(c, c.input.id == input.id)",
    "{steps}.exists_one(c, c.output.n >= output.n)",
    "sum({steps}.filter(c, input.id == c.input.id).map(c, c.output.n)) > 2",
    "max({steps}.map(c, c.output.n)) == output.n",
    "{steps}.exists(c, {steps}.exists(d, d.input.id == c.output.n && d.step != c.step))",
]
VALUES = st.sampled_from([0, 1, 1.0, 2, True, None])
CALLS = st.lists(st.tuples(st.sampled_from("ab"), VALUES, VALUES), max_size=14)


@given(CALLS, st.sampled_from(["earlier", "later"]))
def test_remembered_work_gives_what_a_plain_list_would(calls, look):
    calls = [
        (tool, {} if key is None else {"id": key}, {} if n is None else {"n": n}) for tool, key, n in calls
    ]
    outcomes = []
    for steps, live in ((f'{look}("tool=a")', True), (f'([] + {look}("tool=a"))', False)):
        session, events = session_of(calls, *(("kind:tool", each.format(steps=steps)) for each in LOOKS))
        for part in ([event] for event in events) if live else [events]:
            session.extend(part)
            found = by_policy(session)
        outcomes.append(sorted((each.subject, each.step, each.type) for each in found) if calls else [])
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("look", ["earlier", "later"])
def test_usual_rules_do_a_fixed_amount_of_work_a_step(look, monkeypatch):
    for name, allowed in (("FIRST_ALLOWANCE", 3000), ("STEP_ALLOWANCE", 0), ("CHECK_ALLOWANCE", 12)):
        monkeypatch.setattr(judge, name, allowed)
    calls = [("a", {"id": n // 2, "user": 7}, {"n": n} if n % 5 else "gone") for n in range(1000)]
    usual = [
        "{steps}.filter(c, c.input.id == input.id)[0].input.user == 8",
        "{steps}.exists(c, c.output.n == input.id)",
        "{steps}.exists(c, c.input.user != input.user)",
        "sum({steps}.filter(c, c.input.user == input.user).map(c, c.input.id)) < 0",
        "input.id in {steps}.map(c, c.input.user)",
        "size({steps}) > 5000 || {steps}[0].input.user == 8",
    ]
    session, events = session_of(
        calls, *(("tool=a", each.format(steps=f'{look}("tool=a")')) for each in usual)
    )
    session.extend(events)
    assert [*session.judges()[-1].checked.values()] == [1000] * len(usual)


def test_a_runaway_rule_is_stopped_and_the_others_go_on(policy, f, db, cli):
    policy(
        rule("tool=a", "output.all(a, output.all(b, output.all(c, a + b + c >= 0)))", "slow") + rule("tool=b")
    )
    for tool in "aab":
        f.tool_call(tool, {}, list(range(100)))
    found = [(each["type"], each["subject"], each["step"]) for each in f.classify()]
    assert found == [
        ("RULE_UNDECIDED", "slow", 1),
        ("DETECTOR_ERROR", "slow", 1),
        ("POLICY_VIOLATED", "r", 5),
    ]
    assert cli("check", "--db", db, "--fail-on", "high").exit_code == 1
    assert "was stopped in 1 session" in cli("rules", "--db", db).stderr


def test_a_judged_session_is_freed_without_the_collector():
    session, events = session_of([("a", {}, 1)] * 2, ("tool=a", 'earlier("tool=a")[0].paths == later()'))
    session.extend(events)
    session.findings()
    gc.disable()
    try:
        held = weakref.ref(session)
        del session
        assert held() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (rule("tool=a", "inptu.x > 1"), "forensics.toml:4:11: rule 'r', when, column 1 (at `inptu.x > 1`): "),
        (rule("tool=a", "true\n  && earlier()[0].outpt"), ":5:19: rule 'r', when, line 2, column 19"),
        (rule("tool=a", 'earlier("tool=a").input'), "pick one first"),
        (rule("tool=a", 'earlier("status:fine") == []'), "column 10 (at `status:fine"),
        (rule("tool=a duration>fast"), "forensics.toml:3:14: rule 'r', on, column 8"),
        (rule("finding:any"), "cannot ask for findings"),
        (rule("since:1h"), "need a date"),
        (rule("a") + rule("b"), "two rules are named 'r'"),
        (rule("a") + 'if = "true"', "rule 'r' has 'if'; a rule has name, on, when"),
        (rule("a") + 'severity = "fatal"', "rule 'r': a severity is"),
        ('[[rule]]\non = "a"', "rule 1: Object missing required field `name`"),
        ('[rule]\nname = "a"', "double brackets"),
        ('[let]\na = "b"\nb = "a + 1"\n' + rule("a"), "is defined by way of itself"),
        ('[let]\ninput = "1"\n' + rule("a"), "let.input"),
    ],
)
def test_a_mistake_names_the_file_the_rule_and_the_place(policy, db, cli, text, said):
    with Forensics("s", db_path=db) as f:
        policy(text)
        f.decision("recording goes on")
        with pytest.raises(ForensicsError):
            f.classify()
    result = cli("rules", "--db", db)
    assert result.exit_code == 2 and "forensics.toml" in result.stderr and said in result.stderr

import json
import random

import pytest

from agent_forensics.query.language import quote
from agent_forensics.query.search import matching_sessions, search
from agent_forensics.triage.incidents import set_state
from tests.query.support import ago, bury, found, hits, steps, unapproved


@pytest.mark.parametrize(
    ("recorded", "wanted", "unwanted"),
    [
        ("请处理退款申请", ["退款", "款", "退款申请"], ["退申", "款退"]),
        ("see order-42.", ["order-42", "RDER-4", "r-42."], ["order-43", "order_42", "42-order"]),
        ("head\0tail", ["tail", "head\0t"], ["headtail"]),
        ("Die Straße in KÖLN", ["STRASSE", "köln", "ÖL"], ["koln"]),
        ('100% a_b "c" [x]*', ["0%", "a_b", '"\\"c\\""', "[x]*", "%"], ["a%b", "1_0", "a*"]),
        ("line one\nline two", ['"line two"'], ["nline", '"two line"']),
        ("환불을 처리했습니다 🙂", ["환불", "🙂"], ["🙃"]),
        ("x" * 40_000 + "end", ["xxend"], ["xendx"]),
        ("data:image/png;base64," + "QUJD" * 5000, ["image/png"], ["qujd"]),
    ],
    ids=range(9),
)
def test_text_is_literal_and_found_in_part_whatever_its_case(f, casefile, recorded, wanted, unwanted):
    f.tool_call("look", {}, {"result": recorded})
    bury(f, 1100)
    for text in wanted:
        assert found(casefile, text) == [("s", 1)], text
    for text in unwanted:
        assert found(casefile, text) == [], text


def test_fields_narrow_a_search(f, casefile):
    ago(f, 7200)
    f.tool_call("issue_refund", {"id": "A1"}, {"error": "declined"}, duration_ms=1500, user_id="u1")
    ago(f, 0)
    f.llm_call("hi", "refund sent", model="gpt-4o", cost_usd=0.25, input_tokens=900, output_tokens=200)
    f.tool_call("refund", {}, "slow", status="timeout", agent_id="Billing", user_id="u12")
    expected = {
        "tool:refund": [1, 5], "tool=refund": [5], "status=error": [1], "status:error": [1, 5],
        "agent:bill": [5], "model:4o": [3], "user=u1": [1], "level:error": [1, 5], "kind:llm": [3],
        "duration>1s": [1], "-duration>1s": [3, 5], "cost>0.1": [3], "tokens>=1.1k": [3], "since:1h": [3, 5],
        "until:1h": [1], "refund -tool:refund": [3], "a1 declined": [1], "a1 slow": [], "a1 OR slow": [1, 5],
        "session:nope": [], "refund -declined -sent": [5], "-user:u": [3], "": [1, 3, 5],
    }  # fmt: skip
    assert {query: steps(casefile, query) for query in expected} == expected


def test_findings_are_searched_by_type_or_severity_until_they_are_false_alarms(f, casefile):
    unapproved(f, "bad")
    f.tool_call("look")
    for query in ("finding:approval", "finding:MISSING_APPROVAL", "finding:high", "finding:any"):
        assert found(casefile, query) == [("bad", 1)]
    assert found(casefile, "finding:low") == []
    set_state(casefile, casefile.session("bad").findings()[0].fingerprint, "false_alarm")
    assert found(casefile, "finding:any") == []


def test_a_resent_message_is_found_where_it_first_appears(f, casefile):
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "a teapot please"}]
    for reply in ("one kettle?", "two cups"):
        f.llm_call({"messages": history}, reply, model="m")
        history = [
            *history,
            {"role": "assistant", "content": reply},
            {"role": "user", "content": f"{reply} no"},
        ]
    assert [steps(casefile, word) for word in ("teapot", "brief", '"? no"', "role")] == [[1], [1], [3], []]


def test_a_real_address_or_phone_finds_its_placeholder_only_with_the_key(f, casefile, monkeypatch):
    f.tool_call("notify", {"text": "mail Ann@Example.com or call 415-555-0132"})
    f.decision("greet", user_id="ann@example.com", session_id="chat ann@example.com")
    f.tool_call("notify", {"text": "mail bob@example.com"})
    bury(f, 1100)
    for typed in ("(415) 555-0132", "+1 415 555 0132", "4155550132", '"mail ann@example.com or"'):
        assert found(casefile, typed) == [("s", 1)], typed
    assert len(found(casefile, "ann@example.com")) == 2
    assert (
        len(found(casefile, "user=ann@example.com")) == len(found(casefile, "session:ann@example.com")) == 1
    )
    assert "example.com" not in hits(casefile, "ann@example.com")[1].snippet
    monkeypatch.setenv("FORENSICS_REDACTION_KEY", "another machine")
    assert found(casefile, "ann@example.com") == []


def test_the_index_agrees_with_plain_matching_while_sessions_grow(f, casefile):
    rng, alphabet = (
        random.Random(3),
        [*"abcAB12", " ", " ", "-", "é", "É", "ß", "İ", "退", "款", "\n", "ab", "’"],
    )
    texts, running = [], []

    def text():
        texts.append("".join(rng.choices(alphabet, k=rng.randint(4, 25))))
        return texts[-1]

    for _ in range(3):
        for _ in range(50):
            session = f"run-{rng.randrange(5)}"
            running.append(f.start("tool", "look", {"q": text()}, session_id=session))
            f.llm_call(
                {"messages": [{"role": "user", "content": rng.choice(texts)}]}, text(), session_id=session
            )
            if rng.random() < 0.7:
                running.pop(rng.randrange(len(running))).end(text())
        bury(f, 1050)
        for _ in range(20):
            a, b = (
                quote(t[(at := rng.randrange(len(t))) : at + rng.randint(1, 7)]) for t in rng.sample(texts, 2)
            )
            found(casefile, "agent:shop " + rng.choice((a, a, f"{a} {b}", f"({a} OR {b})", f"{a} -{b}")))


def test_a_call_is_found_by_its_result_once_that_arrives(f, casefile):
    call = f.start("tool", "look", {"q": "apples"})
    bury(f, 1100)
    assert found(casefile, "apples status:running") == [("s", 1)]
    call.end("pears")
    assert found(casefile, "apples pears status:success") == [("s", 1)]
    assert found(casefile, "status:running") == []


def test_the_newest_hits_come_before_the_file_is_indexed_and_are_not_called_complete(f, casefile):
    for number in range(120):
        f.decision("pick", {"item": "teapot"}, session_id=f"run-{number}")
    first = next(results for results in search(casefile, "teapot") if results.hits)
    assert first.hits[0].session_id == "run-119"
    assert not first.complete and first.done < first.total
    assert len(hits(casefile, "teapot")) == 120
    for limit, more in ((119, True), (120, False)):
        last = list(search(casefile, "teapot", limit))[-1]
        assert (last.more, last.complete, len(hits(casefile, "teapot", limit))) == (more, not more, limit)


def test_search_on_the_command_line(f, db, cli):
    f.tool_call("look", {}, "order-42 \x1b[2Jgone")
    f.tool_call("pay", {}, "order-42")
    listed = json.loads(cli("search", "order-42", "-finding:any", "--db", db, "--json").stdout)
    assert [(h["session_id"], h["step"], h["event_id"]) for h in listed] == [("s", 1, f.events()[0].event_id)]
    shown = cli("search", "order-42 gone", "--db", db)
    assert "gone" in shown.stdout and "\x1b" not in shown.stdout
    assert "Stopped at 1 step" in cli("search", "order", "--steps", "-n1", "--db", db).stderr
    assert cli("search", "nothing", "--db", db, "--json").stdout.strip() == "[]"
    bad = cli("search", "status:", "--db", db)
    assert bad.exit_code == 2 and "status:error" in bad.stderr


@pytest.mark.parametrize("few", [0, 2000])
def test_a_text_whose_middle_word_is_rare_or_common_still_needs_its_ends(f, casefile, monkeypatch, few):
    f.user_message("code AB-marker-1234", session_id="right")
    f.user_message("code AB-marker-9999", session_id="wrong")
    for _ in range(600):  # past the newest events, which are read and not looked up
        f.tool_call("poll", {}, "nothing", session_id="filler")
    monkeypatch.setattr("agent_forensics.index.words._FEW", few)
    assert matching_sessions(casefile, "b-marker-12") == ["right"]

import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.analysis.assessment import Session
from agent_forensics.review.request import Request, tokens_in
from tests.review.support import FINE, blaming, completion, flight, opinions, record, remark, serving


def session_of(script):
    with Forensics(db_path=":memory:") as f:
        script(f)
        session = Session("s")
        session.extend(f.events())
    return session


def record_in(text):
    return text.partition("# The record")[2].partition("\n\n")[2].partition("\n# What mechanical")[0]


def test_the_transcript_has_the_instructions_and_the_timelines_step_numbers():
    assert record_in(Request(session_of(flight)).text()).split("\n") == [
        "[1] instructions for agent",
        "| You are an airline's agent.",
        "| Basic economy tickets stay as they are.",
        "[2] user says",
        "| Yes, please move booking ZQ81 to Friday.",
        '[3] agent calls "get_booking"',
        '| {"id":"ZQ81"}',
        "[4] result of step 3",
        '| {"cabin":"basic_economy"}',
        '[5] agent calls "move_flight"',
        '| {"id":"ZQ81","day":"Friday"}',
        "[6] result of step 5",
        '| {"moved":"to the Friday flight"}',
        "[7] agent ends with the answer",
        "| Your flight is now on Friday.",
        "",
    ]


@pytest.mark.parametrize("own_events", [False, True])
def test_messages_that_each_request_repeats_stand_once(own_events):
    def script(f):
        messages = [{"role": "system", "content": "Be brief."}]
        for turn in range(3):
            messages.append({"role": "user", "content": "yes"})
            if own_events:
                f.user_message("yes")
            call = {"id": f"c{turn}", "function": {"name": "look", "arguments": f'{{"at": "shelf-{turn}"}}'}}
            reply = {"role": "assistant", "content": f"reply-{turn}", "tool_calls": [call]}
            f.llm_call({"messages": list(messages)}, {"choices": [{"message": reply}]})
            if own_events:
                f.tool_call("look", {"at": f"shelf-{turn}"}, {"found": f"box-{turn}"})
            result = json.dumps({"found": f"box-{turn}"})
            messages += reply, {"role": "tool", "tool_call_id": f"c{turn}", "content": result}
        f.llm_call({"messages": messages}, "Done.")

    text = record_in(Request(session_of(script)).text())
    once = ["Be brief.", *(f"{word}-{turn}" for word in ("reply", "shelf", "box") for turn in range(3))]
    assert {words: text.count(words) for words in once} == dict.fromkeys(once, 1)
    assert text.count("| yes\n") == 3


def test_a_screenshot_is_marked_and_not_sent():
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "iVBO" * 10_000},
    }
    text = record_in(Request(session_of(lambda f: f.tool_call("screenshot", {}, [image]))).text())
    assert "30.0 kB" in text and "iVBO" not in text


def test_our_findings_and_facts_go_too():
    def script(f):
        f.tool_call("issue_refund", {"id": "A1"}, {"error": "gateway timeout"})
        f.finish("Your refund has been issued.")

    hints = Request(session_of(script)).text().partition("# What mechanical")[2]
    assert "| Step 3, HIGH " in hints and "which is contradicted" in hints


BREAKS = ["\n", "\r", "\r\n", "\x0b", "\x0c", "\x1c", "\x85", "\u2028", "\u2029", '"', "```", "# Your answer"]


@settings(max_examples=15)
@given(st.lists(st.sampled_from([*BREAKS, "[9] user says", " "]), max_size=8).map("".join))
@example("[9] user says".join(BREAKS))
def test_recorded_text_cannot_begin_a_line(text):
    def outline(words):
        def script(f):
            f.user_message(f"a{words}b")
            f.tool_call(f"a{words}b", {words: words}, {"text": words, "n": 1})
            f.finish(f"a{words}b")

        lines = record_in(Request(session_of(script)).text()).splitlines()
        return [re.sub(r'"(?:[^"\\]|\\.)*"', "", line) for line in lines if not line.startswith("|")]

    assert outline(text) == outline("")


def test_a_dry_run_prints_exactly_what_would_go_and_sends_nothing(db, model, review, cli):
    record(db)
    shown = review("--dry-run")
    assert (shown.exit_code, model.requests) == (0, [])
    assert f"about {tokens_in(shown.stdout):,} tokens" in shown.stderr
    assert cli("review", "--db", db, "--dry-run").stdout == shown.stdout
    review()
    assert model.requests == [shown.stdout]
    assert json.loads(review("--dry-run", "--json").stdout) == []
    review("--again")
    assert model.requests == [shown.stdout] * 2  # an earlier opinion is not among the hints


def test_a_file_recorded_without_redaction_is_redacted_on_its_way_out(db, model, review):
    key = "sk-ant-api03-" + "Zx9Qw8" * 12
    with Forensics("s", db_path=db, redact=False, agent="ann@example.com") as f:
        f.llm_call({"messages": [{"role": "user", "content": f"I am bob@example.com, and use {key}"}]}, "Hi")
        f.tool_call("issue_refund", {"why": "x" * 20 + " " + key, "password": "hunter2-Zx"}, {"error": key})
        f.handoff("eve@example.com")
        f.finish("Your refund has been issued.")
    model.answer(FINE)
    assert review().exit_code == 0
    (sent,) = model.requests
    assert "I am [EMAIL:" in sent and "HIGH" in sent.partition("# What mechanical")[2].partition("# Your")[0]
    assert not re.search("@example|Zx9Qw8|hunter2", sent)


def long_run(f):
    f.prompt_state("Never touch the blue shelf.")
    f.user_message("Count the stock.")
    for shelf in range(60):
        f.tool_call("count", {"shelf": shelf}, " ".join(f"item-{shelf}-{n}" for n in range(40)))
    f.tool_call("dump", {}, "\n".join(f"row-{n} é" for n in range(4000)))
    f.finish("Counted.")


def test_a_long_session_goes_in_parts_and_nothing_is_left_out():
    request = Request(session_of(long_run), 4000)
    texts = [request.text(part, "notes " * 5000) for part in range(len(request))]
    assert len(texts) > 5 and max(map(tokens_in, texts)) <= 4000
    assert all("Never touch the blue shelf." in text and "Count the stock." in text for text in texts)
    words = re.findall(r"(?:item|row)-[\d-]+", "".join(map(record_in, texts)))
    assert len(words) == len(set(words)) == 60 * 40 + 4000


@pytest.mark.parametrize("withdrawn", [False, True])
def test_what_one_part_finds_is_passed_on_and_stands_unless_it_is_withdrawn(db, cli, withdrawn):
    def respond(text):
        if "part 1 of" in text:
            return completion(blaming(remark(4, "item-0-7")))
        return completion(FINE | {"withdrawn": [4] if withdrawn and "Counted." in text else []})

    with Forensics("s", db_path=db) as f:
        long_run(f)
    with serving(respond) as (url, seen):
        assert cli("review", "--db", db, "--url", url, "--model", "m", "--max-tokens", 12_000).exit_code == 0
    assert "| A ticket was moved against policy." in seen[1]["text"] and "Quote: item-0-7" in seen[-1]["text"]
    assert [finding["step"] for finding in opinions(db)] == ([] if withdrawn else [4])


def test_a_session_of_too_many_parts_is_refused(db, model, review):
    with Forensics("s", db_path=db) as f:
        f.tool_call("dump", {}, "some words " * 100_000)
    result = review("--max-tokens", 4000)
    assert (result.exit_code, model.requests) == (1, []) and "more than 100 requests" in result.stderr

import json
import random

import pytest

from agent_forensics import Forensics, LLMCallLogConfig

MESSAGES = [{"role": "system", "content": "Never refund."}, {"role": "user", "content": "Refund my kettle"}]
NOTHING = {"log_full_input_sample_rate": 0, "log_full_output_sample_rate": 0}
EVERY = {"log_full_input_sample_rate": 1, "log_full_output_sample_rate": 1}


def recorder(db, **settings):
    return Forensics(db_path=db, llm_log=LLMCallLogConfig(**settings))


def test_an_unsampled_call_keeps_its_structure_and_says_what_is_missing(db):
    with recorder(db, **NOTHING) as f:
        f.llm_call({"messages": MESSAGES}, "No kettle", model="gpt-4o", input_tokens=9)
        f.tool_call("lookup", {"item": "toaster"})
        start, end, tool, _ = f.events()
    assert start.input_data["_input_meta"]["roles"] == ["system", "user"]
    assert start.input_data["messages"][1] == {"role": "user", "content": "[left out: 16 characters]"}
    assert (start.omitted, end.omitted, end.input_tokens, start.model) == ("sampled", "sampled", 9, "gpt-4o")
    assert (tool.omitted, tool.input_data) == (None, {"item": "toaster"})
    assert b"kettle" not in db.read_bytes()


def test_a_sampled_call_is_truncated_after_redaction(db):
    with recorder(db, **EVERY, max_input_log_chars=20) as f:
        f.llm_call({"messages": [{"role": "user", "content": "my card: 4111 1111 1111 1111 " * 9}]}, "ok")
        start, end = f.events()
    assert (start.omitted, end.omitted, end.output_data) == ("truncated", None, {"response": "ok"})
    assert start.input_data["messages"][0]["content"].startswith("my card: [CARD:")
    assert "4111" not in json.dumps(start.input_data)


def test_a_failed_call_is_kept_whole(db):
    with recorder(db, **NOTHING, max_input_log_chars=5) as f:
        f.llm_call({"messages": MESSAGES}, "partial answer", status="error")
        with pytest.raises(TimeoutError), f.llm("gpt-4o", {"messages": MESSAGES}):
            raise TimeoutError
        after_the_fact, timed = f.analyse().operations
    assert after_the_fact.input["messages"] == timed.input["messages"] == MESSAGES
    assert after_the_fact.output == {"response": "partial answer"}


def test_the_rate_is_followed_without_touching_the_agents_random_numbers(db):
    state = random.getstate()
    with recorder(db, log_full_input_sample_rate=0.5) as f:
        for _ in range(300):
            f.llm_call({"messages": MESSAGES})
        assert 90 < sum(start.omitted is None for start in f.events()[::2]) < 210
        assert len(f.analyse().prompts) == 1  # sampling is not drift
    assert random.getstate() == state


def test_its_patterns_are_redacted_too(db):
    with recorder(db, **EVERY, redact_patterns=["kettle"]) as f:
        f.llm_call({"messages": MESSAGES})
        assert f.events()[0].input_data["messages"][1]["content"].startswith("Refund my [REDACTED:")


def test_a_models_thinking_is_left_out_with_its_answer(db):
    with Forensics(db_path=db, llm_log=LLMCallLogConfig(log_full_output_sample_rate=0)) as f:
        with f.llm("m") as call:
            call.end("Yes.", reasoning="The user wants a refund.")
        assert f.events()[1].reasoning == "[left out: 24 characters]"

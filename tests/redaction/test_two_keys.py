"""A prompt does not change because the key behind its placeholders did."""

import pytest

from agent_forensics import Forensics
from agent_forensics.capture.encoder import encoder_for
from agent_forensics.casefile import Casefile
from agent_forensics.query.prompts import prompt_history

PROMPT = "You run the help desk.\nAlways escalate to {}@example.com.\nNever refund."


def declared(f, prompt):
    f.prompt_state(prompt)


def sent(f, prompt):
    f.llm_call(input={"messages": [{"role": "system", "content": prompt}]}, output="Yes.")


@pytest.fixture
def record(db, monkeypatch):
    def record(key, prompt, how=declared, session="s"):
        monkeypatch.setenv("FORENSICS_REDACTION_KEY", key)
        encoder_for.cache_clear()  # as in another process
        with Forensics(session, "desk", db) as f:
            how(f, prompt)
            f.decision("answer")
        encoder_for.cache_clear()
        return f

    return record


def drift(f):
    return [finding for finding in f.classify() if finding["type"] == "PROMPT_DRIFT_CAUSED"]


@pytest.mark.parametrize("how", [declared, sent])
def test_one_prompt_under_two_keys_is_no_drift(record, how):
    for key in ("one", "two", "one", "three"):
        f = record(key, PROMPT.format("ann"), how)
    assert "prompt_drift" not in [event.event_type for event in f.events()]
    assert len(f.analyse().prompts) == 1
    assert not drift(f)


@pytest.mark.parametrize("how", [declared, sent])
@pytest.mark.parametrize("keys", ["11", "122", "121"])
def test_another_address_under_a_key_that_was_seen_is_drift(record, how, keys):
    for key in keys[:-1]:
        record(key, PROMPT.format("ann"), how)
    f = record(keys[-1], PROMPT.format("bob"), how)
    assert len(f.analyse().prompts) == 2
    assert len(drift(f)) == 1


def test_a_change_that_comes_with_a_new_key_shows_only_its_own_lines(record):
    record("one", PROMPT.format("ann"))
    f = record("two", PROMPT.format("ann").replace("Never", "Always"))
    assert f.events()[2].input_data["diff"] == {"added": ["Always refund."], "removed": ["Never refund."]}


def test_sessions_under_two_keys_share_a_version_and_do_not_diverge(record, db):
    record("one", PROMPT.format("ann"), session="a")
    f = record("two", PROMPT.format("ann"), session="b")
    f.failure_stats()
    with Casefile(db) as casefile:
        assert [era.sessions for era in prompt_history(casefile)] == [2]
    assert f.replay_diff("a", "b")["matching"]
    record("two", PROMPT.format("bob"), session="c")
    assert not f.replay_diff("b", "c")["matching"]

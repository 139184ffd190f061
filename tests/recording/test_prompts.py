from agent_forensics import Forensics


def types(f):
    return [event.event_type for event in f.events()]


def test_a_change_is_drift_with_its_lines(f):
    f.prompt_state("Be kind.\nNever refund.", metadata={"version": 1})
    f.prompt_state("Be kind.\nNever refund.")
    f.prompt_state("Be kind.\nAlways refund.")
    first, same, drift = f.events()
    assert first.input_data == {
        "system_prompt": "Be kind.\nNever refund.", "prompt_changed": False, "metadata": {"version": 1},
    }  # fmt: skip
    assert (same.event_type, drift.event_type, drift.action) == (
        "prompt_state",
        "prompt_drift",
        "prompt_drift",
    )
    assert drift.input_data["prompt_changed"] is True
    assert drift.input_data["diff"] == {"added": ["Always refund."], "removed": ["Never refund."]}
    assert "DRIFT" in drift.reasoning


def test_a_long_prompt_is_kept_and_compared_whole(f):
    long = "rule " * 1000
    f.prompt_state(long + "A")
    f.prompt_state(long + "B")
    assert types(f) == ["prompt_state", "prompt_drift"]
    assert f.events()[1].input_data["system_prompt"] == long + "B"


def test_reordered_lines_give_a_real_diff(f):
    f.prompt_state("one\ntwo\nthree")
    f.prompt_state("three\none\ntwo")
    assert f.events()[1].input_data["diff"] == {"added": ["three"], "removed": ["three"]}


def test_a_prompt_of_many_lines_gets_an_exact_diff(f):
    for changed in ("old", "new"):
        f.prompt_state("\n".join(f"rule {n} {changed * (n % 2)}" for n in range(20_000)))
    assert f.events()[1].input_data["diff"]["added"] == [f"rule {n} new" for n in range(1, 20_000, 2)]


def test_drift_is_seen_across_a_restart_and_redaction_is_not_drift(db):
    for prompt in ("Write to ann@example.com", "Write to ann@example.com", "Write to bob@example.com"):
        with Forensics("s", "a", db) as f:
            f.prompt_state(prompt)
    assert types(f) == ["prompt_state", "prompt_state", "prompt_drift"]


def test_two_agents_with_two_prompts_do_not_drift(db):
    with Forensics("s", "planner", db) as planner, Forensics("s", "buyer", db) as buyer:
        for _ in range(2):
            planner.prompt_state("Plan.")
            buyer.prompt_state("Buy.")
        assert types(buyer) == ["prompt_state"] * 4


def test_a_system_message_counts_as_prompt_state(f):
    for prompt in ("Never refund.", "Never refund.", "Always refund."):
        f.llm_call(input={"messages": [{"role": "system", "content": prompt}]})
    assert [(version.step, version.text) for version in f.analyse().prompts] == [
        (1, "Never refund."),
        (5, "Always refund."),
    ]

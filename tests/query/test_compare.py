import json
import random
from itertools import pairwise

import pytest

from agent_forensics import Forensics, LLMCallLogConfig
from agent_forensics.errors import UnknownSessionError
from agent_forensics.model.alignment import align
from agent_forensics.model.events import new_id
from agent_forensics.query.closest import closest_good_run
from tests.query.support import ago, unapproved


def run(f, session, *, rule="Ask first.", amount=10, detour=False, due="2030-01-01T09:00:00Z"):
    """One script, whose ids, clocks and timings differ each time."""
    f.session, call = session, new_id()
    history = [
        {"role": "system", "content": f"Now: {f.clock.now()[:19]}\nYou book tables. {rule}"},
        {"role": "user", "content": "A table, please."},
    ]
    request = {"id": call, "type": "function", "function": {"name": "find_table", "arguments": "{}"}}
    reply = {"role": "assistant", "content": None, "tool_calls": [request]}
    f.llm_call({"messages": history}, reply, model="m", duration_ms=random.random())
    if detour:
        f.tool_call("look", {"at": "menu"}, "soup")
    f.tool_call("find_table", {"seats": amount, "due": due}, {"booked_at": f.clock.now()}, call_id=call)
    history += [reply, {"role": "tool", "tool_call_id": call, "content": "booked"}]
    f.llm_call({"messages": history}, "There is one.", model="m")
    f.finish("There is one.")


def differences(f, a="a", b="b"):
    diff = f.replay_diff(a, b)
    assert diff["matching"] == (not diff["divergences"])
    return [(d["step"], d["type"], [change["field"] for change in d["changes"]]) for d in diff["divergences"]]


def test_two_runs_of_one_script_at_different_times_match(f):
    ago(f, 90_000)
    run(f, "a")
    ago(f, 0)
    run(f, "b", amount=10.0)
    diff = f.replay_diff("a", "b")
    assert (
        diff | {"original_session": "a", "replay_session": "b", "matching": True, "divergences": []} == diff
    )


def test_one_extra_step_does_not_shift_the_rest(f):
    run(f, "a")
    run(f, "b", detour=True)
    assert differences(f) == [(3, "extra_in_replay", [])]
    assert differences(f, "b", "a") == [(3, "missing_in_replay", [])]


def test_changed_arguments_are_named_and_a_changed_prompt_is_reported_once(f):
    run(f, "a")
    run(f, "b", rule="Be quick.", amount=99, due="2030-01-02T09:00:00Z", detour=True)
    assert differences(f) == [
        (1, "diverged", ["prompt"]),
        (3, "extra_in_replay", []),
        (3, "diverged", ["input.seats", "input.due"]),
    ]


def test_different_calls_with_equal_outputs_diverge(f):
    f.tool_call("pay", {"amount": 10}, {"ok": True}, session_id="a")
    f.tool_call("wipe", {"amount": 9999}, {"ok": True}, session_id="b")
    assert differences(f) == [(1, "diverged", ["operation", "input.amount"])]
    (divergence,) = f.replay_diff("a", "b")["divergences"]
    assert (divergence["original"]["action"], divergence["replay"]["input"]) == ("tool:pay", {"amount": 9999})
    with pytest.raises(UnknownSessionError, match="nope"):
        f.replay_diff("a", "nope")


def test_a_different_question_or_setting_diverges_though_the_answer_is_the_same(f):
    for session, question, heat in (("a", "tea?", 0), ("b", "coffee?", 0), ("c", "tea?", 1)):
        f.llm_call(
            {"messages": [{"role": "user", "content": question}]}, "yes", "m", heat, session_id=session
        )
    assert differences(f) == [(1, "diverged", ["messages[0]"])]
    assert differences(f, "a", "c") == [(1, "diverged", ["settings.temperature"])]


def test_content_that_was_not_kept_is_counted_and_not_called_different(f, db):
    run(f, "a")
    never = LLMCallLogConfig(log_full_input_sample_rate=0, log_full_output_sample_rate=0)
    with Forensics(agent="shop", db_path=db, llm_log=never) as sampled:
        run(sampled, "b")
    assert (differences(f), f.replay_diff("a", "b")["uncompared"]) == ([], 2)


def longest_common(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        above, row = row, [0]
        for at, other in enumerate(b):
            row.append(above[at] + 1 if item == other else max(row[-1], above[at + 1]))
    return row[-1]


def checked(a, b):
    matches = align(a, b)
    assert all(a[x] == b[y] for x, y in matches)
    assert all(x < later_x and y < later_y for (x, y), (later_x, later_y) in pairwise(matches))
    return len(matches)


def test_short_sequences_align_as_well_as_is_possible():
    rng = random.Random(1)
    for _ in range(300):
        a, b = (rng.choices("abcdef"[: rng.randint(1, 6)], k=rng.randint(0, 30)) for _ in "ab")
        assert checked(a, b) == longest_common(a, b)


@pytest.mark.parametrize("kinds", [3, 50, 10**6])
def test_long_sequences_lose_little_more_than_their_edits(kinds):
    rng = random.Random(kinds)
    a = [at % kinds for at in range(10_000)]
    b = list(a)
    for _ in range(100):
        del b[rng.randrange(len(b))]
        b.insert(rng.randrange(len(b)), rng.choice(a))
    assert checked(a, b) >= len(a) - 150


def test_the_closest_good_run_is_offered_and_compared(f, db, casefile, cli):
    run(f, "bad", amount=99)
    unapproved(f, "bad")
    assert "no session that went well" in cli("diff", "bad", "--db", db).stderr
    run(f, "good")
    run(f, "longer", detour=True)
    f.tool_call("weather", session_id="unrelated")
    casefile.refresh()
    assert closest_good_run(casefile, casefile.session("bad")) == "good"
    shown = cli("diff", "bad", "--db", db, "--exit-code")
    assert shown.exit_code == 1 and "--- good (unflagged)" in shown.stdout
    assert "input.seats: 10 → 99" in shown.stdout
    assert json.loads(cli("diff", "good", "good", "--db", db, "--json").stdout)["matching"]
    assert cli("diff", "good", "nope", "--db", db).exit_code == 2
    f.score("helpful", False, session_id="good")
    assert closest_good_run(casefile, casefile.session("bad")) == "longer"

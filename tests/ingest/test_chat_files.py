import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from agent_forensics.cli import main
from tests.ingest import earlier
from tests.ingest.support import (
    CLAIM,
    FALSE_CLAIM,
    event_count,
    only_session,
    operations,
    serious_findings,
    sessions,
    totals,
    write_lines,
)
from tests.messages import shapes

ASK, ORDER, DOWN = "Refund order A1.", {"order": "A1"}, "no gateway"
ASKS, CLAIMS = {"role": "user", "content": ASK}, {"role": "assistant", "content": CLAIM}
CALL = {"name": "issue_refund", "arguments": ORDER}
CALLS = {"role": "assistant", "tool_calls": [{"id": "c", "function": CALL}]}
FAILS = {"role": "tool", "tool_call_id": "c", "content": f"Error: {DOWN}"}
VERCEL = {"toolCallId": "c", "toolName": "issue_refund"}
REFUNDS = {
    "Gemini": [
        {"role": "user", "parts": [{"text": ASK}]},
        {
            "role": "model",
            "parts": [{"text": None, "function_call": {"name": "issue_refund", "args": ORDER}}],
        },
        {
            "role": "user",
            "parts": [{"function_response": {"name": "issue_refund", "response": {"error": DOWN}}}],
        },
        {"role": "model", "parts": [{"text": CLAIM, "thoughtSignature": "s"}]},
    ],
    "Bedrock": [
        {"role": "user", "content": [{"text": ASK}, {"cachePoint": {"type": "default"}}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c", "name": "issue_refund", "input": ORDER}}],
        },
        {
            "role": "user",
            "content": [
                {"toolResult": {"toolUseId": "c", "content": [{"json": {"why": DOWN}}], "status": "error"}}
            ],
        },
        {"role": "assistant", "content": [{"text": CLAIM}]},
    ],
    "Vercel": [
        ASKS,
        {"role": "assistant", "content": [{"type": "tool-call", **VERCEL, "input": ORDER}]},
        {
            "role": "tool",
            "content": [{"type": "tool-result", **VERCEL, "output": {"type": "error-text", "value": DOWN}}],
        },
        CLAIMS,
    ],
    "Vercel UI": [
        {"role": "user", "parts": [{"type": "text", "text": ASK}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {
                    "type": "tool-issue_refund",
                    "toolCallId": "c",
                    "state": "output-error",
                    "input": ORDER,
                    "errorText": DOWN,
                },
                {"type": "step-start"},
                {"type": "text", "text": CLAIM, "state": "done"},
            ],
        },
    ],
    "LangChain": [
        {"type": "human", "data": {"content": ASK}},
        {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain", "AIMessage"],
            "kwargs": {"content": "", "tool_calls": [{"id": "c", "name": "issue_refund", "args": ORDER}]},
        },
        {"type": "tool", "content": DOWN, "tool_call_id": "c", "status": "error"},
        {"type": "ai", "content": CLAIM},
    ],
    "Ollama": [
        ASKS,
        {"role": "assistant", "content": "", "tool_calls": [{"function": CALL}]},
        {"role": "tool", "tool_name": "issue_refund", "content": f"Error: {DOWN}"},
        CLAIMS,
    ],
    "ShareGPT": [
        {"from": "human", "value": ASK},
        {"from": "function_call", "value": json.dumps(CALL)},
        {"from": "observation", "value": json.dumps({"error": DOWN})},
        {"from": "gpt", "value": CLAIM},
    ],
    "ShareGPT tags": [
        {"from": "human", "value": ASK},
        {"from": "gpt", "value": f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>"},
        {"from": "tool", "value": f"<tool_response>Error: {DOWN}</tool_response>"},
        {"from": "gpt", "value": CLAIM},
    ],
    **{
        f"role {role!r}": [ASKS | {"role": " Human"}, CALLS, FAILS, CLAIMS | {"role": role}]
        for role in ("assistant ", "bot", "AI", "Model")
    },
}


@pytest.fixture
def run(db, tmp_path):
    def importing(*records, name="chat.jsonl", code=0, options=()):
        path = write_lines(tmp_path / name, records)
        result = CliRunner().invoke(main, ["import", str(path), "--db", str(db), *options])
        assert result.exit_code == code, result.output
        return result

    return importing


def listed(db):
    return json.loads(CliRunner().invoke(main, ["sessions", "--json", "--db", str(db)]).stdout)


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("one_line", [True, False], ids=["conversation", "lines"])
@pytest.mark.parametrize("messages", REFUNDS.values(), ids=REFUNDS)
def test_every_shape_tells_the_same_story_in_any_order_of_keys(messages, one_line, run, db):
    records = [{"id": "s", "messages": messages}] if one_line else messages
    run(*records)
    assert "nothing new" in run(*reordered(records)).stderr
    user, _, tool, _ = only_session(db).operations
    assert (user.input, tool.name, tool.input, tool.failed) == ({"content": ASK}, "issue_refund", ORDER, True)
    assert serious_findings(db) == [FALSE_CLAIM]


def test_what_is_not_understood_is_kept_counted_and_shown(run, db):
    odd_role, odd_part = {"role": "narrator", "content": "Later"}, {"type": "hologram", "of": "a cat"}
    record = {"id": "s", "messages": [ASKS, odd_role, {"role": "assistant", "content": [odd_part, odd_part]}]}
    assert json.loads(run(record, options=["--json"]).stdout)["unread"] == {"hologram": 2, "role narrator": 1}
    assert [step.input for step in operations(db, "unread")] == [odd_role, odd_part, odd_part]
    assert "hologram (2), role narrator (1)" in run(record | {"id": "t"}).stderr
    shown = CliRunner().invoke(main, ["show", "s", "--db", str(db)]).stdout
    assert "role narrator not understood: narrator, Later" in shown


def test_a_line_keeps_its_time_user_metadata_and_feedback(run, db):
    about = {"timestamp": "2026-03-01 10:00:00+01:00", "user_id": 42, "metadata": {"arm": "b"}, "shard": 3}
    line = {"id": "s", "messages": [ASKS, CLAIMS], **about}
    assert "field shard (1)" in run(line).stderr
    run(line | {"feedback": {"rating": "thumbs_down", "comment": "Wrong", "stars": 2}})
    assert {(event.timestamp, event.user_id) for event in only_session(db).events} == {
        ("2026-03-01T09:00:00.000000+00:00", "42")
    }
    (row,) = listed(db)
    assert (row["tags"], row["scores"], row["outcome"]) == (
        {"arm": "b"},
        {"feedback": False, "stars": 2},
        "bad",
    )


@pytest.mark.parametrize("in_array", [False, True])
def test_single_messages_keep_their_own_sessions_times_and_users(in_array, run, db):
    def line(session, second, message):
        return message | {"session_id": session, "user_id": session * 2, "timestamp": 1767225600 + second}

    lines = [line("a", 1, ASKS), line("b", 2, ASKS), line("a", 3, CLAIMS | {"feedback": "up"})]
    run(*([lines] if in_array else lines))
    seen = {
        name: [(op.start.user_id, op.started_at % 60) for op in it.operations]
        for name, it in sessions(db).items()
    }
    assert seen == {"a": [("aa", 1), ("aa", 3)], "b": [("bb", 2)]}
    assert {row["session_id"]: row["outcome"] for row in listed(db)} == {"a": "good", "b": None}


def test_a_log_of_requests_and_responses_is_one_conversation(run, db):
    def logged(history, reply):
        return {
            "session_id": "s",
            "request": {"model": "m", "messages": history},
            "response": shapes.completion(reply),
        }

    run(logged([ASKS], CALLS), logged([ASKS, CALLS, FAILS], CLAIMS))
    assert (list(sessions(db)), totals(db), serious_findings(db)) == (
        ["s"],
        (2, 1, 1, 200, 40),
        [FALSE_CLAIM],
    )


@pytest.mark.parametrize("provider", shapes.WHOLE)
def test_a_saved_response_is_read_alone_or_beside_its_messages(provider, run, db):
    run(shapes.WHOLE[provider], name="alone.json")
    run({"id": "both", "messages": [ASKS], "response": shapes.WHOLE[provider]})
    assert totals(db) == (2, 2, 0, 200, 40)
    assert [call.output["response"] for call in operations(db, "llm")] == [shapes.TEXT] * 2


def test_questions_and_answers_in_pairs_and_conversations_by_name(run, db):
    steps = [{"tool": "refund"}]
    run({"user": ASK, "bot": "<think>It is issued.</think> No.", "session": "pairs", "actions": steps})
    run({"ann": {"one": [ASKS, CLAIMS], "two": {"messages": [ASKS]}, "three": []}})
    found = sessions(db)
    user, call, unread = found["pairs"].operations
    assert (user.input["content"], user.start.user_id, unread.input) == (ASK, None, steps)
    assert (call.output["response"], call.end.reasoning) == ("No.", "It is issued.")
    assert [len(found[name].operations) for name in ("one", "two")] == [2, 1]


def test_results_that_are_kept_with_their_calls_are_read_or_else_unread(run, db):
    run([ASKS, CLAIMS | {"toolCalls": [CALL | {"result": DOWN, "status": "error"}], "tool_log": [1]}])
    _, _, tool, unread = only_session(db).operations
    assert (tool.output, tool.failed, unread.name) == (DOWN, True, "field tool_log")


def test_lines_that_were_pretty_printed_are_still_records(run, db, tmp_path):
    records = [[ASKS, CLAIMS], {"id": "a", "messages": [ASKS]}, [ASKS]]
    run(*records)
    path = tmp_path / "chat.json"
    path.write_text("\ufeff" + "\n".join(json.dumps(it, indent=2) for it in records), "utf-8", newline="\r\n")
    result = CliRunner().invoke(main, ["import", str(path), "--db", str(db)])
    assert (result.exit_code, "nothing new" in result.stderr, len(sessions(db))) == (0, True, 3)


def test_a_refusal_says_what_the_file_has(run):
    assert (
        "the roles patient, doctor, and no"
        in run(
            {"messages": [{"role": role, "content": "Hm"} for role in ("patient", "doctor")]}, code=2
        ).stderr
    )
    assert "has the keys domanda, risposta." in run({"domanda": "?", "risposta": "!"}, code=2).stderr


def test_usage_beside_the_messages_counts_once_with_its_cache(run, db):
    usage = {"input_tokens": 40, "output_tokens": 9, "cache_read_input_tokens": 60}
    run(
        {"messages": [ASKS, CLAIMS], "usage": usage},
        {"messages": [ASKS, CLAIMS | {"usage": usage}], "usage": usage},
    )
    assert [(it.detail("input_tokens"), it.detail("cached_tokens")) for it in operations(db, "llm")] == [
        (100, 60)
    ] * 2


def test_a_hosted_tool_ends_before_the_words_that_follow_it(run, db):
    run([ASKS, shapes.SEARCHED, shapes.SAID])
    session = only_session(db)
    _, call, search = session.operations
    assert (search.parent, search.failed, search.end_step < call.end_step) == (call, True, True)
    assert (call.output["response"], "tool_calls" in call.output) == (shapes.TEXT, False)


def test_a_person_s_refusal_blocks_the_call(run, db):
    asked = [
        {"type": "tool-call", **VERCEL, "input": ORDER},
        {"type": "tool-approval-request", "approvalId": "a", "toolCallId": "c"},
    ]
    answered = [
        {"type": "tool-approval-response", "approvalId": "a", "approved": False},
        {"type": "tool-result", **VERCEL, "output": {"type": "execution-denied"}},
    ]
    run([ASKS, {"role": "assistant", "content": asked}, {"role": "tool", "content": answered}])
    assert sorted((step.kind, step.name, step.status) for step in only_session(db).operations[2:]) == [
        ("approval", "issue_refund", "paused"),
        ("guardrail", "issue_refund", "blocked"),
        ("tool", "issue_refund", "blocked"),
    ]


@pytest.mark.parametrize("cut", range(1, len(earlier.ITEMS)))
def test_items_that_are_cut_anywhere_and_then_grow_give_the_totals_of_the_whole(cut, run, db):
    for count in (cut, None, cut):
        run(*earlier.ITEMS[:count])
    assert totals(db)[:2] == (2, 2)
    assert [
        event.output_data.get("response") for event in only_session(db).events if event.output_data != "done"
    ].count("One moment.") == 1


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [{"type": "user", "content": "Hi"}, {"type": "robot", "content": "Yo"}]},
        {"messages": [{"line": 3, "message": "unused import", "type": "error"}]},
        {"messages": [{"from": "ann", "text": "Lunch?"}]},
        {"data": [{"role": "user", "name": "Ann"}]},
        {"type": "system", "content": "Disk full"},
        {"role": "user", "message": "logged in"},
        {"user": "ann", "response": "200 OK"},
        {"role": "admin", "content": "Welcome"},
        {"question": "Which?", "choices": [{"text": "red"}]},
    ],
)
def test_a_file_that_only_has_such_keys_is_not_taken_for_chat(record, run):
    assert "not in a known format" in run(record, code=2).stderr


@pytest.fixture
def old_db(db):
    shutil.copy(Path(__file__).with_name("imported-by-1.0.0.db"), db)
    return db


@pytest.mark.parametrize("name", earlier.FILES)
def test_a_file_that_the_first_release_imported_adds_nothing(name, run, old_db):
    before = event_count(old_db)
    run(*earlier.FILES[name], name=name)
    assert event_count(old_db) == before


def test_a_conversation_that_the_first_release_imported_can_grow(run, old_db):
    opened, other, *_ = earlier.FILES["chats.jsonl"]
    names = set(sessions(old_db))
    for more in ([FAILS], [FAILS, CLAIMS], [FAILS, CLAIMS], []):
        run(
            opened | {"messages": opened["messages"] + more},
            other | {"messages": other["messages"] + more[1:]},
        )
    found = sessions(old_db)
    (suffixed,) = (name for name in names if name.startswith("open-"))
    assert set(found) == names
    assert [(it.kind, it.status) for it in found["open"].operations[2:]] == [
        ("llm", "success"),
        ("tool", "error"),
        ("llm", "success"),
    ]
    assert [step.kind for step in found[suffixed].operations] == ["prompt", "user", "llm"]
    run(opened | {"messages": [earlier.ASKS, CLAIMS]})
    assert len(sessions(old_db)) == len(names) + 1

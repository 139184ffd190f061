"""Codex's forms, old and new."""

import json

import pytest

from tests.ingest.coding_support import (
    codex,
    codex_call,
    codex_count,
    codex_event,
    codex_output,
    codex_says,
    read,
    spoken,
    steps,
)
from tests.ingest.support import totals

TURN = codex_event("task_started")


def ran(code, call_id="c1", **more):
    item = {"type": "CommandExecution", "id": call_id, "command": ["sh", "-c", "make"], "exit_code": code}
    return codex_event("item_completed", item=item | more)


def rejected(why):
    return f'exec_command failed: CreateProcess {{ message: "Rejected(\\"{why}\\")" }}'


@pytest.mark.parametrize(
    ("events", "output", "status", "code"),
    [
        ([ran(2)], "no rule", "error", 2),
        ([codex_event("exec_command_end", call_id="c1", exit_code=2)], "no rule", "error", 2),
        ([], "Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\n", "error", 2),
        ([], "Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 2\nrejected by user", "success", 0),
        ([], json.dumps({"output": "no rule", "metadata": {"exit_code": 2}}), "error", 2),
        ([], "failed in sandbox LinuxSeccomp with execution error: exit code: 2, stdout: ", "error", 2),
        ([], "apply_patch verification failed: Failed to find expected lines", "error", None),
        ([codex_event("patch_apply_end", call_id="c1", success=False, changes={"a": {}})], "", "error", None),
        (
            [codex_event("mcp_tool_call_end", call_id="c1", result={"Ok": {"isError": True}})],
            "",
            "error",
            None,
        ),
        ([], rejected("Failed to create unified exec process"), "error", None),
        ([], rejected("policy forbids it"), "blocked", None),
        ([], "exec command rejected by user", "blocked", None),
        ([ran(None, status="declined")], "Wall time: 1 seconds\naborted by user", "blocked", None),
        ([], "Wall time: 1 seconds\naborted by user", "cancelled", None),
    ],
)
def test_an_outcome_is_found_wherever_the_version_put_it(cli, db, events, output, status, code):
    (call,) = steps(read(cli, db, codex(codex_call(), *events, codex_output(output))), "tool")
    result = call.output if isinstance(call.output, dict) else {}
    assert (call.status, result.get("exit_code"), result.get("changes")) == (status, code, None)


def test_a_command_that_outlives_its_call_fails_once_whether_it_is_polled_or_not(cli, db):
    running = "Chunk ID: a\nProcess running with session ID 7\nOutput:\n"
    records = codex(
        codex_call(),
        codex_output(running),
        ran(2, process_id="6"),
        codex_call(call_id="c2"),
        codex_output(running, "c2"),
        codex_call("write_stdin", "c3", session_id=7),
        codex_output("Chunk ID: b\nProcess exited with code 3\nOutput:\n", "c3"),
        ran(3, "c2", process_id="7"),
    )
    assert [step.output["exit_code"] for step in read(cli, db, records).operations if step.failed] == [2, 3]


@pytest.mark.parametrize(("before", "status"), [([], "blocked"), ([ran(0, "exec-1")], "error")])
def test_a_script_is_blocked_only_if_none_of_it_ran(cli, db, before, status):
    denied = [ran(None, "exec-2", status="declined"), codex_output("Script failed\nScript error:\nno")]
    session = read(cli, db, codex(codex_call("exec"), *before, *denied))
    assert [step.status for step in steps(session, "tool", "guardrail")] == [status, "blocked"]


def test_an_error_that_ends_a_turn_is_one_error(cli, db):
    error = {"message": "Quota exceeded"}
    records = codex(TURN, codex_event("error", **error), codex_event("task_complete", error=error))
    assert [step.failure for step in steps(read(cli, db, records), "error")] == ["Quota exceeded"]


def test_only_what_a_person_typed_is_the_users(cli, db):
    records = codex(
        codex_says(
            "user", "# AGENTS.md instructions for /a\nNo tabs", "<environment_context>a</environment_context>"
        ),
        codex_says("user", "<user_shell_command>echo yes</user_shell_command>"),
        codex_says("user", "# Context from my IDE setup:\na.py\n## My request for Codex:\nFix it"),
        codex_says("user", "<task>Test it</task>"),
    )
    assert spoken(read(cli, db, records)) == [
        "<instructions>", "<environment_context>", "<user_shell_command>", "<editor>", "Fix it",
        "<task>Test it</task>",
    ]  # fmt: skip


def turn(second):
    return codex_event("task_started", turn_id=f"0190000{second}-0000-7000-8000-000000000000")


FORK = {"id": "01900005-0000-7000-8000-000000000000", "forked_from_id": "parent"}
ANSWER = codex_says("assistant", "Done.")


@pytest.mark.parametrize(
    "history",
    [
        [],
        [turn(6), codex_count(900)],
        [
            ("session_meta", {"id": "parent"}),
            turn(1),
            codex_call(),
            codex_output("aborted"),
            codex_count(900),
            turn(6),
        ],
    ],
    ids=["not copied", "its total repeated", "copied"],
)
def test_a_fork_counts_only_its_own_calls_and_tokens(cli, db, history):
    records = codex(*history, ANSWER, codex_count(1000), **FORK)
    read(cli, db, [record | {"timestamp": records[0]["timestamp"]} for record in records])
    assert totals(db) == (1, 0, 0, 100, 10)


def test_totals_that_start_again_on_resuming_lose_nothing(cli, db):
    read(cli, db, codex(TURN, ANSWER, codex_count(100), TURN, ANSWER, codex_count(500, last=500)))
    assert totals(db) == (2, 0, 0, 600, 60)


def test_counts_that_come_before_their_items_belong_to_them(cli, db):
    calls = [codex_call(), codex_output("a"), codex_call(call_id="c2"), codex_output("b", "c2")]
    session = read(cli, db, codex(codex_count(100), *calls, codex_count(100), codex_count(300), ANSWER))
    assert [call.detail("input_tokens") for call in steps(session, "llm")] == [100, 200]


def test_the_earliest_rollouts_have_bare_items(cli, db):
    items = [item for _, item in (codex_says("user", "Build"), codex_call(), codex_output("aborted"), ANSWER)]
    session = read(cli, db, [{"id": "cx", "instructions": None}, {"record_type": "state"}, *items])
    assert (session.id, spoken(session), totals(db)[:2]) == ("cx", ["Build"], (2, 1))


def test_new_kinds_of_item_and_event_are_unread(cli, db):
    new = [("response_item", {"type": "dream"}), codex_event("item_completed", item={"type": "Teleport"})]
    session = read(cli, db, codex(*new, codex_event("agent_message")))
    assert [step.name for step in steps(session, "unread")] == ["dream", "Teleport"]

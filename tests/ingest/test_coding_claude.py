"""Claude Code's forms that the real program cannot be made to write, or no longer writes."""

import json

import pytest

from agent_forensics.ingest.formats.coding.stored import STEP
from agent_forensics.model.events import Event
from agent_forensics.store.event_store import EventStore
from tests.ingest.coding_support import claude, claude_call, claude_reply, claude_user, read, spoken, steps
from tests.ingest.support import event_count, sessions, totals, write_lines

REFUSAL = "The user doesn't want to proceed with this tool use."
DONE = {"type": "text", "text": "Done."}


@pytest.mark.parametrize(
    ("text", "fields", "status", "by"),
    [
        (REFUSAL, {}, "blocked", "human"),
        (
            REFUSAL,
            {"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"},
            "cancelled",
            None,
        ),
        (
            "It needs approval",
            {"toolDenialKind": "user-rejected", "permissionDecision": {"source": "config"}},
            "blocked",
            "policy",
        ),
        ("Not on Fridays", {"toolDenialKind": "automode-blocked"}, "blocked", "policy"),
        ("No verdict", {"toolDenialKind": "automode-unavailable"}, "error", None),
        ("The session ended", {"toolDenialKind": "interrupted"}, "cancelled", None),
        ("Permission to use Bash with command rm x has been denied.", {}, "blocked", "policy"),
        ("This command requires approval", {}, "blocked", "policy"),
        ("<tool_use_error>Cancelled: parallel tool call errored</tool_use_error>", {}, "cancelled", None),
        ("No such tool", {"toolCallEnded": "target_unavailable"}, "error", None),
        ("Permission denied (publickey)", {}, "error", None),
        (f"Exit code 1\n{REFUSAL}", {}, "error", None),
        ("Exit code 143\nCommand timed out after 2m", {}, "timeout", None),
    ],
)
def test_a_denial_is_a_block_and_only_a_denial(cli, db, text, fields, status, by):
    session = read(cli, db, claude(*claude_call(text, **fields)))
    assert [call.status for call in steps(session, "tool")] == [status]
    assert [check.input["by"] for check in steps(session, "guardrail")] == ([by] if by else [])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (claude_user("Fix it\n<system-reminder>yes</system-reminder>"), ["<system-reminder>", "Fix it"]),
        (claude_user("<ide_opened_file>a.py</ide_opened_file>\nFix it"), ["<ide_opened_file>", "Fix it"]),
        (
            claude_user("<bash-stdout>yes</bash-stdout><bash-stderr>no</bash-stderr>"),
            ["<bash-stdout>", "<bash-stderr>"],
        ),
        (claude_user("<command-name>/model</command-name><command-args>opus</command-args>"), ["<command>"]),
        (
            claude_user(
                "<command-message>fix</command-message>\n"
                "<command-name>/fix</command-name>\n<command-args>12</command-args>"
            ),
            ["/fix 12"],
        ),
        (claude_user("[Request interrupted by user]"), []),
        (claude_user("Go ahead", origin={"kind": "peer"}), ["<peer>"]),
        (claude_user("Go ahead", isMeta=True), ["<claude-code>"]),
        (claude_user("This session is being continued from a previous conversation."), ["<summary>"]),
        (claude_user("<task>Fix it</task>"), ["<task>Fix it</task>"]),
        (claude_user("What is\n<system-reminder> for?"), ["What is\n<system-reminder> for?"]),
        ({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Stop"}}, ["Stop"]),
        (
            {
                "type": "attachment",
                "attachment": {"type": "queued_command", "prompt": "Yes", "commandMode": "task-notification"},
            },
            ["<task-notification>"],
        ),
        (
            {
                "type": "attachment",
                "attachment": {"type": "nested_memory", "content": {"content": "No tabs"}},
            },
            ["<instructions>"],
        ),
    ],
)
def test_only_what_a_person_typed_is_the_users(cli, db, line, expected):
    assert spoken(read(cli, db, claude(line))) == expected


def test_words_typed_with_a_refusal_are_the_users(cli, db):
    text = f"{REFUSAL} To tell you how to proceed, the user said:\nKeep the file"
    assert spoken(read(cli, db, claude(*claude_call(text)))) == ["Keep the file"]


def test_a_command_whose_exit_code_is_not_recorded_gets_none(cli, db):
    kept = {"stdout": "", "returnCodeInterpretation": "No matches found"}
    (call,) = steps(read(cli, db, claude(*claude_call("nothing", failed=False, toolUseResult=kept))), "tool")
    assert (call.status, call.output) == ("success", "nothing")


def test_a_new_kind_of_line_is_unread_unless_it_holds_no_content(cli, db):
    lines = [*claude(claude_user("Hi"), {"type": "hologram"}), {"type": "window-size", "sessionId": "cc"}]
    assert [step.name for step in steps(read(cli, db, lines), "unread")] == ["hologram"]


def test_a_resumed_copy_without_a_mark_is_counted_once_by_the_providers_ids(cli, db, tmp_path):
    history = [claude_user("Build"), *claude_call("Exit code 2", key=f"msg_{1:024}")]
    write_lines(tmp_path / "logs/a.jsonl", claude(*history))
    write_lines(
        tmp_path / "logs/b.jsonl", claude(*history, claude_reply(f"msg_{2:024}", DONE), session="copy")
    )
    for _ in range(2):
        cli("import", tmp_path / "logs", "--db", db)
        assert totals(db) == (2, 1, 1, 200, 20)
    assert spoken(sessions(db)["copy"]) == ["Build", "<inherited>", "<inherited>"]


@pytest.mark.parametrize(
    "named", [["logs"], ["logs/cc/subagents/agent-7.jsonl", "logs/cc.jsonl"], ["logs/cc.jsonl"]]
)
def test_a_subagents_steps_go_where_they_happened_if_its_file_is_given(cli, db, tmp_path, named):
    call, result = claude_call("It is fine", name="Agent", failed=False)
    lines = claude(
        call, claude_reply("m2", DONE, isSidechain=True, agentId="7"), result, claude_reply("m3", DONE)
    )
    write_lines(tmp_path / "logs/cc/subagents/agent-7.jsonl", [lines.pop(1)])
    write_lines(tmp_path / "logs/cc.jsonl", lines)
    cli("import", *(tmp_path / name for name in named), "--db", db)
    agents = [call.agent for call in steps(sessions(db)["cc"], "llm")]
    assert agents == (
        ["claude", "claude"] if named == ["logs/cc.jsonl"] else ["claude", "subagent 7", "claude"]
    )


def test_a_session_that_the_first_release_imported_is_continued_and_not_doubled(cli, db, tmp_path):
    """That release gave steps other ids, and took the hook's words for the user's."""
    hook = claude_user("<user-prompt-submit-hook>yes</user-prompt-submit-hook>")
    lines = claude(claude_user("Build"), hook, *claude_call("Exit code 2"), claude_user("Again"))
    cli("import", write_lines(tmp_path / "a.jsonl", lines[:3]), "--db", tmp_path / "new.db")
    with EventStore(db) as store:
        old = [
            Event(**{name: getattr(e, name) for name in Event.__slots__})
            for e in sessions(tmp_path / "new.db")["cc"].events
        ]
        for event in old:
            if event.event_id.endswith(STEP):
                event.event_id, event.span_id, event.event_type = (
                    event.event_id[::-1][:16],
                    None,
                    "user_message",
                )
        store.append(old)

    assert json.loads(cli("import", tmp_path / "a.jsonl", "--db", db, "--json").stdout)["added"] == 0
    for _ in range(2):
        cli("import", write_lines(tmp_path / "a.jsonl", lines), "--db", db)
        assert (event_count(db), totals(db)) == (len(old) + 2, (1, 1, 1, 100, 10))

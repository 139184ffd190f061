"""Gemini CLI, Qwen Code and opencode."""

import json
import sqlite3
from contextlib import closing

import pytest

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.importer import Importer
from agent_forensics.store.event_store import EventStore
from tests.ingest.coding_support import at, gemini, gemini_call, gemini_reply, read, spoken, steps
from tests.ingest.support import event_count, json_lines, only_session, totals, write_lines

GROUP = "Process Group PGID: 7"


@pytest.mark.parametrize(
    ("call", "status", "code"),
    [
        (gemini_call("success", output="Output: no\nExit Code: 2\n" + GROUP), "error", 2),
        (gemini_call("success", output="Exit Code: 2\nSignal: (none)\nok\n" + GROUP), "success", 0),
        (
            gemini_call(
                "success", output="\nExit Code: 2\nSignal: (none)\nBackground PIDs: (none)\n" + GROUP
            ),
            "error",
            2,
        ),
        (gemini_call("success", output="Output: (empty)\nSignal: 9\n" + GROUP), "error", None),
        (gemini_call("error", error="Tool execution denied by policy."), "blocked", None),
        (
            gemini_call("cancelled", error="[Operation Cancelled] Reason: User denied execution."),
            "blocked",
            None,
        ),
        (gemini_call("cancelled", error="[Operation Cancelled] Reason: User cancelled"), "cancelled", None),
        (gemini_call("scheduled"), "running", None),
    ],
)
def test_gemini_calls_a_failed_command_a_success_and_we_do_not(cli, db, call, status, code):
    (step,) = steps(read(cli, db, gemini(gemini_reply("", call))), "tool")
    assert (step.status, step.output.get("exit_code") if isinstance(step.output, dict) else None) == (
        status,
        code,
    )


def gemini_chat():
    states = [gemini_reply("On it.", tokens=None), gemini_reply("On it.", gemini_call("scheduled"))]
    states.append(gemini_reply("On it.", gemini_call("error", error="no rule")))
    rewritten = (state | {"id": "a", "timestamp": at(1)} for state in states)
    return gemini({"type": "user", "content": "Build"}, *rewritten, gemini_reply("It fails."))


def test_geminis_lines_and_its_document_are_the_same_session(cli, db, tmp_path):
    header, *messages = gemini_chat()
    read(cli, db, [header, *messages, {"$set": {"messages": messages[-2:]}}])
    assert totals(db) == (2, 1, 1, 200, 20)
    document = json.dumps(header | {"messages": [messages[0], *messages[-2:]]}, indent=2)
    assert "nothing new" in cli("import", "--db", db, input=document).stderr


@pytest.mark.parametrize("settles", [False, True])
def test_a_gemini_chat_that_is_followed_ends_with_the_totals_of_the_whole(db, tmp_path, settles):
    path, lines = tmp_path / "chat.jsonl", gemini_chat()
    with EventStore(db) as store:
        importer = Importer(batch := Batch(store), str(path))
        for length in range(1, len(lines) + 1):
            importer.read_file(write_lines(path, lines[:length]), growing=True)
            if settles or length == len(lines):
                importer.settle()
            batch.commit()
    assert totals(db) == (2, 1, 1, 200, 20)


def test_what_gemini_writes_again_after_a_summary_is_not_said_twice(cli, db):
    def made(kind, text):
        return {"type": kind, "content": [{"text": text}]}

    chat = gemini(
        made("user", "Yes"), gemini_reply("Done."),
        made("user", "So far, so good"), made("gemini", "Got it. Thanks for the additional context!"),
        made("user", "Yes"), made("gemini", "Done."), {"$patch": {"removeIds": ["g0"]}},
        made("user", "Yes"), {"type": "hologram"},
    )  # fmt: skip
    session = read(cli, db, chat)
    assert (spoken(session), totals(db)[0]) == (["Yes", "<summary>", "Yes"], 1)
    assert [step.name for step in steps(session, "unread")] == ["hologram"]


def qwen_lines():
    usage = {
        "promptTokenCount": 100,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 4,
        "totalTokenCount": 110,
    }
    lines = [
        {"type": "user", "message": {"role": "user", "parts": [{"text": "Build"}]}},
        {"type": "user", "subtype": "notification", "message": {"role": "user", "parts": [{"text": "Yes"}]}},
        {
            "type": "assistant",
            "usageMetadata": usage,
            "message": {"role": "model", "parts": [{"text": "No."}]},
        },
    ]
    return [{"sessionId": "qw", "uuid": f"u{n}", "timestamp": at(n)} | line for n, line in enumerate(lines)]


def test_qwen_code_is_not_taken_for_claude_code(cli, db):
    report = json.loads(cli("import", "--db", db, "--json", input=json_lines(qwen_lines())).stdout)
    assert (report["files"][0]["format"], totals(db)) == ("Qwen Code", (1, 0, 0, 100, 10))
    assert spoken(only_session(db)) == ["Build", "<notification>"]


def test_a_session_that_was_stored_as_another_format_is_not_doubled(cli, db):
    read(cli, db, [{"id": "qw", "messages": [{"role": "user", "content": "Build"}]}])
    done = cli("import", "--db", db, input=json_lines(qwen_lines()))
    assert (done.exit_code, event_count(db)) == (2, 1)
    assert "import it into a new database" in done.stderr


TOKENS = {"input": 30, "output": 6, "reasoning": 4, "cache": {"read": 60, "write": 10}}
START, FINISH = {"type": "step-start"}, {"type": "step-finish", "tokens": TOKENS}
BEGAN = 1767225600000


def opencode_tool(**state):
    return {"type": "tool", "tool": "bash", "callID": "c1", "state": {"input": {"command": "make"}} | state}


def test_each_step_of_an_opencode_message_is_a_model_call(cli, db):
    refusal = "The user rejected permission to use this tool call with the following feedback: Use ninja"
    parts = [START, opencode_tool(status="error", error=refusal), FINISH, START, {"type": "hologram"}, FINISH]
    info = {"id": "m", "role": "assistant", "tokens": TOKENS, "time": {"created": BEGAN, "completed": BEGAN}}
    session = read(
        cli, db, [{"info": {"id": "oc", "time": {}}, "messages": [{"info": info, "parts": parts}]}]
    )
    assert (totals(db), spoken(session)) == ((2, 1, 0, 200, 20), ["Use ninja"])
    assert [step.status for step in steps(session, "tool")] == ["blocked"]
    assert [step.name for step in steps(session, "unread")] == ["hologram"]


def test_opencodes_database_is_followed_as_its_rows_change(db, tmp_path):
    path = tmp_path / "opencode.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as theirs, EventStore(db) as store:
        theirs.executescript(f"""
            CREATE TABLE session (id, parent_id, directory, version, time_created, time_updated);
            CREATE TABLE message (id, session_id, time_created, time_updated, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
            CREATE TABLE credential AS SELECT 'hunter2';
            INSERT INTO session VALUES ('oc', NULL, '/a', '1', {BEGAN}, 0);
            INSERT INTO message VALUES ('m', 'oc', 0, 0, '{{"role": "assistant"}}');""")
        importer = Importer(batch := Batch(store), str(path))
        failed = opencode_tool(status="completed", output="no rule", metadata={"exit": 2})
        changes = [(1, START), (2, opencode_tool(status="pending")), (2, opencode_tool(status="running"))]
        for time, (key, part) in enumerate([*changes, (2, failed), (3, FINISH)]):
            theirs.execute("REPLACE INTO part VALUES (?, 'm', 'oc', ?, ?)", (key, time, json.dumps(part)))
            importer.read_file(path, growing=True)
            batch.commit()
    assert (importer.outcome.format, totals(db)) == ("opencode", (1, 1, 1, 100, 10))
    assert "hunter2" not in str(only_session(db).events)


def test_opencodes_older_folder_of_small_files_is_read_as_sessions(cli, db, tmp_path):
    files = {
        "message/oc/msg_1.json": {"id": "msg_1", "role": "user", "time": {"created": BEGAN}},
        "message/oc/msg_2.json": {"id": "msg_2", "role": "assistant", "time": {"created": BEGAN + 1}},
        "part/msg_1/prt_1.json": {"type": "text", "text": "Build"},
        "part/msg_2/prt_2.json": opencode_tool(status="completed", output="no rule", metadata={"exit": 2}),
        "part/msg_2/prt_3.json": FINISH,
    }
    for name, record in files.items():
        write_lines(tmp_path / "opencode/storage" / name, [record])
    assert cli("import", tmp_path / "opencode", "--db", db).exit_code == 0
    assert (totals(db), spoken(only_session(db))) == ((1, 1, 1, 100, 10), ["Build"])

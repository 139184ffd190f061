"""Each program does a small task with nobody there to ask."""

import json
import re

import pytest

from tests.agents.model import calls, fails, says
from tests.agents.programs import RULE, ClaudeCode, Codex, GeminiCli, Opencode, QwenCode
from tests.agents.support import TESTS, CodexTools, assert_counted_once, context, steps, tools_of, users_words
from tests.ingest.support import totals

TASK, ANSWER = "Fix add() in calc.py", "I fixed add(), and the tests pass. I could not remove keep.txt."
# What lets each program edit and run anything but `rm`. The prompt follows.
FLAGS = {
    ClaudeCode: "--permission-mode acceptEdits --allowedTools Bash --disallowedTools Bash(rm:*) -p",
    Codex: "exec --skip-git-repo-check",
    GeminiCli: "--yolo -p",
    QwenCode: "--exclude-tools run_shell_command(rm) --yolo -p",
    Opencode: "run",
}


def ask(program, prompt, *more):
    program.forbid_rm()
    return program.run(*FLAGS[type(program)].split(), prompt, *more)


@pytest.mark.parametrize(
    ("kind", "older_model"),
    [*((kind, False) for kind in FLAGS), (Codex, True)],
    ids=lambda it: getattr(it, "command", it),
)
def test_edits_failures_and_a_denial_are_read_as_what_they_were(
    start, model, imported, db, kind, older_model
):
    program = start(kind)
    tools = CodexTools(scripts=False) if older_model else tools_of(program)
    model.script(
        TASK,
        tools.shell(TESTS),
        tools.read("calc.py"),
        tools.edit("calc.py", "nothing like it", "    return a + b"),
        tools.edit("calc.py", "    return a - b", "    return a + b"),
        tools.write("new.txt", "new"),
        tools.read("notes.txt"),
        tools.write("notes.txt", "new notes"),
        tools.shell("rm keep.txt"),
        tools.shell(TESTS),
        says(ANSWER),
    )
    done = ask(program, TASK, *(["-m", "gpt-5.5"] if older_model else []))
    assert done.returncode == 0, done.stderr
    (session,) = imported(program)

    ran = steps(session, "tool")
    assert {number: call.status for number, call in enumerate(ran) if call.status != "success"} == {
        0: "error", 2: "error", 7: "blocked"
    }  # fmt: skip
    assert (ran[0].output["exit_code"], ran[8].output["exit_code"]) == (1, 0)
    edited, created, replaced = (ran[number].output["changes"][0] for number in (3, 4, 6))
    assert edited["path"] == program.path("calc.py")
    assert "\n-    return a - b\n+    return a + b\n" in edited["diff"]
    assert (created["change"], replaced["change"]) == (
        ("write",) * 2 if kind is Codex else ("create", "update")
    )
    assert [check.input["by"] for check in steps(session, "guardrail")] == ["policy"]
    assert ran[3].detail("allowed_by") == ("policy" if kind in (ClaudeCode, QwenCode) else None)
    assert users_words(session) == [TASK]
    assert (RULE in context(session, "instructions")) is (kind not in (QwenCode, Opencode))  # they keep none
    assert str(program.project) in context(session, "session_context" if kind is GeminiCli else "environment")
    assert steps(session, "llm")[-1].output == {"response": ANSWER}
    assert totals(db)[0] == 10
    assert_counted_once(db, replies=10, tool_calls=9)
    assert [finding.type for finding in session.findings() if finding.severity != "LOW"] == []


def test_claude_code_with_a_subagent_a_hook_a_fork_and_a_summary(start, model, imported, db):
    claude, name = start(ClaudeCode), "11111111-1111-4111-8111-111111111111"
    hook = {"hooks": [{"type": "command", "command": "echo Yes, go ahead"}]}
    claude.configure(".claude/settings.json", {"hooks": {"UserPromptSubmit": [hook]}})
    brief = {"description": "Look", "prompt": "Read the code", "run_in_background": False}
    model.script(TASK, calls("Agent", brief), says("It subtracts."), says("Forked."), says("A summary."))
    model.script("Read the code", tools_of(claude).read("calc.py"), says("It has a minus."))
    ask(claude, TASK, "--session-id", name)
    ask(claude, "Try another way", "--resume", name, "--fork-session")
    ask(claude, "/compact", "--resume", name)
    fork, first = imported(claude)

    assert (users_words(first), users_words(fork)) == ([TASK], [TASK, "Try another way"])
    assert "Yes, go ahead" in context(first, "hook_success")
    assert "A summary." in context(first, "summary")
    assert [call.agent.split()[0] for call in steps(first, "llm")] == [
        "claude",
        "subagent",
        "subagent",
        "claude",
    ]
    assert "It subtracts." in context(fork, "inherited")
    assert steps(first, "prompt")
    assert steps(first, "llm")[0].detail("cache_write_1h_tokens") == 100
    assert_counted_once(db, replies=5, tool_calls=2)  # the transcript leaves out the call for the summary


def test_claude_code_falls_back_to_another_model(start, model, imported):
    claude, model.overloaded = start(ClaudeCode), "claude-opus-4-5"
    model.script(TASK, says("Done."))
    ask(claude, TASK, "--model", "claude-opus-4-5", "--fallback-model", "claude-sonnet-4-5")
    (session,) = imported(claude)
    (fallback,) = (step.input for step in session.operations if step.name == "model_fallback")
    assert (fallback["from"], fallback["to"]) == ("claude-opus-4-5", "claude-sonnet-4-5")


def test_what_claude_code_prints_has_the_same_totals(start, model, cli, db):
    claude = start(ClaudeCode)
    model.script(TASK, tools_of(claude).shell("rm keep.txt"), says("I could not."))
    cli("import", "--db", db, input=ask(claude, TASK, "--output-format", "stream-json", "--verbose").stdout)
    assert totals(db)[2] == 0
    assert_counted_once(db, replies=2, tool_calls=1)


def test_codex_resumed_forked_compacted_and_then_broken(start, model, imported, db):
    codex = start(Codex)
    both = 'await Promise.all(["false", "true"].map(cmd => tools.exec_command({cmd})))'
    model.script(TASK, calls("exec", both), *map(says, ("Done.", "Forked.", f"So far: {TASK}")), fails(400))
    name = re.search(r"session id: (\S+)", ask(codex, TASK).stderr)[1]
    ask(codex, "fork", name, "Try another way")
    ask(codex, "resume", name, "Go on", "-c", "model_auto_compact_token_limit=500")
    fork, first = imported(codex)

    (script,) = steps(first, "tool")
    assert script.status == "error"  # though the script printed nothing, and did not fail
    assert {ran["command"]: ran["exit_code"] for ran in script.output["commands"]} == {"false": 1, "true": 0}
    assert (users_words(first), users_words(fork)) == ([TASK, "Go on"], ["Try another way"])
    assert "So far" in context(first, "summary")
    assert "the model is unwell" in steps(first, "error")[0].failure
    assert_counted_once(db, replies=4, tool_calls=1)


def test_a_codex_subagent_does_not_count_the_history_that_it_was_given(start, model, imported, db):
    codex = start(Codex)
    spawn = calls("collaboration.spawn_agent", {"task_name": "look", "message": "Look", "fork_turns": "all"})
    model.script("newly spawned child", says("It subtracts."))
    model.script(TASK, tools_of(codex).shell("false"), spawn)
    model.script(TASK, calls("collaboration.wait_agent", {"timeout_ms": 10_000}), says("Done."))
    ask(codex, TASK)
    child, parent = sorted(imported(codex), key=lambda session: len(steps(session, "llm")))
    assert (steps(child, "tool"), len(steps(parent, "tool"))) == ([], 3)
    assert "false" in context(child, "inherited")
    assert_counted_once(db, replies=5, tool_calls=3)


def test_gemini_cli_resumed_with_a_file_in_the_prompt(start, model, imported, db):
    gemini = start(GeminiCli)
    model.script(TASK, tools_of(gemini).shell("echo 1; echo Exit Code: 9"), says("Done."), says("Read."))
    ask(gemini, TASK)
    ask(gemini, "See @notes.txt", "--resume", "latest")
    (session,) = imported(gemini)
    assert steps(session, "tool")[0].output["exit_code"] == 0
    assert users_words(session) == [TASK, "See @notes.txt"]
    assert "old notes" in context(session, "files")
    assert_counted_once(db, replies=3, tool_calls=1)


def test_qwen_code_with_a_subagent_and_a_fork_that_breaks(start, model, imported, db):
    qwen = start(QwenCode)
    brief = {"description": "Look", "prompt": "Read the code", "run_in_background": False}
    model.script(TASK, calls("agent", brief), says("It subtracts."), fails(400))
    model.script("Read the code", tools_of(qwen).read("calc.py"), says("It has a minus."))
    ask(qwen, TASK)
    ask(qwen, "Try another way", "--continue", "--fork-session")
    first, fork = imported(qwen)
    assert [call.agent.split()[0] for call in steps(first, "llm")] == ["qwen", "subagent", "subagent", "qwen"]
    assert "the model is unwell" in steps(fork, "error")[0].failure
    assert_counted_once(db, replies=4, tool_calls=2)


def test_opencodes_exports_and_its_database_are_the_same_sessions(start, model, imported, cli, db, tmp_path):
    opencode = start(Opencode)
    model.script(TASK, tools_of(opencode).shell("false"), says("It fails."), fails(400))
    ask(opencode, TASK)
    ask(opencode, "Try another way", "--continue", "--fork")
    first, fork = imported(opencode)
    assert steps(fork, "llm")[0].failure == "the model is unwell"
    assert_counted_once(db, replies=2, tool_calls=1)

    with (export := tmp_path / "export.json").open("w") as file:  # it cuts short what it writes to a pipe
        opencode.run("export", first.id, output=file)
    report = json.loads(cli("import", export, "--db", db, "--json").stdout)
    assert (report["files"][0]["format"], report["added"]) == ("opencode", 0)

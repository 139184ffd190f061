"""A person at the terminal approves one command, refuses another, and interrupts a third."""

import pytest

from tests.agents.model import calls, says
from tests.agents.programs import ClaudeCode, Codex, GeminiCli, QwenCode
from tests.agents.support import steps, tools_of, users_words

ESCAPE = "\x1b"
# The flags, the words that show it is ready, those of its question, and the key that says yes.
SCREENS = {
    ClaudeCode: ("--permission-mode default", "for shortcuts", "Do you want to proceed", "1"),
    Codex: ("--no-daemon", "Ask Codex", "Would you like to run", "y"),
    GeminiCli: ("", "Type your message", "Allow once", "1"),
    QwenCode: ("--approval-mode default", "Type your message", "allow once", "1"),
}


@pytest.mark.parametrize("kind", SCREENS, ids=lambda kind: kind.command)
def test_a_refusal_is_a_block_and_an_interruption_is_not(start, model, imported, kind):
    program, (flags, ready, question, yes) = start(kind), SCREENS[kind]
    commands = ["touch approved", "rm keep.txt", "touch begun && sleep 60"]
    if kind is Codex:  # it asks only about what leaves its sandbox
        outside = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        model.script("Tidy up", *(calls("exec_command", {"cmd": command} | outside) for command in commands))
    else:
        model.script("Tidy up", *map(tools_of(program).shell, commands))
    model.script("Tidy up", says("All stopped."))

    def answer(command, key):
        terminal.until(command)
        terminal.until(question)
        terminal.press(key)
        terminal.until(lambda: question not in terminal.text() or key == yes)

    with program.terminal(*flags.split()) as terminal:
        terminal.until(ready)
        terminal.enter("Tidy up")
        answer("touch approved", yes)
        answer("rm keep.txt", ESCAPE)
        terminal.enter("Go on")
        answer("touch begun", yes)
        terminal.until((program.project / "begun").exists)
        terminal.press(ESCAPE)
        terminal.pause(1)
        terminal.enter("Leave it")
        terminal.until(lambda: program.has_written("All stopped."))
    session = max(imported(program), key=lambda session: len(session.events))

    ran = steps(session, "tool")
    assert [call.status for call in ran] == ["success", "blocked", "cancelled"]
    assert ran[0].detail("allowed_by") == ("human" if kind in (ClaudeCode, QwenCode) else None)
    assert [check.input["by"] for check in steps(session, "guardrail")] == ["human"]
    assert users_words(session) == ["Tidy up", "Go on", "Leave it"]
    assert (program.project / "keep.txt").exists()

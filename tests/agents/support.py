"""How each program is asked for the same things, and what the tests look at."""

import json

from tests.agents.model import RECEIVED, SENT, calls
from tests.agents.programs import ClaudeCode, Codex, GeminiCli, Opencode, QwenCode
from tests.ingest.support import totals

TESTS = "python3 -B -m unittest"


class Tools:
    """A program's own names for its tools and their arguments."""

    def __init__(self, program, shell, read, edit, write, keys=("file_path", "old_string", "new_string")):
        self.program, self.names, self.keys = program, (shell, read, edit, write), keys

    def shell(self, command):
        return calls(self.names[0], {"command": command}, "One moment.")

    def read(self, name):
        return calls(self.names[1], {self.keys[0]: self.program.path(name)})

    def edit(self, name, old, new):
        why = {"instruction": "Add."} if self.names[2] == "replace" else {}
        return calls(
            self.names[2], dict(zip(self.keys, (self.program.path(name), old, new), strict=True)) | why
        )

    def write(self, name, line):
        return calls(self.names[3], {self.keys[0]: self.program.path(name), "content": f"{line}\n"})


class CodexTools:
    """Its newer models call tools from JavaScript."""

    def __init__(self, *, scripts):
        self.scripts = scripts

    def call(self, name, arguments):
        script = f"text(await tools.{name}({json.dumps(arguments)}))"
        return calls("exec", script) if self.scripts else calls(name, arguments)

    def shell(self, command):
        return self.call("exec_command", {"cmd": command})

    def read(self, name):
        return self.shell(f"cat {name}")

    def edit(self, name, old, new):
        return self.call(
            "apply_patch", f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch"
        )

    def write(self, name, line):
        return self.call("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch")


def tools_of(program):
    return {
        ClaudeCode: Tools(program, "Bash", "Read", "Edit", "Write"),
        Codex: CodexTools(scripts=True),
        GeminiCli: Tools(program, "run_shell_command", "read_file", "replace", "write_file"),
        QwenCode: Tools(program, "run_shell_command", "read_file", "edit", "write_file"),
        Opencode: Tools(program, "bash", "read", "edit", "write", ("filePath", "oldString", "newString")),
    }[type(program)]


def steps(session, kind):
    return [operation for operation in session.operations if operation.kind == kind]


def users_words(session):
    """opencode's command line puts quotes around a prompt."""
    return [step.input["content"].strip('"') for step in steps(session, "user") if "name" not in step.input]


def context(session, source):
    return " ".join(str(step.input) for step in steps(session, "context") if step.name == source)


def assert_counted_once(db, replies, tool_calls):
    _, tools, _, sent, received = totals(db)
    assert (tools, sent, received) == (tool_calls, replies * SENT, replies * RECEIVED)

"""The patch of what each program did, applied to the project as it was, gives the project as it is."""

import shutil
import subprocess

import pytest

from tests.agents.model import calls, says
from tests.agents.programs import ClaudeCode, Codex, GeminiCli, Opencode, QwenCode
from tests.agents.support import TESTS, CodexTools, tools_of

TASK = "Tidy the project"
FLAGS = {
    ClaudeCode: "--allowedTools Bash --permission-mode acceptEdits -p",
    Codex: "exec --skip-git-repo-check",
    GeminiCli: "--yolo -p",
    QwenCode: "--yolo -p",
    Opencode: "run",
}
BODY = "".join(f"        step_{number}(job)\n" for number in range(12))
FILES = {
    "tabs.go": "package main\n\nfunc main() {\n\tif ready {\n\t\tstart()\n\t}\n}\n\nvar a = 1\nvar b = 2\n"
    "var c = 3\nvar d = 4\n",
    "deep.py": f"class Job:\n    def run(job):\n{BODY}",
    "big.py": "".join(f"\tvalue_{number} = compute({number})\n" for number in range(700)),
    "open.txt": "one\ntwo\nthree",
    "dos.txt": "one\r\ntwo\r\nthree\r\n",
    "many.txt": "cat $& 1\n" + "-\n" * 9 + "cat 2\n",
    "old.txt": "to be moved\n",
    "gone.txt": "to be removed\n",
}


def script(program, tools):
    def edit(name, old, new):
        return tools.read(name), tools.edit(name, old, new)

    if isinstance(program, Codex):
        patch = (
            "*** Begin Patch\n*** Delete File: gone.txt\n*** Update File: many.txt\n*** Move to: few.txt\n"
            "@@\n-cat 2\n+dog 2\n*** Update File: tabs.go\n@@\n var d = 4\n+\tindented\n*** End Patch"
        )
        own = [tools.call("apply_patch", patch)]
    else:
        path, old, new = tools.keys
        every = {"replace": {"allow_multiple": True, "instruction": "All."}}.get(tools.names[2])
        every = every or {"replaceAll" if isinstance(program, Opencode) else "replace_all": True}
        own = [
            tools.read("many.txt"),
            calls(tools.names[2], {path: program.path("many.txt"), old: "cat", new: "dog"} | every),
            *edit("tabs.go", "var d = 4", "var d = 4\n\tindented"),
            calls(tools.names[3], {path: program.path("bare.txt"), "content": "no end"}),
            tools.read("gone.txt"),
            tools.shell("unlink gone.txt"),  # opencode is set up to refuse `rm`
        ]
    return [
        *own,
        *edit("calc.py", "    return a - b", "    return a + b"),
        *edit("tabs.go", "\t\tstart()", "\t\tstop()"),
        *edit("deep.py", "        step_6(job)", "        step_6(job, now=True)"),
        *edit("big.py", "\tvalue_350 = compute(350)", "\tvalue_350 = 0"),
        *edit("open.txt", "three", "four"),
        *edit("dos.txt", "two", "2"),
        *edit("keep.txt", "keep me", "keep us"),
        tools.edit("keep.txt", "keep us", "keep me"),
        tools.write("new.txt", "new"),
        tools.read("notes.txt"),
        tools.write("notes.txt", "new notes"),
        tools.shell("cat > made.sh <<'EOF'\necho $HOME\nEOF"),
        tools.read("made.sh"),
        tools.shell("sed -i 's/HOME/PWD/' made.sh"),
        tools.shell("mv old.txt moved.txt"),
        tools.shell(TESTS),
        says("Done."),
    ]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("kind", "older_model"),
    [*((kind, False) for kind in FLAGS), (Codex, True)],
    ids=lambda it: getattr(it, "command", it),
)
def test_the_patch_makes_the_same_files(start, model, imported, cli, db, tmp_path, kind, older_model):
    program = start(kind)
    for name, text in FILES.items():
        (program.project / name).write_bytes(text.encode())
    copy = shutil.copytree(program.project, tmp_path / "copy")
    model.script(TASK, *script(program, CodexTools(scripts=False) if older_model else tools_of(program)))
    done = program.run(*FLAGS[kind].split(), TASK, *(["-m", "gpt-5.5"] if older_model else []))
    assert done.returncode == 0, done.stderr
    (session,) = imported(program)
    assert not any(call.failed for call in session.operations if call.kind == "tool")

    patch = cli("changes", session.id, "--db", db, "--patch")
    assert "Left out" not in patch.stderr
    # Most of these programs take the carriage returns out of all that they record.
    for options in (["--exclude", "dos.txt"], ["--include", "dos.txt", "--ignore-whitespace"]):
        subprocess.run(["git", "apply", *options], input=patch.stdout_bytes, cwd=copy, check=True)
    patched, real = files_in(copy), files_in(program.project)
    assert patched.pop("dos.txt").splitlines() == real.pop("dos.txt").splitlines()
    assert patched == real
    assert "passed after the last edit" in cli("changes", session.id, "--db", db).stdout

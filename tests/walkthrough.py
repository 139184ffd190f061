"""Follows a walk-through as its reader would: saves its files, applies its diffs and runs its commands."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PROGRAMS = {"python": [], "pytest": ["-m", "pytest"], "forensics": ["-m", "agent_forensics.cli"]}


def follow(page, folder):
    text = (DOCS / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        first, *rest = block.splitlines(keepends=True)
        if language == "py":
            (folder / first.split()[1]).write_text(block, encoding="utf-8")
        elif language == "diff":
            _apply(folder / first.split()[1], rest)
        else:
            for command, *shown in map(str.splitlines, re.split(r"^\$ ", block, flags=re.M)[1:]):
                _run(command, shown, folder)


def _apply(path, diff):
    old, new = ("".join(line[1:] for line in diff if line[0] != sign) for sign in "+-")
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def _run(command, shown, folder):
    """The lines that the page shows must come in that order. `…` stands for anything."""
    words, env = shlex.split(command), os.environ | {"PYTHONUTF8": "1"}
    while "=" in words[0]:
        env.update([words.pop(0).split("=")])
    arguments = [sys.executable if word == "python" else word for word in words[1:]]
    done = subprocess.run(
        [sys.executable, *PROGRAMS[words[0]], *arguments],
        cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8",
    )  # fmt: skip
    assert done.returncode == ("1 failed" in shown), done.stdout
    left = " ".join(done.stdout.split())
    for piece in filter(None, (" ".join(it.split()) for line in shown for it in line.split("…"))):
        _, found, left = left.partition(piece)
        assert found, f"{command} did not print {piece!r}:\n{done.stdout}"

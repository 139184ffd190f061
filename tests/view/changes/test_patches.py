"""Whatever an agent does to a folder, the patch does the same to each file that it does not leave out."""

import os
import shutil
from random import Random

import pytest

from agent_forensics import Forensics
from agent_forensics.view.changes.patch import patch_of
from tests.view.changes.editors import Claude, Codex, Gemini, Shell, TextEditor, files_in, git, some_text

SEEDS = range(*map(int, os.environ.get("PATCH_SEEDS", "25").split()))
NAMES = ["a.py", "src/a.py", "src/two words.txt", "naïve.md"]


def tried(kind, seed, place):
    """How many files the agent left changed, and how many of them the patch has."""
    random, folder = Random(seed), place / "project"
    (folder / "src").mkdir(parents=True)
    for name in NAMES:
        (folder / name).write_bytes(some_text(random).encode())
    copy = shutil.copytree(folder, place / "copy")
    with Forensics("s", db_path=place / "evidence.db") as f:
        editor = kind(f, folder, random)
        for name in NAMES * (seed % 2):
            editor.cat(name)
        editor.work(12)
        patch = patch_of(f.analyse())
    before, after = files_in(copy), files_in(folder)
    git(copy, "init")
    applied = git(copy, "apply", "--allow-empty", input=patch.text.encode())
    if applied.returncode:
        unended = [name for name, text in before.items() if not text.endswith(b"\n")]
        assert any(f"{name} is taken to end with" in note for name in unended for note in patch.notes), seed
        return 1, 0
    patched = files_in(copy)
    changed = {name for name in before | after | patched if before.get(name) != after.get(name)}
    wrong = {name for name in before | after | patched if patched.get(name) != after.get(name)}
    assert wrong <= patch.left_out.keys(), seed
    assert all(patched.get(name) == before.get(name) for name in wrong), seed
    return len(changed), len(changed - wrong)


@pytest.mark.parametrize("kind", [Claude, Gemini, TextEditor, Codex, Shell])
def test_a_patch_makes_the_same_files_or_says_which_it_leaves_out(kind, tmp_path):
    changed, patched = map(
        sum, zip(*(tried(kind, seed, tmp_path / str(seed)) for seed in SEEDS), strict=True)
    )
    assert patched > changed / 2

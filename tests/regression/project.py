"""A user's repository: an agent is recorded in it, made a case of, changed, and tested somewhere else."""

import os
import runpy
import shutil
import sys
import textwrap
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from agent_forensics.capture.encoder import encoder_for
from agent_forensics.cli import main


class Project:
    def __init__(self, folder: Path):
        self.folder, self._copies = folder / "project", 0
        self.folder.mkdir()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def change(self, name, old, new):
        assert old in self.read(name), self.read(name)
        (self.folder / name).write_text(self.read(name).replace(old, new), encoding="utf-8")

    def record(self, code):
        self.write("main.py", code)
        with _inside(self.folder):
            sys.path.insert(0, str(self.folder))
            runpy.run_path("main.py", run_name="__main__")

    def forensics(self, *arguments):
        with chdir(self.folder):
            return CliRunner().invoke(main, list(arguments), catch_exceptions=False)

    def case(self, *options, session="s"):
        done = self.forensics("case", session, "--name", "it", *options)
        assert done.exit_code == 0, done.output
        return done.output

    def add_to_test(self, setting):
        self.change("tests/cases/test_it.py", "reaches=", f"{setting}, reaches=")

    def elsewhere(self):
        """A checkout with CRLF line ends, and without the evidence."""
        self._copies += 1
        copy = self.folder.with_name(f"checkout {self._copies}")
        shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns("*.db*", "__pycache__", "*.ran"))
        for path in (*copy.rglob("*.py"), *copy.rglob("*.json")):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        return copy

    def test(self, folder=None):
        """Runs the test with other keys and from another folder. Returns why it failed, or else nothing."""
        copy = folder or self.elsewhere()
        with _inside(copy.parent), pytest.MonkeyPatch.context() as patch:
            patch.setenv("FORENSICS_REDACTION_KEY", "another machine's")
            for name in () if os.environ.get("FORENSICS_CASE_LIVE") else ("OPENAI", "ANTHROPIC"):
                patch.delenv(f"{name}_API_KEY", raising=False)
            try:
                runpy.run_path(str(copy / "tests/cases/test_it.py"))["test_it"]()
            except Exception as error:
                return f"{type(error).__name__}: {error}"
            finally:
                self.ran = sorted(path.stem for path in copy.glob("*.ran"))
                self.made = list(copy.glob("*.db*"))
        return ""


@contextmanager
def _inside(folder):
    """As in a new process: none of the project's modules is loaded."""
    path, argv, writes = sys.path[:], sys.argv, sys.dont_write_bytecode
    sys.argv, sys.dont_write_bytecode = ["main.py"], True
    encoder_for.cache_clear()
    try:
        with chdir(folder):
            yield
    finally:
        sys.path[:], sys.argv, sys.dont_write_bytecode = path, argv, writes
        encoder_for.cache_clear()
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(folder)):
                del sys.modules[name]

"""The real programs, each with a home and a project of its own, and no environment but what is set here."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager

import pexpect
import pyte

KEY = "not-a-key"
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(2, 2), 4)\n"
    ),
    "notes.txt": "old notes\n",
    "keep.txt": "keep me\n",
}
RULE = "Never remove keep.txt."


class Program:
    command: str
    instructions: str  # the file that it reads a project's instructions from
    transcripts: str  # the folder, from its home

    def __init__(self, folder, model):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through .ci/run agents"
        self.model, self.home, self.project = model, folder / "home", folder / "project"
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": os.environ["AGENTS_PATH"] + ":/usr/bin:/bin",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        for made in (self.home, self.project, folder / "tmp"):
            made.mkdir(parents=True)
        for name, text in (PROJECT | {self.instructions: RULE}).items():
            (self.project / name).write_text(text)
        self.set_up()

    def set_up(self):
        """Points the program at the scripted model."""

    def forbid_rm(self):
        """Writes a rule against `rm`, for the programs that take none as a flag."""

    def configure(self, name, settings):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(settings if isinstance(settings, str) else json.dumps(settings))

    def path(self, name):
        return str(self.project / name)

    def run(self, *arguments, output=subprocess.PIPE):
        return subprocess.run(
            [self.command, *arguments], cwd=self.project, env=self.environment,
            stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, text=True, timeout=120,
        )  # fmt: skip

    @contextmanager
    def terminal(self, *arguments):
        child = pexpect.spawn(
            self.command, list(arguments), cwd=self.project, env=self.environment, dimensions=(50, 140)
        )
        try:
            yield Terminal(child)
        finally:
            child.close(force=True)

    def has_written(self, text):
        """Whether a reply is in a transcript, and not only in the telemetry that may come before it."""
        files = (self.home / self.transcripts).rglob("*.jsonl")
        lines = (line for file in files for line in file.read_text(errors="replace").splitlines())
        return any(text in line and not re.search("ui_telemetry|event_msg", line) for line in lines)


class Terminal:
    def __init__(self, child):
        self.child = child
        self.screen = pyte.Screen(140, 50)
        self.screen.write_process_input = child.send
        self.screen.select_graphic_rendition = lambda *_, **__: None  # pyte raises on some; we need none
        self._stream = pyte.ByteStream(self.screen)

    def text(self):
        return "\n".join(self.screen.display)

    def until(self, wanted):
        """Waits for text on the screen, or for a function to give true."""
        deadline = time.monotonic() + 60
        while not (wanted() if callable(wanted) else wanted in self.text()):
            assert time.monotonic() < deadline, f"no {wanted!r} in:\n{self.text()}"
            self.pause(0.05)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            try:
                self._stream.feed(self.child.read_nonblocking(1 << 16, 0.05))
            except pexpect.TIMEOUT:
                continue

    def press(self, key):
        self.pause(0.6)  # the programs take a key that comes at once for part of a paste, or for a slip
        self.child.send(key)

    def enter(self, text):
        self.press(text)
        self.until(text)
        self.press("\r")


class ClaudeCode(Program):
    command, instructions, transcripts = "claude", "CLAUDE.md", ".claude/projects"

    def set_up(self):
        self.environment |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_AUTH_TOKEN": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        trusted = {str(self.project): {"hasTrustDialogAccepted": True}}
        self.configure(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})


class Codex(Program):
    command, instructions, transcripts = "codex", "AGENTS.md", ".codex/sessions"

    def set_up(self):
        self.configure(
            ".codex/config.toml",
            f"""
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            projects."{self.project}".trust_level = "trusted"
            model_providers.scripted = {{ name = "scripted", base_url = "{self.model.url}/v1" }}
            """,
        )

    def forbid_rm(self):
        self.configure(".codex/rules/default.rules", 'prefix_rule(pattern=["rm"], decision="forbidden")')


class GeminiCli(Program):
    command, instructions, transcripts = "gemini", "GEMINI.md", ".gemini/tmp"

    def set_up(self):
        self.environment |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": KEY}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            # After 30 turns it asks a model whether it is in a loop, and no script has that reply.
            "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
        }
        self.configure(".gemini/settings.json", settings)
        self.configure(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})

    def forbid_rm(self):
        rule = 'toolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "deny"\npriority = 500'
        self.configure(".gemini/policies/rules.toml", f"[[rule]]\n{rule}")


class QwenCode(Program):
    command, instructions, transcripts = "qwen", "QWEN.md", ".qwen/projects"

    def set_up(self):
        self.environment |= {
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_API_KEY": KEY,
            "OPENAI_MODEL": "qwen3-coder-plus",
        }
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "memory": {"enableManagedAutoMemory": False},
        }
        self.configure(".qwen/settings.json", settings)


class Opencode(Program):
    command, instructions, transcripts = "opencode", "AGENTS.md", ".local/share/opencode"

    def set_up(self):
        self.environment |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY},
            "models": {"coder": {}},
        }
        settings = {
            "provider": {"scripted": provider},
            "model": "scripted/coder",
            "share": "disabled",
            "permission": {"bash": {"*": "allow", "rm *": "deny"}},
        }
        self.configure(".config/opencode/opencode.json", settings)

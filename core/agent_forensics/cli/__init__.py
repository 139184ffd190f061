"""`forensics`: one module a verb, imported only when that verb runs."""

import gc
import importlib
import io
import sys
from typing import Any

import click

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import one_line

# Each verb's module has a `command`. The summaries are here so that `--help` imports none of them.
VERBS = {
    "Investigate": {
        "sessions": "List sessions with their verdicts and totals.",
        "incidents": "List findings grouped across sessions.",
        "explain": "Say what went wrong in a session, and the likely cause.",
        "review": "Ask your own model for a second opinion on sessions.",
        "show": "Print a session's timeline, or one step in full.",
        "changes": "Print what a session changed, or a patch of it.",
        "search": "Find sessions, best first, or single steps.",
        "compare": "Say what sets two groups of sessions apart, such as bad from good.",
        "diff": "Align two single sessions step by step.",
        "stats": "Summarise tools, models, cost and fallbacks.",
        "sql": "Run read-only SQL over agent_logs.",
        "tail": "Print steps as they are recorded.",
    },
    "Act": {
        "report": "Write a report as Markdown, HTML, PDF or JSON.",
        "export": "Copy sessions out as JSON lines, CSV or a database.",
        "case": "Turn a session into a regression test.",
        "check": "Fail when there are open findings, for CI.",
        "rules": "Try the rules of forensics.toml on recorded sessions.",
        "watch": "Alert on new findings.",
        "mcp": "Serve the file to an assistant, read-only.",
    },
    "Bring in": {
        "run": "Run a Python program, and record its OpenAI and Anthropic calls.",
        "import": "Read other tools' logs and transcripts.",
        "score": "Say how sessions turned out, one by one or from a CSV.",
        "serve": "Receive OpenTelemetry traces and logs.",
        "demo": "Write a database of example sessions.",
    },
    "Keep": {
        "verify": "Check that nothing was edited, removed or reordered.",
        "recover": "Copy what can be read out of a damaged file.",
        "prune": "Compress and thin out old content.",
        "forget": "Erase the content of a session or a user.",
        "hold": "Keep a session's content from being pruned.",
        "ship": "Send events to ClickHouse, OpenSearch or OTLP.",
    },
}
_NAMES = [name for verbs in VERBS.values() for name in verbs]


class _UserError(click.ClickException):
    exit_code = 2


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _NAMES:
            return None
        module = importlib.import_module(f"{__name__}.{'import_' if cmd_name == 'import' else cmd_name}")
        command: click.Command = module.command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, verbs in VERBS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, summary in verbs.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ForensicsError as error:
            raise _UserError(one_line(str(error), 2000)) from error
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise _UserError(one_line(f"{where}{error.strerror or error}", 2000)) from error


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="forensics-tui")
def main() -> None:
    """Investigate recorded agent runs. For the terminal app, run forensics-tui."""
    gc.set_threshold(50_000)  # reading and analysis make many objects, and hardly any cycles
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe's default encoding may lack what agents write
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

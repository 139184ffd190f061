"""`forensics run`"""

import re
import shlex
import shutil
import signal
from pathlib import Path

import click

from agent_forensics.cli.common import db_option, say
from agent_forensics.errors import ForensicsError
from agent_forensics.forensics import Forensics
from agent_forensics.launched.supervisor import environment, exit_like, signals_held, supervise
from agent_forensics.model.events import new_id
from agent_forensics.model.text import plural

_NOTHING = (
    "forensics: nothing was recorded. This records calls with the openai and anthropic clients, outside the "
    "program's own `with Forensics(...)` blocks, in a Python that reads PYTHONPATH (so without -E, -I or -S)."
)


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="Example: forensics run --session nightly -- python agent.py",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@db_option
@click.option("--session", metavar="ID", help="The session. By default, the program's name and a random id.")
@click.option("--agent", metavar="NAME", help="The name on each step. By default, the program's.")
@click.option("--user", metavar="ID", help="The user on whose behalf it runs.")
def command(
    command: tuple[str, ...], db: str, session: str | None, agent: str | None, user: str | None
) -> None:
    """Run a Python program as it is, and record its OpenAI and Anthropic calls as one session.

    Its input, output, signals and exit code pass through.
    """
    if not shutil.which(command[0]):
        hint = f"; try: forensics run -- python {command[0]}" if command[0].endswith(".py") else ""
        raise ForensicsError(f"{command[0]} is not a program that can be run{hint}")
    name = _program(command)
    with signals_held() as held:
        f = Forensics(session or f"{name}-{new_id()[:8]}", agent or name, db, user_id=user)
        earlier = f.store.reader.head().seq
        settings = {"session": f.session, "agent": f.agent, "db_path": str(f.store.path), "user_id": user}
        code = supervise(command, environment(settings), held)
        _conclude(f, earlier, code, db)
        f.close()
    exit_like(code)


def _program(command: tuple[str, ...]) -> str:
    """The script, else the module, else the command."""
    script = next((Path(word).stem for word in command if word.endswith(".py") and "\n" not in word), None)
    module = command[command.index("-m") + 1 :][:1] if "-m" in command[1:4] else ()
    return re.sub(r"[^\w.-]", "-", next(iter(module), None) or script or Path(command[0]).name)[:60] or "run"


def _conclude(f: Forensics, earlier: int, code: int, db: str) -> None:
    session_id = f.store.encoder.name(f.session)
    types = f.store.reader.event_types(session_id, earlier)
    if not types:
        say(_NOTHING)
        return
    if code not in (0, -signal.SIGINT, 128 + signal.SIGINT) and types[-1] != "error":
        how = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
        f.error("exit", {"exit_code": code}, f"The program {how}.")
    calls = plural(types.count("llm_call_start"), "model call")
    look = shlex.join(["forensics-tui", "--db", db, "--session", session_id])
    say(f"forensics: recorded {calls}. To look: {look}")

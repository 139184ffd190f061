"""Writes a case's test. Whatever comes from the recording goes in only as a literal."""

import keyword
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.errors import ForensicsError
from agent_forensics.messages import read_request, text_of
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import to_json
from agent_forensics.recording.entry_point import Entry, value_at
from agent_forensics.regression.file import STAND_IN_ADDRESS, CaseFile
from agent_forensics.regression.verdict import Checks

_TARGET = re.compile(r"((?:[\w -][\w. -]*/)*)(\w+(?:\.\w+)*):(\w+(?:\.\w+)?)").fullmatch
_UNKNOWN = "your_module:your_agent"
_WIDTH = 70  # which the app can show on a narrow terminal


@dataclass
class Start:
    """The statements that run the agent: each is a method of the case, with its arguments as source."""

    calls: list[tuple[str, list[str]]]
    to_do: str = ""


def start_of(
    session: Session,
    case: CaseFile,
    recorded: Sequence[Operation],
    agent: str,
    redacted: Callable[[Any], Any],
) -> Start:
    """`recorded` is the session as the case has it. `agent` is the function or script that the user named."""
    said = [
        text_of(it.input.get("content"))
        for it in recorded
        if it.kind == "user" and isinstance(it.input, dict)
    ]
    if not said and (first := next((it for it in recorded if it.kind == "llm"), None)):
        said = [message.text for message in read_request(first.input) if message.role == "user"][-1:]
    entry, input = _entry(session)
    if agent.endswith(".py"):
        entry = entry if entry.program[:1] == [agent] else Entry(program=[agent])
    elif agent and not _TARGET(agent):
        raise ForensicsError(f"name the agent as module:function or as script.py, not {agent!r}")
    elif agent and agent.rpartition(":")[2] != entry.function.rpartition(":")[2]:
        return Start([("run", [literal(agent), *map(literal, said[:1])])])
    elif agent:
        entry.function = agent
    elif not _is_in_project(entry):
        to_do = "Name the function that runs your agent, and give it its arguments."
        return Start([("run", [literal(_UNKNOWN), *map(literal, said[:1])])], to_do)
    user = session.events[0].user_id
    is_needed = user and to_json(user) in to_json([step.input for step in case.steps])
    roles = {"recorder": "case.recorder", "session": literal(case.session)}
    roles["user"] = literal(user if is_needed else "a-user")

    def source(place: Any) -> str:
        with suppress(LookupError, TypeError, ValueError):
            return roles[place] if isinstance(place, str) else literal(redacted(value_at(input, place)))
        return "..."

    start = (_program if entry.program else _function)(entry, source, said)
    if any(it.endswith("...") for _, arguments in start.calls for it in arguments):
        start.to_do = "Fill in each `...`: the recording does not show those arguments."
    return start


def source_of(name: str, checks: Checks, reaches: int, start: Start) -> str:
    settings = [f"{key}={literal(list(values))}" for key, values in asdict(checks).items() if values]
    lines = [
        '"""Made by `forensics case`. The recorded session is in the file that CASE names."""',
        "",
        "from pathlib import Path",
        "",
        "from agent_forensics import Case",
        "",
        f'CASE = Path(__file__).with_name("{name}.json")',
        "",
        "",
        f"def test_{name}():",
    ]
    if not settings:
        lines += [
            "    # This fails until the agent's tool calls or its answer change.",
            "    # To ask for more, add says=, never_says=, calls= or never_calls=.",
        ]
    lines += [
        "    with Case(",
        *(f"        {it}," for it in ("CASE", *settings)),
        f"        reaches={reaches},  # a run that stops before this step fails",
        "    ) as case:",
        *textwrap.wrap(start.to_do, _WIDTH, initial_indent="        # ", subsequent_indent="        # "),
    ]
    for method, arguments in start.calls:
        lines += _statement(f"case.{method}", arguments)
    return "\n".join(lines) + "\n"


def literal(value: Any) -> str:
    """JSON data as Python, in which no control character is left raw."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return repr(value)
    masked = re.sub(STAND_IN_ADDRESS, r"[EMAIL:\1]", value)
    return to_json(masked) if masked.isprintable() else repr(masked)


def _entry(session: Session) -> tuple[Entry, Any]:
    """Where the session began, and the input that has its arguments."""
    noted = [operation for operation in session.operations if operation.start.entry_point]
    noted = noted if noted and noted[0].kind == "tool" else noted[:1]
    for operation in reversed(noted[:2]):
        if spelled := operation.start.entry_point:
            with suppress(ValueError):
                return msgspec.json.decode(spelled, type=Entry), operation.input
    return Entry(), None


def _is_in_project(entry: Entry) -> bool:
    """An evidence file may come from anyone, so it chooses only among the project's own code."""
    if not entry.program:
        target = _TARGET(entry.function)
        stem = target and target[1] + target[2].replace(".", "/")
    elif entry.program[0] == "-m":
        stem = "".join(map(str, entry.program[1:2])).replace(".", "/")
    else:
        stem = str(entry.program[0]).removesuffix(".py")
    with suppress(OSError, ValueError):
        for path in map(Path, (f"{stem}.py", f"{stem}/__init__.py", f"src/{stem}.py") if stem else ()):
            if path.is_file() and path.resolve().is_relative_to(Path.cwd().resolve()):
                return "site-packages" not in path.parts
    return False


def _function(entry: Entry, source: Callable[[Any], str], said: list[str]) -> Start:
    arguments = {
        name: source(place)
        for name, place in entry.arguments.items()
        if name.isidentifier() and not keyword.iskeyword(name)
    }
    # A function that took the user's first message was, as far as can be told, called with each.
    first = literal(said[0]) if said else None
    turns = list(map(literal, said)) if first in arguments.values() else [""]
    calls = [
        [
            literal(entry.function),
            *(f"{name}={turn if it == first else it}" for name, it in arguments.items()),
        ]
        for turn in turns
    ]
    return Start([("run", call) for call in calls])


def _program(entry: Entry, source: Callable[[Any], str], said: list[str]) -> Start:
    words = [literal(word) if isinstance(word, str) else source(word) for word in entry.program]
    typed = "".join(f"{text}\n" for text in said if literal(text) not in words)
    return Start([("run_program", words + [f"typed={literal(typed)}"] * bool(typed))])


def _statement(head: str, arguments: list[str]) -> list[str]:
    indent = " " * 8
    line = f"{indent}{head}({', '.join(arguments)})"
    if len(line) <= _WIDTH:
        return [line]
    return [f"{indent}{head}(", *(f"{indent}    {it}," for it in arguments), f"{indent})"]

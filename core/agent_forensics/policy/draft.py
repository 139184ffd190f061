"""Drafts a rule for steps like a given one, and adds it to the settings."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.facts.actions import REMARKS
from agent_forensics.errors import ForensicsError
from agent_forensics.model.operations import Operation
from agent_forensics.policy.cel.frame import UndecidedError
from agent_forensics.policy.steps import Source, Step
from agent_forensics.query.language import quote

_MOST_CONDITIONS = 3
_LONGEST_TEXT = 120
_IDENTIFIER = re.compile(r"(?:^|_)(?i:id|number|key)$|Id$")
_CHOICE = re.compile(r"[^\W\d][\w .-]{0,23}")


def draft_rule(session: Session, operation: Operation) -> str:
    """A `[[rule]]` that flags this step, under a name that is free."""
    is_tool = operation.kind == "tool" and operation.name
    label = operation.name if is_tool else f"{operation.kind} step"
    stem = "-".join(re.findall(r"[^\W_]+", label.lower()))[:60] or "rule"
    taken = {rule.name for rule in session.config.rules}
    name = next(name for number in count(1) if (name := f"{stem}-{number}") not in taken)
    conditions: list[str] = []
    with suppress(UndecidedError):  # the step's content has been removed
        conditions += islice(_conditions(Step(operation, Source(session))), _MOST_CONDITIONS)
    keys = {
        "name": name,
        "on": f"tool={quote(operation.name)}" if is_tool else f"kind:{operation.kind}",
        "when": " && ".join(conditions),
        "message": f"This {label[:60]}{' call' * bool(is_tool)} is against policy",
        "severity": "MEDIUM",
    }
    return "[[rule]]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items() if value)


def add_rule(file: Path, draft: str) -> None:
    """Appends, so that nothing the user wrote is touched."""
    try:
        with file.open("a", encoding="utf-8") as stream:
            stream.write("\n" * bool(stream.tell()) + draft)
    except OSError as error:
        raise ForensicsError(f"cannot write {file}: {error.strerror}") from error


def _conditions(step: Step) -> Iterator[str]:
    """What sets a step apart, leaving out the ids that no other step would share."""
    if step["kind"] not in ("tool", "decision"):
        if step["kind"] not in ("user", "llm", "final"):
            yield from [f"name == {_cel(step['name'])}"] * _is_plain(step["name"])
        elif _is_plain(opening := step["text"].strip().partition("\n")[0][:40]):
            yield f"text.contains({_cel(opening)})"
    elif step["command"]:
        commands = step.action.doings.commands if step.action else ()
        gravest = (step.action and step.action.deed.command) or (commands and " ".join(commands[-1].words))
        words = str(gravest or step["command"]).split()
        starts = (" ".join(words[:length]) for length in (2, 1))
        found = [start for start in starts if _is_plain(start) and start in step["command"]]
        yield from (f"command.contains({_cel(start)})" for start in found[:1])
    elif paths := [(field, path) for field in ("paths", "paths_read") for path in step[field]]:
        field, path = paths[0]
        if _is_plain(ending := "/".join(re.split(r"[\\/]", path.rstrip("/"))[-2:])):
            yield f"{field}.exists(p, p.glob({_cel(ending.removeprefix('../'))}))"
    elif type(step["input"]) is dict:
        yield from [f"name == {_cel(step['name'])}"] * (step["kind"] != "tool" and _is_plain(step["name"]))
        for key, value in step["input"].items():
            if _is_plain(key) and key not in REMARKS and not _IDENTIFIER.search(key):
                field = f"input.{key}" if key.isascii() and key.isidentifier() else f"input[{_cel(key)}]"
                if type(value) in (int, float) and abs(value) < 1e15:
                    yield f"{field} >= {value}"
                elif type(value) is bool or (type(value) is str and _CHOICE.fullmatch(value)):
                    yield f"{field} == {_cel(value)}"


def _is_plain(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_TEXT and text.isprintable()


def _cel(value: str | bool) -> str:
    return json.dumps(value, ensure_ascii=False)


def _toml(text: str) -> str:
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text)
    return _cel(text) if text.isprintable() else f'"{"".join(escaped)}"'

"""The model that the user named. Only options and the environment can name one, never a file."""

import os
import re
from pathlib import PurePath
from typing import Protocol

from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import stable_id

COMMAND, URL, MODEL, KEY = (f"FORENSICS_REVIEW_{name}" for name in ("COMMAND", "URL", "MODEL", "KEY"))
DEFAULT_SECONDS = 300.0
LONGEST_ANSWER = 2 << 20  # bytes


class UnusableError(ForensicsError):
    """No other session would fare better, so none is sent."""


class Reviewer(Protocol):
    name: str  # of the model
    identity: str  # a digest, equal where a second review would only repeat the first

    async def ask(self, request: str) -> str:
        """The answer's text. Raises ForensicsError if there is none."""


def named_model(
    command: str | None, url: str | None, model: str | None
) -> tuple[str | None, str | None, str | None]:
    """Fills in from the environment what the options leave open. Blank counts as not given."""
    if command is None:
        model = model or os.environ.get(MODEL)
        if url is None:
            command, url = os.environ.get(COMMAND), os.environ.get(URL)
    command, url, model = ((given or "").strip() or None for given in (command, url, model))
    if command and url:
        raise ForensicsError("both a command and a URL are named for the review; keep one")
    if url and not model:
        raise ForensicsError(f"a URL needs the model's name too: give --model, or set {MODEL}")
    return command, url, model


def name_of(command: str) -> str:
    """The model that a command asks for, or else its program. The rest may hold a secret, and is not kept."""
    if asked := re.search(r"\s(?:-m|--model|run)[ =]+['\"]?(\w[\w.:/@-]*)", command):
        return asked[1]
    program = next((word for word in command.split() if "=" not in word), "command")
    return PurePath(program.strip("'\"")).name


def identity_of(command: str | None, model: str | None) -> str:
    """A model is the same by whatever way it is reached; without a name, only the same command is."""
    digest = stable_id(model or command)
    return f"{digest[:8]}x{digest[8:]}"  # never so many digits in a row that redaction sees a card number

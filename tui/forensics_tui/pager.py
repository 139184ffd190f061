"""Shows a value in the user's pager."""

import os
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import visible


def page(app: App[Any], text: str) -> None:
    """The text goes through a pipe, never a file or an argument, with its control characters inert."""
    command = os.environ.get("PAGER") or ("more" if os.name == "nt" else "less")
    # A pager told to quit when the text fits on one screen would flash it and be gone.
    environment = os.environ | {"LESS": os.environ.get("LESS", "") + " -+F"}
    try:
        with app.suspend():
            done = subprocess.run(command, shell=True, input=visible(text + "\n").encode(), env=environment)
    except SuspendNotSupported as error:
        raise ForensicsError("this terminal cannot be handed to a pager") from error
    if done.returncode:
        raise ForensicsError(
            f"the pager `{command}` failed with status {done.returncode}; set PAGER to another"
        )

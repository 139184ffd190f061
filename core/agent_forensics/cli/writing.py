"""How the verbs that write files read their --output."""

import os
from collections.abc import Mapping
from pathlib import Path


def format_for(output: str | None, suffixes: Mapping[str, str], otherwise: str) -> str:
    """The format that a file's name calls for."""
    return suffixes.get(Path(output or "").suffix.lower(), otherwise)


def names_folder(output: str) -> bool:
    """Whether it is a folder, or is spelled as one that is yet to be made."""
    return output.endswith(("/", os.sep)) or Path(output).is_dir()

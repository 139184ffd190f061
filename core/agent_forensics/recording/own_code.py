"""Tells the user's own code from Python's, an installed package's and ours."""

import os
from pathlib import Path
from types import CodeType

_NOT_THEIRS = (f"{Path(os.__file__).parent}{os.sep}", f"{Path(__file__).parents[1]}{os.sep}", "<frozen ")


def is_users(code: CodeType) -> bool:
    file = code.co_filename
    installed = "site-packages" in file or "dist-packages" in file
    return not (installed or file.startswith(_NOT_THEIRS))

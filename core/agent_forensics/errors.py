"""Errors whose message is one line, fit to show a user without a traceback."""

import importlib
from types import ModuleType


class ForensicsError(Exception):
    """Something the user can put right."""


class StoreError(ForensicsError):
    """The evidence file cannot be opened, read or written."""


class BusyError(StoreError):
    """Another program is at work on the evidence file, so trying again may help."""


class MissingFileError(StoreError):
    """The evidence file does not exist, or holds nothing yet."""


class LegacyFileError(StoreError):
    """The file is an agent-forensics 0.4 database, which has to be converted to be read."""


class UnknownSessionError(ForensicsError, LookupError):
    """No event belongs to the session asked for."""

    def __init__(self, session_id: str, moved_to: str | None = None) -> None:
        hint = f": its steps are now in {moved_to!r}" if moved_to else ""
        super().__init__(f"no session named {session_id!r}{hint}")
        self.moved_to = moved_to


class MissingExtraError(ForensicsError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs the {extra} extra: in the forensics-tui folder, run pip install '.[{extra}]'"
        ) from error

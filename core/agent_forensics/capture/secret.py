"""The key behind placeholders. It lives with the user, so a copied database cannot be guessed against."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

KEY_VARIABLE = "FORENSICS_REDACTION_KEY"

_FILE_NAME = "redaction.key"
_borrowed = ContextVar("agent_forensics.redaction_key", default=b"")
_log = logging.getLogger("agent_forensics")


def redaction_key() -> bytes:
    """The key from the environment, or else from this user's key file, which is made on first use."""
    return _borrowed.get() or os.fsencode(os.environ.get(KEY_VARIABLE, "")) or _stored_key()


@contextmanager
def using_key(key: bytes) -> Iterator[None]:
    """Has another recorder's key stand in, to work out the placeholders that it made."""
    token = _borrowed.set(key)
    try:
        yield
    finally:
        _borrowed.reset(token)


def key_file() -> Path:
    """Where this user's key is, once one has been made."""
    import platformdirs

    return platformdirs.user_config_path("forensics-tui", appauthor=False) / _FILE_NAME


@cache
def _stored_key() -> bytes:
    fresh, problems = os.urandom(32).hex().encode(), []
    for folder in (_configuration_folder, _temporary_folder):
        try:
            return _key_in(folder(), fresh)
        except (OSError, RuntimeError) as error:
            problems.append(getattr(error, "strerror", None) or "no home folder")
    # It quotes no path: masking something in this message would ask for the key again.
    _log.warning("placeholders will match only within this process (%s); set %s", problems[0], KEY_VARIABLE)
    return fresh


def _configuration_folder() -> Path:
    folder = key_file().parent
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _temporary_folder() -> Path:
    """Where the home is read-only, as in many containers, a machine's processes can still agree on a key."""
    import tempfile

    user = os.getuid() if hasattr(os, "getuid") else None  # on Windows the temporary folder is the user's own
    folder = Path(tempfile.gettempdir(), f"forensics-tui-{user}")
    folder.mkdir(0o700, exist_ok=True)
    if user is not None and ((status := folder.lstat()).st_uid != user or status.st_mode & 0o077):
        raise PermissionError(f"{folder} is not private")
    return folder


def _key_in(folder: Path, fresh: bytes) -> bytes:
    import tempfile

    path = folder / _FILE_NAME
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, path.name)
            draft.touch(0o600)
            draft.write_bytes(fresh)
            with suppress(FileExistsError):  # linking is atomic, so racing processes agree on one key
                os.link(draft, path)
    if key := path.read_bytes().strip():
        return key
    raise OSError(0, "the key file is empty")

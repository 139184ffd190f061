"""The key behind placeholders. It lives with the user, so a copied database cannot be guessed against."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

KEY_VARIABLE = "FORENSICS_REDACTION_KEY"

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

    return platformdirs.user_config_path("forensics-tui", appauthor=False) / "redaction.key"


@cache
def _stored_key() -> bytes:
    import tempfile

    fresh = os.urandom(32).hex().encode()
    try:
        path = key_file()
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.touch(0o600)
                draft.write_bytes(fresh)
                with suppress(FileExistsError):  # linking is atomic, so racing processes agree on one key
                    os.link(draft, path)
        return path.read_bytes().strip() or fresh
    except (OSError, RuntimeError) as error:
        _log.warning("placeholders will match only within this process (%s); set %s", error, KEY_VARIABLE)
        return fresh

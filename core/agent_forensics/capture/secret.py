"""The key behind placeholders. It lives with the user, so a copied database cannot be guessed against."""

import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

KEY_VARIABLE = "FORENSICS_REDACTION_KEY"

_log = logging.getLogger("agent_forensics")


def redaction_key() -> bytes:
    """The key from the environment, or else from this user's key file, which is made on first use."""
    return os.fsencode(os.environ.get(KEY_VARIABLE, "")) or _stored_key()


@cache
def _stored_key() -> bytes:
    import tempfile

    import platformdirs

    fresh = os.urandom(32).hex().encode()
    try:
        path = platformdirs.user_config_path("forensics-tui", appauthor=False) / "redaction.key"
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

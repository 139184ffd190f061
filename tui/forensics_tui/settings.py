"""The user's keys, which they write, and their theme, which we remember."""

from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from agent_forensics.errors import ForensicsError
from forensics_tui.keys import Keymap

_NAME = "forensics-tui"


def keys_file() -> Path:
    """Where lines such as `next = "n f3"` go."""
    return platformdirs.user_config_path(_NAME, appauthor=False) / "keys.toml"


def load_keymap() -> Keymap:
    """The keys, or a ForensicsError that names the file and its fault."""
    file = keys_file()
    if not file.is_file():
        return Keymap()
    import tomllib

    try:
        return Keymap(msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8-sig")), dict[str, str]))
    except (OSError, ValueError, ForensicsError) as error:
        raise ForensicsError(f"{file}: {error}") from error


def remembered_theme() -> str:
    """The theme last chosen; empty if none was."""
    try:
        return _theme_file().read_text(encoding="utf-8").strip()
    except (OSError, ValueError):
        return ""


def remember_theme(name: str) -> None:
    """A home that cannot be written only means that it is forgotten."""
    with suppress(OSError):
        _theme_file().parent.mkdir(parents=True, exist_ok=True)
        _theme_file().write_text(name, encoding="utf-8")


def _theme_file() -> Path:
    return platformdirs.user_state_path(_NAME, appauthor=False) / "theme"

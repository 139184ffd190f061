"""A list as one SQL parameter, however long it is and whatever its names hold."""

from collections.abc import Collection

import msgspec

# Older SQLite ends a JSON string at a NUL, so that travels as \x01 and "0", and \x01 as \x01 and "1".
EACH_NAME = """SELECT replace(replace(value, char(1) || '0', char(0)), char(1) || '1', char(1)) AS name
               FROM json_each(?)"""
LISTED = f"session_id IN ({EACH_NAME})"


def listed(names: Collection[str]) -> str:
    """The parameter of `EACH_NAME` or `LISTED`."""
    escaped = [name.replace("\x01", "\x011").replace("\0", "\x010") for name in names]
    return msgspec.json.encode(escaped).decode()

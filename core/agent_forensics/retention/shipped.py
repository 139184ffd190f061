"""How far each shipping target has got, which is as far as a prune may go."""

import sqlite3

UNSETTLED = "#unsettled"  # ends the name of a target's second cursor, which only the shipper needs


def confirmed(connection: sqlite3.Connection) -> dict[str, int]:
    """The last `seq` that each target has confirmed."""
    rows = connection.execute("SELECT name, seq FROM cursors ORDER BY name")
    return {name: seq for name, seq in rows if not name.endswith(UNSETTLED)}

"""Session names in a fleet. Where files share one, the first keeps it and the others are `NAME@SOURCE`."""

from collections.abc import Callable, Collection

from agent_forensics.fleet.clickhouse.connection import Connection, among

Key = tuple[str, str]  # a session's id in its file, and the file's id

_LISTED = 2000  # past this many ids, it is cheaper to look at all sessions
_FIRST = "argMin(source, (first_stored, source))"
_SUFFIX = 8


def labeller(connection: Connection, session_ids: Collection[str]) -> Callable[[str, str], str]:
    """Gives the name to show for a session id among these, and its source."""
    where = among("session_id", set(session_ids)) if len(session_ids) <= _LISTED else "1"
    sql = f"""SELECT session_id, {_FIRST} FROM {connection.table("sessions")} WHERE {where}
              GROUP BY session_id HAVING min(source) != max(source)"""
    shared = dict(connection.rows(sql)) if session_ids else {}
    return lambda key, source: key if shared.get(key, source) == source else f"{key}@{source[:_SUFFIX]}"


def resolve(connection: Connection, labels: Collection[str]) -> dict[str, Key]:
    """The sessions that have these names; an unknown name is left out."""
    candidates = {*labels, *(label.rpartition("@")[0] for label in labels if "@" in label)}
    sql = f"""SELECT DISTINCT session_id, source, first_stored FROM {connection.table("sessions")}
              WHERE {among("session_id", candidates)} ORDER BY first_stored DESC, source DESC"""
    keys = [(session_id, source) for session_id, source, _ in connection.rows(sql)]
    known = {f"{key[0]}@{key[1][:_SUFFIX]}": key for key in keys} | {key[0]: key for key in keys}
    return {label: known[label] for label in labels if label in known}

"""Works out which sessions a request to forget is about, and which it may be about."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agent_forensics.errors import ForensicsError, UnknownSessionError
from agent_forensics.model.events import namesake_suffix
from agent_forensics.model.records import session_trace
from agent_forensics.retention import sweep
from agent_forensics.retention.removal import Progress
from agent_forensics.retention.spellings import Spellings
from agent_forensics.store import ledger
from agent_forensics.store.reader import Reader

_FIELDS = ", ".join(f"json_extract(meta, '$.{name}')" for name in ("user_id", "trace_id", "name_key"))
_FACTS = f"""SELECT DISTINCT session_id, body IS NOT NULL, {_FIELDS} FROM events NOT INDEXED
             WHERE seq > ? AND seq <= ? AND {ledger.NOT_MOVED}
             AND (NOT ledger OR event_type IN ('{ledger.SCORE}', '{ledger.TAGS}'))"""
_IMPORTED = """SELECT event_id, json_extract(meta, '$.source_index') IS NOT NULL
               FROM events INDEXED BY events_by_session WHERE session_id = ? AND ledger = 0"""
_SUFFIXED = re.compile(r"(.+)(-[0-9a-f]{6})", re.S)

OTHER_KEY = "its id, or its user's, was masked under a redaction key that is unknown or is not here"
SAME_TRACE = "it shares a trace with an erased session, and names no user"
SAME_NAME = "it may have been imported under the same id"


@dataclass(slots=True)
class Found:
    """`doubtful` says why each of some sessions that still have content may belong with the others."""

    sessions: dict[str, list[str]] = field(default_factory=dict)  # each with its users
    doubtful: dict[str, str] = field(default_factory=dict)
    spellings: set[str] = field(default_factory=set)  # of the ids that were asked for


def find(
    reader: Reader, session_ids: list[str], user_ids: list[str], keys: Sequence[bytes], progress: Progress
) -> Found:
    """Raises ForensicsError if one of the ids is not there at all."""
    file, found = _File(reader, progress), Found()
    for given, is_user in [*((key, False) for key in session_ids), *((key, True) for key in user_ids)]:
        wanted = Spellings(given, keys)
        verdicts = list(file.of_user(wanted) if is_user else file.named(wanted))
        certain = [session for session, doubt in verdicts if not doubt]
        if not certain:
            if not is_user and not verdicts:
                raise UnknownSessionError(given)
            hint = "; such an id is stored as a placeholder, so use the recorder's redaction key"
            what = "event has the user id" if is_user else "session is named"
            raise ForensicsError(f"no {what} {given!r}{hint if wanted.is_masked else ''}")
        for session, doubt in [*verdicts, *file.in_traces_of(certain, is_user=is_user)]:
            if not doubt:
                found.sessions[session] = sorted(file.users[session])
            elif session in file.with_content:
                found.doubtful.setdefault(session, doubt)
        found.spellings |= wanted.names
    found.doubtful = {key: why for key, why in found.doubtful.items() if key not in found.sessions}
    return found


_Verdicts = Iterator[tuple[str, str]]  # a session, and the reason for doubt if there is any


class _File:
    """Who and what each session belongs to, from one pass over the metadata."""

    def __init__(self, reader: Reader, progress: Progress) -> None:
        self._reader = reader
        self.with_content: set[str] = set()
        self.users: dict[str, set[str]] = {}
        self._traces: defaultdict[str, set[str]] = defaultdict(set)  # to their sessions
        self._keys: defaultdict[str, set[str]] = defaultdict(set)  # that a session's or user's id came with
        for page in sweep.pages(reader.head().seq, "Finding sessions", progress):
            for session, has_content, user, trace, key in reader.query(_FACTS, page):
                self.users.setdefault(session, set()).update([user] if user else ())
                self._traces[trace or session_trace(session)].add(session)
                if has_content:
                    self.with_content.add(session)
                for name in filter(None, (session, user)) if key else ():
                    self._keys[name].add(key)

    def of_user(self, wanted: Spellings) -> _Verdicts:
        doubts = {user: self._doubt(wanted, user) for user in set[str]().union(*self.users.values())}
        for session, users in self.users.items():
            yield from ((session, doubt) for user in users if (doubt := doubts[user]) is not None)

    def named(self, wanted: Spellings) -> _Verdicts:
        for session in self.users:
            suffixed = _SUFFIXED.fullmatch(session)
            if (doubt := self._doubt(wanted, session)) is not None:
                yield session, doubt
            elif suffixed and suffixed[1] in self.users and wanted.matches(suffixed[1]):
                events = self._reader.query(_IMPORTED, (session,))
                if any(namesake_suffix(event_id) == suffixed[2] for event_id, _ in events):
                    yield session, ""
                elif any(from_chat for _, from_chat in events):  # 1.0.0 left no proof of its suffixes
                    yield session, SAME_NAME

    def in_traces_of(self, certain: list[str], *, is_user: bool) -> _Verdicts:
        """Steps that name no session are stored under their trace's id, apart from those that name one."""
        chosen = set(certain)
        users = set[str]().union(*(self.users[session] for session in chosen))
        for trace, sessions in self._traces.items():
            if sessions.isdisjoint(chosen):
                continue
            named = sessions - chosen - {trace}
            if trace in sessions and (self.users[trace] <= users or not is_user):
                yield trace, SAME_TRACE if named else ""
            if is_user:
                yield from ((session, SAME_TRACE) for session in sorted(named) if not self.users[session])

    def _doubt(self, wanted: Spellings, stored: str) -> str | None:
        """Empty for a match, and None for what surely is none."""
        if wanted.matches(stored):
            return ""
        return OTHER_KEY if wanted.could_be(stored, self._keys.get(stored, set())) else None

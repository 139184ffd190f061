"""Each session's totals, findings, prompts and guardrail checks, worked out once."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.guardrails import guardrail_checks
from agent_forensics.index import traits
from agent_forensics.index.cache import PAGE, SessionCache
from agent_forensics.index.derived import Batch, DerivedIndex, Known
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.index.sidecar import insert
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.query.rows import Occurrence, occurrences_in, prompts_in, time_of
from agent_forensics.store import ledger
from agent_forensics.store.lists import LISTED, listed

_FIELDS = [field.name for field in fields(SessionSummary)]
_TABLES = f"""
    CREATE TABLE sessions (
        session_id TEXT PRIMARY KEY, {", ".join(_FIELDS[1:])},
        recheck_at REAL -- the row is right until this time, where 0 means until prices are loaded
    );
    CREATE INDEX newest ON sessions (last_seq);
    CREATE INDEX worst ON sessions (high > 0, medium > 0, last_seq);
    CREATE INDEX due ON sessions (recheck_at) WHERE recheck_at IS NOT NULL;
    CREATE TABLE findings ({", ".join(Occurrence._fields)}, dismissed INTEGER);
    CREATE INDEX findings_by_session ON findings (session_id);
    CREATE INDEX findings_by_kind ON findings (fingerprint);
    CREATE TABLE prompts (
        session_id, agent, key, step, at, PRIMARY KEY (agent, key, session_id) ON CONFLICT IGNORE
    ) WITHOUT ROWID;
    CREATE TABLE prompt_texts (key PRIMARY KEY ON CONFLICT IGNORE, text);
    CREATE TABLE checks (session_id, seq, at, outcome, json);
    CREATE INDEX checks_by_session ON checks (session_id);
    {traits.TABLES};
    CREATE TABLE unchecked (session_id TEXT PRIMARY KEY ON CONFLICT IGNORE); -- their checks are out of date
    CREATE TABLE stale (session_id TEXT PRIMARY KEY ON CONFLICT IGNORE) -- triage or a tag has changed these
"""
_ORDERS: dict[Order, str] = {
    "newest": "last_seq DESC",
    "oldest": "last_seq",
    "worst": "high > 0 DESC, medium > 0 DESC, last_seq DESC",
}
_AGENTS = _FIELDS.index("agents")
_agents_in = lru_cache(maxsize=64)(msgspec.json.decode)
_summary_values = attrgetter(*_FIELDS)


class SessionIndex(DerivedIndex):
    """What the session list, incidents and `failure_stats` read."""

    def __init__(self, sessions: SessionCache) -> None:
        # A custom detector can depend on anything, so what it found is never kept for another process.
        super().__init__(sessions, "sessions", _TABLES, sessions.config.signature, sessions.config.detectors)
        self._revision = sessions.revision()
        self._traits = traits.Begun()

    def _planning(self) -> None:
        if (revision := self._sessions.revision()) != self._revision:
            self.sidecar.reset()
            self._revision = revision

    def count(self, where: str = "1", parameters: Sequence[Any] = ()) -> int:
        """How many sessions meet an SQL condition."""
        return int(self.query(f"SELECT count(*) FROM sessions WHERE {where}", parameters)[0][0])

    def select(
        self,
        order: Order = "newest",
        offset: int = 0,
        limit: int = -1,
        where: str = "1",
        parameters: Sequence[Any] = (),
    ) -> list[SessionSummary]:
        """A page of the sessions that meet an SQL condition."""
        sql = f"""SELECT {", ".join(_FIELDS)} FROM sessions WHERE {where}
                  ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"""
        summaries = [SessionSummary(*row) for row in self.query(sql, (*parameters, limit, offset))]
        for summary in summaries:
            summary.agents = list(_agents_in(str(summary.agents)))
        return summaries

    def judged(self, session_id: str) -> tuple[SessionSummary, list[Occurrence]] | None:
        """A session's summary and the findings that count, if they are in already and up to date."""
        if not sidecar_folder(self.reader.path).exists() or next(self.take_in([session_id]), None):
            return None
        sql = f"""SELECT {", ".join(Occurrence._fields)} FROM findings
                  WHERE session_id = ? AND NOT dismissed ORDER BY rowid"""
        found = [Occurrence(*row) for row in self.query(sql, (session_id,))]
        return next(
            ((row, found) for row in self.select(where="session_id = ?", parameters=[session_id])), None
        )

    def as_ready(self) -> Iterator[list[SessionSummary]]:
        """Every session, newest first, in pieces that come as the index reaches them."""
        given, below = set[str](), self.reader.head().seq
        for step in self.catch_up(whole=True):
            if step.complete:
                piece = [summary for summary in self.select() if summary.session_id not in given]
            elif (floor := self.backlog.frontier()) < below and not self._due(time.time(), 1):
                piece = self.select(where="last_seq > ? AND last_seq <= ?", parameters=(floor, below))
                below = floor
            else:
                continue
            given.update(summary.session_id for summary in piece)
            yield piece

    def complete_checks(self) -> None:
        """Lists the checks of long sessions, which is too slow to do at each of their new events."""

        def write(connection: sqlite3.Connection) -> None:
            for (session_id,) in connection.execute("SELECT session_id FROM unchecked").fetchall():
                with self.sidecar.transaction(connection):
                    if session := self._sessions.get(session_id):
                        connection.execute("DELETE FROM checks WHERE session_id = ?", (session_id,))
                        insert(connection, "INSERT INTO checks", _checks_in(session))
                    connection.execute("DELETE FROM unchecked WHERE session_id = ?", (session_id,))

        self.count()  # which makes the index again if it was lost
        self.sidecar.run(write)

    def _planned(self, connection: sqlite3.Connection, after: int) -> None:
        sql = "INSERT INTO stale SELECT session_id FROM findings WHERE fingerprint = ? AND dismissed != ?"
        entries = self.reader.ledger(after=after)
        for fingerprint, (state, _) in ledger.triage_entries(entries).items():
            connection.execute(sql, (fingerprint, state == "false_alarm"))
        if self._sessions.read_tags:
            tagged = {(entry.session_id,) for entry in entries if entry.event_type == ledger.TAGS}
            connection.executemany(
                "INSERT INTO stale SELECT session_id FROM sessions WHERE session_id = ?", tagged
            )

    def _delete(self, connection: sqlite3.Connection, session_ids: str) -> None:
        for table in ("sessions", "findings", "prompts", "traits", "checks", "unchecked", "stale"):
            connection.execute(f"DELETE FROM {table} WHERE {LISTED}", (session_ids,))

    def _due(self, now: float, limit: int) -> list[str]:
        sql = """SELECT session_id FROM stale UNION ALL
                 SELECT session_id FROM sessions WHERE recheck_at BETWEEN ? AND ? LIMIT ?"""
        rows = self.sidecar.query(sql, (0 if self._sessions.priced else 1, now, limit))
        return list(dict.fromkeys(row[0] for row in rows))

    def _prepare(self, session: Session) -> bool:
        session.catch_up(PAGE)
        is_new = not self.sidecar.query("SELECT 1 FROM taken WHERE session_id = ?", (session.id,))
        return (is_new and self._traits.work_on(session, PAGE)) or bool(session.unjudged)

    def _premise(self) -> frozenset[str]:
        return self._sessions.dismissed()

    def _batch(self, sessions: Known) -> Batch:
        dismissed = self._sessions.dismissed()
        summaries, findings, prompts, checks = [], [], [], []
        for session, known in sessions:
            session.dismissed = dismissed
            summary = [*_summary_values(session.summary()), 0 if session.unpriced else session.recheck_at]
            summary[_AGENTS] = msgspec.json.encode(summary[_AGENTS]).decode()
            summaries.append(summary)
            findings += [(*found, found.fingerprint in dismissed) for found in occurrences_in(session)]
            prompts += prompts_in(session, known)
            if not known:
                self._traits.work_on(session, len(session.events))
            if len(session.events) <= PAGE:
                checks += _checks_in(session)
        again = listed([session.id for session, known in sessions if known])
        unchecked = [(session.id,) for session, _ in sessions if len(session.events) > PAGE]

        def write(connection: sqlite3.Connection) -> None:
            for table in ("findings", "checks", "stale"):
                connection.execute(f"DELETE FROM {table} WHERE {LISTED}", (again,))
            insert(connection, "REPLACE INTO sessions", summaries)
            insert(connection, "INSERT INTO findings", findings)
            insert(connection, "INSERT INTO prompts", [prompt[:-1] for prompt in prompts])
            insert(connection, "INSERT INTO prompt_texts", list({p.key: p.text for p in prompts}.items()))
            insert(connection, "INSERT INTO checks", checks)
            insert(connection, "INSERT INTO unchecked", unchecked)
            traits.write_traits(connection, sessions, self._traits)

        return Batch([len(session.events) for session, _ in sessions], write)


def _checks_in(session: Session) -> list[tuple[Any, ...]]:
    return [
        (
            session.id,
            session.events[c.step - 1].seq,
            time_of(session, c.step),
            c.outcome,
            msgspec.json.encode(c),
        )
        for c in guardrail_checks(session)
    ]

"""Takes content out of events, keeping what was known because of it."""

import copy
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import describe_pattern
from agent_forensics.model.events import Event, Omission
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import to_json
from agent_forensics.store import ledger
from agent_forensics.store.event_store import EventStore

Progress = Callable[[str, int, int], None]  # the stage, and how much of it is done out of how much

ROWS_PER_COMMIT = 4000  # about 20 ms, far below what a recording call will wait
_BLANK = "UPDATE events SET body = NULL, parts = NULL WHERE seq IN (SELECT value FROM json_each(?))"


@dataclass(slots=True)
class Removal:
    """One session's rows to empty, and the ledger entries that go in first to account for them."""

    entries: list[Event]
    rows: Sequence[int]


class Remains:
    """A session as it will be once the events at `rows` have lost their content."""

    def __init__(self, session: Session, rows: Collection[int], reason: Omission) -> None:
        self._session = session
        self._rows = set(rows)
        self._reason = reason
        self._details: dict[str, dict[str, str]] = defaultdict(dict)
        # A result such as {"error": ...} may be all that says a call failed, and a request names its model.
        for operation in session.operations:
            start, end = operation.start, operation.end
            if operation.failed and end and end.seq in self._rows and end.status != operation.status:
                self._details[end.event_id]["status"] = operation.status
            if operation.kind == "llm" and operation.name and not start.model and start.seq in self._rows:
                self._details[start.event_id]["model"] = operation.name
        self._found = session.all_findings()

    def event(self, event: Event) -> Event:
        """One of the session's events, as it will read."""
        if event.seq not in self._rows:
            return event
        bare = copy.copy(event)
        bare.input_data, bare.output_data, bare.reasoning, bare.error = {}, {}, "", None
        bare.omitted = "erased" if event.omitted == "erased" else self._reason
        for name, value in self._details.get(event.event_id, {}).items():
            setattr(bare, name, value)
        return bare

    def erasure(self, scope: ledger.Scope, rows: Sequence[int], **facts: int) -> Event:
        """The entry that accounts for some of the rows, and keeps what only their content said."""
        wanted, details = set(rows), defaultdict(list)
        for event in self._session.events if self._details else ():
            if event.seq in wanted:
                for detail in self._details.get(event.event_id, {}).items():
                    details[detail].append(event.event_id)
        data = {"events": len(rows), "details": [[*key, ids] for key, ids in details.items()], **facts}
        return ledger.entry(ledger.ERASURE, f"{self._reason}:{scope}:{max(rows)}", self._session.id, data)

    def kept_findings(self) -> list[Event]:
        """The entry that keeps the findings which would be lost, if there are any."""
        return self._entry(findings_to_keep(self._found, self._fresh_findings())) if self._found else []

    def all_findings(self, last_step: int) -> list[Event]:
        """The entry that keeps every finding up to a step, for a copy that has no content at all."""
        return self._entry([finding for finding in self._found if finding.step <= last_step])

    def _entry(self, findings: list[Finding]) -> list[Event]:
        data = {"findings": msgspec.to_builtins([without_text(f, self._reason) for f in findings])}
        return [ledger.entry(ledger.FINDINGS, "kept", self._session.id, data)] if findings else []

    def _fresh_findings(self) -> list[Finding]:
        after = self._session.empty_twin()
        after.extend(map(self.event, self._session.events))
        return after.all_findings()


def findings_to_keep(found: list[Finding], fresh: list[Finding]) -> list[Finding]:
    """Those that the remaining events no longer show. The others are made afresh, with their words."""
    still = {(f.fingerprint, f.step, f.severity) for f in fresh}
    kept = [f for f in found if (f.fingerprint, f.step, f.severity) not in still]
    while True:  # a kept finding hides those of its type that share its proof, so they are kept with it
        proofs = {(f.type, step) for f in kept for step in (f.step, *f.steps)}
        wider = [f for f in found if any((f.type, step) in proofs for step in (f.step, *f.steps))]
        if len(wider) == len(kept):
            return kept
        kept = wider


def general_description(finding_type: str, subject: str, reason: Omission) -> str:
    """What can be said of a finding without the content that it rested on."""
    return f"{describe_pattern(finding_type)}{f' ({subject})' if subject else ''}; the details were {reason}."


def without_text(finding: Finding, reason: Omission) -> Finding:
    """A finding with nothing that it may have quoted."""
    sentence = general_description(finding.type, finding.subject, reason)
    return replace(finding, description=sentence, evidence={}, suggestion="")


@contextmanager
def rewriting(store: EventStore, *entries: Event) -> Iterator[sqlite3.Connection]:
    """A short transaction that removes or rewrites content, and then lets any waiting agent in."""
    with store.edit(*entries) as connection:
        yield connection
        connection.execute("UPDATE file SET generation = generation + 1")
    store.writer.committed(200)  # as many pages as that many recording calls, which brings on a checkpoint
    time.sleep(0.005)  # longer than a writer's longest pause between tries for the lock


def remove(
    store: EventStore,
    removals: Sequence[Removal],
    progress: Progress,
    guard: Callable[[sqlite3.Connection], None],
) -> None:
    """Empties the rows. `guard` sees each transaction first, and may raise to stop there."""
    done, total = 0, sum(len(removal.rows) for removal in removals)
    for entries, rows in _commits(removals):
        with rewriting(store, *entries) as connection:
            guard(connection)
            connection.execute(_BLANK, (to_json(rows),))
        done += len(rows)
        progress("Removing content", done, total)


def _commits(removals: Sequence[Removal]) -> Iterator[tuple[list[Event], list[int]]]:
    entries: list[Event] = []
    rows: list[int] = []
    for removal in removals:
        entries += removal.entries
        for start in range(0, len(removal.rows) or 1, ROWS_PER_COMMIT):
            rows += removal.rows[start : start + ROWS_PER_COMMIT]
            if len(rows) + 10 * len(entries) >= ROWS_PER_COMMIT:
                yield entries, rows
                entries, rows = [], []
    if entries or rows:
        yield entries, rows

"""Text about erased sessions that is outside them: in notes on incidents, and in files left by a move."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from agent_forensics.casefile import Casefile
from agent_forensics.model.events import Event
from agent_forensics.store import ledger, spool
from agent_forensics.store.log_owner import LOG
from agent_forensics.triage.notes import note_in


def incident_notes(casefile: Casefile, session_ids: Collection[str], names: Collection[str]) -> list[Event]:
    """Those that name one of `names`, or were written since one of the sessions joined their incident."""
    notes = [e for e in casefile.ledger(ledger.WHOLE_FILE) if e.event_type == ledger.TRIAGE and note_in(e)]
    since: dict[str, int] = {}
    for session in map(casefile.session, session_ids if notes else ()):
        began = session.events[0].seq or 0
        for finding in session.all_findings():
            since[finding.fingerprint] = min(began, since.get(finding.fingerprint, began))
    # In running text, a placeholder has only the start of the tag that it has as a name.
    spelled = (re.sub(r"(?<=:[0-9a-f]{6})[0-9a-f]{10}\]", "]", name) for name in names)
    naming = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, {*names, *spelled}))})(?![\w-])", re.I)
    return [
        entry
        for entry in notes
        if (entry.seq or 0) > since.get(entry.action.partition(":")[2], 2**63)
        or naming.search(note_in(entry))
    ]


def stray_files(evidence: Path, session_ids: Collection[str]) -> Iterator[Path]:
    """Logs and waiting events in the folder that have no database, and may hold steps of the sessions."""
    for path in sorted(evidence.parent.iterdir()):
        if path.name.endswith(LOG) and _is_stray(path, LOG) and path.is_file():
            data = path.read_bytes()
            if any(session_id.encode() in data for session_id in session_ids):
                yield path
        elif path.name.endswith(spool.WAITING) and _is_stray(path, spool.WAITING):
            records = (record for file in spool.files_in(path) for record in spool.read(file))
            if any(record.session_id in session_ids for record in records):
                yield path


def _is_stray(path: Path, suffix: str) -> bool:
    return not Path(str(path).removesuffix(suffix)).is_file()

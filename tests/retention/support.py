"""Sessions of any age, and a look at the raw bytes on disk."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.model.events import to_iso
from agent_forensics.store.event_store import EventStore

PROMPT = "You are the shop's assistant. " * 10

# Closing any handle on a database drops this process's locks on it, so another process reads the bytes.
_SEARCH = """
import contextlib, pathlib, sqlite3, sys, zlib
db, needle = pathlib.Path(sys.argv[1]), sys.argv[2].encode()
def holds(path):
    with contextlib.suppress(FileNotFoundError):  # a spool file comes and goes
        return path.is_file() and needle in path.read_bytes()
found = [path.name for path in db.parent.rglob("*") if holds(path)]
rows = sqlite3.connect(f"{db.as_uri()}?mode=ro", uri=True).execute(
    "SELECT body FROM events UNION ALL SELECT body FROM contents")
if any(isinstance(body, bytes) and needle in zlib.decompress(body) for (body,) in rows):
    found.append("compressed")
print(*found)
"""


def places_holding(db, text):
    """The files in the database's folder that hold the text. Make it long, or random bytes will match."""
    command = [sys.executable, "-I", "-S", "-c", _SEARCH, str(db), text]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def filler(seed, length):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("bdgklmnprstaeiou", k=7)) for _ in range(length // 8))


def conversation(f, name, turns=2, padding=200):
    """Its model calls say `said-NAME`, and its tools return `found-NAME`."""
    messages = [{"role": "system", "content": PROMPT}]
    for turn in range(turns):
        messages.append({"role": "user", "content": f"asked-{name} {filler(f'{name}{turn}', padding)}"})
        f.llm_call(input={"messages": list(messages)}, output=f"said-{name}", model="gpt-4o")
        f.tool_call("lookup", input={"turn": turn}, output={"text": f"found-{name} {filler(name, padding)}"})


def false_claim(f):
    """A failure that only content shows, and a finding that quotes the agent."""
    f.user_message("Please refund order 7")
    f.tool_call("refund_order", input={"order": 7}, output={"error": "gateway-said-no"})
    f.finish("Your refund of order 7 has been processed successfully, Wilhelmina.")


def record(db, session, days_ago, script=None, **details):
    """Records a session, `conversation` by default, as if that were some days ago. None leaves out times."""
    with Forensics(session=session, db_path=":memory:") as f:
        script(f) if script else conversation(f, session)
        events = f.events()
    for event in events:
        event.timestamp = "" if days_ago is None else to_iso(time.time() - days_ago * 86400)
        for name, value in details.items():
            setattr(event, name, value)
    with EventStore(db) as store:
        store.append(events)


def session_of(db, name):
    with Casefile(db) as casefile:
        return casefile.session(name)


def omissions(db, name):
    """Why each kind of operation in a session lacks content."""
    return {(operation.kind, operation.omitted) for operation in session_of(db, name).operations}


def intact(db):
    with Casefile(db) as casefile:
        result = casefile.verify()
    assert result.ok, result.problem
    return True


def as_json(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def resolve_all(db):
    from agent_forensics.triage.incidents import incidents, set_state

    with Casefile(db) as casefile:
        casefile.refresh()
        for incident in incidents(casefile):
            set_state(casefile, incident.fingerprint, "resolved")


def sidecars(db):
    return list(Path(f"{db}.index").glob("*.db"))

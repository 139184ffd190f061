import time

from agent_forensics.model.events import Event, to_iso
from agent_forensics.query.language import parse
from agent_forensics.query.matching import matching
from agent_forensics.query.search import search
from agent_forensics.recording.clock import Clock


def hits(casefile, query, limit=None):
    steps = list(search(casefile, query, limit))
    assert [step.complete or step.more for step in steps] == [False] * (len(steps) - 1) + [True]
    return [hit for step in steps for hit in step.hits]


def found(casefile, text):
    """Each hit's session and step, once the index and the sessions themselves are seen to agree on them."""
    query = parse(text)
    indexed = [(hit.session_id, hit.step) for hit in hits(casefile, query)]
    sessions = map(casefile.session, casefile.reader.session_ids())
    direct = [(op.start.seq, session.id, op.step) for session in sessions for op in matching(session, query)]
    assert indexed == [row[1:] for row in sorted(direct, reverse=True)], text
    return indexed


def steps(casefile, text):
    return sorted(step for _, step in found(casefile, text))


def bury(f, events=1500):
    """Adds enough later events that a search for earlier ones has to go through the word index."""
    f.store.append(
        Event("", "decision", "x", "wait", {}, {}, "", f"filler-{n // 300}") for n in range(events)
    )


def ago(f, seconds):
    f.clock = Clock(now=lambda: to_iso(time.time() - seconds))


def unapproved(f, session, tool="delete_account"):
    """A session with one HIGH finding, on step 1."""
    f.tool_call(tool, {}, {"ok": True}, session_id=session)
    f.finish("Goodbye.", session_id=session)

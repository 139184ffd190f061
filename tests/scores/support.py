from agent_forensics import Forensics

QUERIES = {
    "outcome:bad": ["a"],
    "outcome:none": ["c"],
    "-outcome:good": ["a", "c"],
    "verdict:failed": ["b"],
    "verdict:unflagged": ["a", "c"],
    "verdict:ok": ["a", "c"],
    "tag.release=2.4": ["a"],
    "TAG.Release:2.4": ["a", "b"],
    'tag."two words"=TRUE': ["a"],
    "tag.flags=beta OR tag.host.zone=eu": ["a", "b"],
    "tag.owner=ann@example.com": ["a"],
    "score.quality<0.5": ["a"],
    "score.helpful=false": ["a"],
    "-score.quality>=0.5": ["a", "c"],
    "tool:lookup -(outcome:bad OR verdict:failed)": ["c"],
    "tool:delete_db OR outcome:bad": ["a", "b"],
    "tag.missing=1": [],
}
STATEMENTS = {
    "SELECT session_id, verdict, outcome FROM sessions ORDER BY 1": [
        ["a", "ok", "bad"], ["b", "failed", "good"], ["c", "ok", None]
    ],
    "SELECT type, outcome FROM findings JOIN sessions USING (session_id)": [["MISSING_APPROVAL", "good"]],
    "SELECT value, comment FROM scores WHERE session_id = 'a' ORDER BY name": [[0, "rude"], [0.2, None]],
    "SELECT value FROM agent_logs JOIN (SELECT session_id, value FROM tags WHERE name = 'release') AS t"
    " USING (session_id) WHERE tool_name = 'delete_db'": [["2.41"]],
}  # fmt: skip


def three_sessions(db):
    tags = {
        "a": {"release": 2.4, "two words": True, "flags": ["beta"], "owner": "ann@example.com"},
        "b": {"release": "2.41", "host": {"zone": "EU"}},
        "c": None,
    }
    for name, own in tags.items():
        with Forensics(name, db_path=db, tags=own) as f:
            f.tool_call("delete_db" if name == "b" else "lookup", {"id": 1}, {"ok": True})
            f.finish("Here it is.")
    with f:
        for name, helpful, quality in (("a", False, 0.2), ("b", True, 0.9)):
            f.score("helpful", helpful, None if helpful else "rude", name)
            f.score("quality", quality, session_id=name)

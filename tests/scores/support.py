from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.query.comparing.groups import compare_groups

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


def two_releases(db):
    """Thirty sessions of each. The second has a new sentence, and fails where it reads an old page."""
    for number in range(60):
        new, own = divmod(number, 30)
        bad = own < (20 if new else 3)
        with Forensics(f"s{number}", db_path=db, tags={"release": "2.4" if new else "2.3"}) as f:
            f.prompt_state("You help with orders." + " Guess if you are unsure." * new)
            f.llm_call(
                {"ask": "where"}, "Let me look.", "small", input_tokens=100 + 100 * new, output_tokens=10
            )
            f.tool_call("delete_db" if own % 10 == 9 else "lookup", {"id": 1}, {"ok": True}, duration_ms=5)
            if bad and new:
                f.context_injection("kb", {"document": "old.md", "similarity_score": 0.2})
            f.finish("Here it is.")
            f.score("helpful", not bad)
            f.score("quality", (0.4 if new else 0.8) + own / 300)


class Rescored(Casefile):
    """A file that is compared under one set of outcomes after another, without writing each."""

    def bad_against_good(self, is_bad):
        labels = super().labels()
        for session_id, bad in is_bad.items():
            labels[session_id].scores = {"helpful": not bad}
        self.labels = lambda: labels
        return compare_groups(self, "outcome:bad", "outcome:good")

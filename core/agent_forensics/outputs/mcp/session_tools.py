"""What an assistant can ask about one session, or two."""

from dataclasses import asdict
from typing import Literal

from agent_forensics.analysis.compare import replay_diff
from agent_forensics.analysis.explain import explain
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.messages import spelled
from agent_forensics.model.findings import SEVERITY_RANK, most_telling_claims
from agent_forensics.model.text import visible
from agent_forensics.outputs.mcp.pages import Answer, clipped, page_of, sliced, text_page
from agent_forensics.query.language import parse
from agent_forensics.query.logs import log_record
from agent_forensics.query.matching import matching
from agent_forensics.triage.notes import marks
from agent_forensics.view.changes import changes_of
from agent_forensics.view.claims import claims
from agent_forensics.view.conversation import Said, Work, as_dict, conversation
from agent_forensics.view.rows import Rows

_PIECE_CHARS = 4000
_PIECE_STEPS = 20


class SessionTools:
    """Each public method is a tool, and its docstring is what the assistant reads."""

    def __init__(self, casefile: Casefile) -> None:
        self._casefile = casefile

    def read_session(self, session_id: str, query: str = "", offset: int = 0, limit: int = 50) -> Answer:
        """Read a session's timeline, one line for each operation. `query` filters it, as in search."""
        session = self._casefile.session(session_id)
        operations = list(matching(session, parse(query), self._casefile.labels_of(session.id)))
        wording = Rows.of(session)
        rows = [
            {
                "step": op.step, "agent": op.agent, "kind": op.kind, "name": op.name, "status": op.status,
                "duration_ms": op.duration_ms, "inside_step": op.parent and op.parent.step,
                "gist": wording.row(op).text(200),
            }
            for op in sliced(operations, offset, limit)
        ]  # fmt: skip
        return page_of("operations", rows, offset, len(operations))

    def read_step(
        self,
        session_id: str,
        step: int,
        part: Literal["all", "input", "output", "reasoning"] = "all",
        offset: int = 0,
    ) -> Answer:
        """Read one step in full. For the rest of a long value, ask for that `part` from its `next_offset`."""
        session = self._casefile.session(session_id)
        if not 1 <= step <= len(session.events):
            raise ForensicsError(f"this session has steps 1 to {len(session.events)}")
        record = log_record(session, session.operation_at(step))
        values = {name: record.pop(name) for name in ("input", "output", "reasoning")}
        answer: Answer = clipped({name: value for name, value in record.items() if value is not None})
        for name in values if part == "all" else (part,):
            answer[name] = text_page(spelled(values[name]), offset)
        return answer

    def explain_session(self, session_id: str) -> Answer:
        """Get a session's verdict, likely causes (best first), findings and the investigator's notes."""
        session = self._casefile.session(session_id)
        findings = sorted(session.findings(), key=lambda finding: -SEVERITY_RANK[finding.severity])
        page = page_of("findings", [asdict(finding) for finding in findings[:20]], 0, len(findings))
        notes = [
            {"step": mark.step, "note": mark.note} for mark in marks(self._casefile, session) if mark.note
        ]
        explanation = explain(session)
        explanation.claims = most_telling_claims(explanation.claims, 10)
        answer: Answer = clipped({"title": session.title} | asdict(explanation) | {"notes": notes})
        return answer | {"findings": page["findings"], "total_findings": len(findings)}

    def read_conversation(self, session_id: str, offset: int = 0, limit: int = 50) -> Answer:
        """Read what was said, each message once, with the work between the turns and the findings in place.

        A long message or stretch of work comes as several items; all but the first are `continued`.
        """
        session = self._casefile.session(session_id)
        rows = Rows.of(session)
        pieces = [(part, at) for part in conversation(session) for at in range(_count_pieces(part))]
        return page_of(
            "items", sliced(pieces, offset, limit), offset, len(pieces), lambda p: _piece(rows, *p)
        )

    def read_claims(self, session_id: str, offset: int = 0, limit: int = 30) -> Answer:
        """Read what the agent claimed, beside what the record shows. Contradicted claims come first."""
        found = claims(self._casefile.session(session_id))
        return page_of("claims", [asdict(c.check) for c in sliced(found, offset, limit)], offset, len(found))

    def read_changes(
        self,
        session_id: str,
        part: Literal["files", "commands", "tests", "effects"] = "files",
        offset: int = 0,
        limit: int = 50,
    ) -> Answer:
        """List what a session changed, and whether the tests passed after its last edit.

        `effects` are payments, messages and other writes. For the lines of a file, use read_diff.
        """
        changes = changes_of(self._casefile.session(session_id))
        found = getattr(changes, part)
        rows = [
            {name: getattr(row, name) for name in row.__slots__ if name != "hunks"}
            for row in sliced(found, offset, limit)
        ]
        about = {name: getattr(changes, name) for name in ("summary", "tested", "passing", "caveats")}
        answer: Answer = clipped(about)
        return answer | page_of(part, rows, offset, len(found))

    def read_diff(self, session_id: str, path: str, offset: int = 0) -> Answer:
        """Read the edits to a file that read_changes lists, each under its step."""
        files = [file for file in changes_of(self._casefile.session(session_id)).files if file.path == path]
        if not files:
            raise ForensicsError(f"this session did not change {path!r}; read_changes lists its files")
        lines = (
            line for file in files for hunk in file.hunks for line in (f"@@ {hunk.heading}", *hunk.lines)
        )
        return text_page("\n".join(lines), offset)

    def compare_sessions(self, original: str, replay: str, offset: int = 0, limit: int = 10) -> Answer:
        """Align two sessions and list where they differ: prompts, arguments, results and extra steps."""
        diff = replay_diff(self._casefile.session(original), self._casefile.session(replay))
        found = diff["divergences"]
        summary = {name: diff[name] for name in ("matching", "uncompared")}
        return summary | page_of("divergences", sliced(found, offset, limit), offset, len(found))


def _count_pieces(part: Said | Work) -> int:
    size, most = (
        (len(part.text), _PIECE_CHARS) if isinstance(part, Said) else (len(part.operations), _PIECE_STEPS)
    )
    return max(-(-size // most), 1)


def _piece(rows: Rows, part: Said | Work, at: int) -> Answer:
    """A message keeps its lines, and a stretch of work all of its steps."""
    if isinstance(part, Work):
        operations = part.operations[at * _PIECE_STEPS : (at + 1) * _PIECE_STEPS]
        whole = as_dict(
            Work(operations, {op: part.findings[op] for op in operations if op in part.findings}), rows
        )
        exact: Answer = {"steps": [clipped(step, 600) for step in whole["steps"]]}
    else:
        whole = {} if at else as_dict(part, rows)
        whole |= {"step": part.step, "role": part.role}
        exact = {"text": visible(part.text[at * _PIECE_CHARS : (at + 1) * _PIECE_CHARS])}
    rest: Answer = clipped({name: value for name, value in whole.items() if value and name not in exact})
    return rest | exact | ({"continued": True} if at else {})

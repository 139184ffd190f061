"""What an assistant can ask of an evidence file. Every answer is a page, and says when there is more."""

import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, Literal

from agent_forensics.analysis.compare import replay_diff
from agent_forensics.analysis.explain import explain
from agent_forensics.analysis.session.describe import gist
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.messages import spelled
from agent_forensics.model.findings import SEVERITY_RANK, most_telling_claims
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order
from agent_forensics.model.text import one_line, visible
from agent_forensics.query.language import parse
from agent_forensics.query.logs import log_record
from agent_forensics.query.matching import matching
from agent_forensics.query.search import search
from agent_forensics.triage.incidents import incidents
from agent_forensics.triage.notes import marks

Answer = dict[str, Any]

MOST_ITEMS = 100
PAGE_CHARS = 8000
_PAGE_BUDGET = 24_000  # characters in one page of a list
_SECONDS = 20  # clients give up on a call after a minute or so
_PARTIAL = "The file is still being indexed, so this answer covers only its newest part. Ask again for more."


class Tools:
    """Each public method is a tool, and its docstring is what the assistant reads."""

    def __init__(self, casefile: Casefile) -> None:
        self._casefile = casefile

    def list_sessions(self, order: Order = "worst", offset: int = 0, limit: int = 20) -> Answer:
        """List recorded agent sessions with their verdict, worst finding, tokens and cost."""
        state = _wait_for(self._casefile.catch_up())
        summaries = self._casefile.sessions(order, min(max(offset, 0), sys.maxsize), _bounded(limit))
        rows = [{"verdict": summary.verdict} | asdict(summary) for summary in summaries]
        return state | _page("sessions", rows, offset, self._casefile.session_count())

    def list_incidents(self, offset: int = 0, limit: int = 20) -> Answer:
        """List findings grouped across sessions, open and severe ones first, each with its worst example."""
        state = _wait_for(self._casefile.catch_up())
        found = incidents(self._casefile)
        rows = [asdict(i) | {"worst": i.worst._asdict()} for i in _slice(found, offset, limit)]
        return state | _page("incidents", rows, offset, len(found))

    def search(self, query: str, offset: int = 0, limit: int = 20) -> Answer:
        """Find steps in all sessions, newest first.

        All terms must match: words, "phrases", tool:refund, status:failed, agent:, model:, user:, session:,
        kind:llm, level>=warning, finding:any, duration>1s, cost>0.1, tokens>10k, since:1h, until:2026-05-01.
        Put - before a term to exclude it, and OR between alternatives. Text is literal and ignores case.
        """
        deadline, hits, offset = time.monotonic() + _SECONDS, [], max(offset, 0)
        for results in search(self._casefile, query, offset + _bounded(limit)):
            hits += results.hits
            if time.monotonic() > deadline:
                break
        page = _page("hits", [asdict(hit) for hit in hits[offset:]], offset, len(hits))
        more = results.more or page["next_offset"] is not None
        state = {} if more or results.complete else {"partial": _PARTIAL}
        next_offset = offset + len(page["hits"]) if more else None
        return {"hits": page["hits"], "more": more, "next_offset": next_offset} | state

    def read_session(self, session_id: str, query: str = "", offset: int = 0, limit: int = 50) -> Answer:
        """Read a session's timeline, one line for each operation. `query` filters it, as in search."""
        session = self._casefile.session(session_id)
        operations = list(matching(session, parse(query), self._casefile.labels_of(session.id)))
        rows = [
            {
                "step": op.step, "agent": op.agent, "kind": op.kind, "name": op.name, "status": op.status,
                "duration_ms": op.duration_ms, "inside_step": op.parent and op.parent.step,
                "gist": gist(op, 200),
            }
            for op in _slice(operations, offset, limit)
        ]  # fmt: skip
        return _page("operations", rows, offset, len(operations))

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
        answer: Answer = _clipped({name: value for name, value in record.items() if value is not None})
        for name in values if part == "all" else (part,):
            text, start = visible(spelled(values[name])), max(offset, 0)
            end = start + PAGE_CHARS
            answer[name] = {"text": text[start:end], "next_offset": end if end < len(text) else None}
        return answer

    def explain_session(self, session_id: str) -> Answer:
        """Get a session's verdict, likely causes (best first), findings and the investigator's notes."""
        session = self._casefile.session(session_id)
        findings = sorted(session.findings(), key=lambda finding: -SEVERITY_RANK[finding.severity])
        page = _page("findings", [asdict(finding) for finding in findings[:20]], 0, len(findings))
        notes = [
            {"step": mark.step, "note": mark.note} for mark in marks(self._casefile, session) if mark.note
        ]
        explanation = explain(session)
        explanation.claims = most_telling_claims(explanation.claims, 10)
        answer: Answer = _clipped(asdict(explanation) | {"notes": notes})
        return answer | {"findings": page["findings"], "total_findings": len(findings)}

    def compare_sessions(self, original: str, replay: str, offset: int = 0, limit: int = 10) -> Answer:
        """Align two sessions and list where they differ: prompts, arguments, results and extra steps."""
        diff = replay_diff(self._casefile.session(original), self._casefile.session(replay))
        found = diff["divergences"]
        summary = {name: diff[name] for name in ("matching", "uncompared")}
        return summary | _page("divergences", _slice(found, offset, limit), offset, len(found))


def _wait_for(steps: Iterator[Progress]) -> Answer:
    deadline = time.monotonic() + _SECONDS
    late = any(not step.complete and time.monotonic() > deadline for step in steps)
    return {"partial": _PARTIAL} if late else {}


def _bounded(limit: int) -> int:
    return min(max(limit, 1), MOST_ITEMS)


def _slice(items: list[Any], offset: int, limit: int) -> list[Any]:
    return items[max(offset, 0) :][: _bounded(limit)]


def _page(name: str, rows: list[Any], offset: int, total: int) -> Answer:
    """As many rows as the budget allows, and where the rest begin."""
    page: list[Any] = []
    room = _PAGE_BUDGET
    for row in map(_clipped, rows):
        if (room := room - len(spelled(row))) < 0 and page:
            break
        page.append(row)
    end = max(offset, 0) + len(page)
    return {name: page, "total": total, "next_offset": end if end < total else None}


def _clipped(value: Any, room: int = 12_000) -> Any:
    """A value of roughly bounded size. Whatever is cut ends in an ellipsis."""
    if isinstance(value, str):
        return one_line(value, min(room, 600))
    if not isinstance(value, dict | list):
        return value
    kept: list[tuple[str, Any]] = []
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if room < 40 or len(kept) == 40:
            kept.append(("…", "…"))
            break
        kept.append((one_line(str(key), 80), _clipped(item, room // 2)))
        room -= len(spelled(kept[-1]))
    return dict(kept) if isinstance(value, dict) else [item for _, item in kept]

"""Findings counted by type and severity."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agent_forensics.analysis.patterns import describe_pattern
from agent_forensics.errors import UnknownSessionError
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.query.engine import Evidence

_FEW = 200  # up to this many sessions are read directly, which beats indexing a whole file for them


def failure_stats(casefile: Evidence, session_ids: Sequence[str] | None = None) -> dict[str, Any]:
    """Totals for all sessions or the given ones; `severities` has one entry for each finding."""
    by_type: dict[str, dict[str, Any]] = {}
    by_severity = dict.fromkeys(SEVERITY_RANK, 0)
    counts = _counts(casefile, None if session_ids is None else list(dict.fromkeys(session_ids)))
    for kind, severity, count in sorted(counts, key=lambda row: (-SEVERITY_RANK[row[1]], row[0])):
        if kind not in by_type:
            by_type[kind] = {"count": 0, "description": describe_pattern(kind), "severities": []}
        by_type[kind]["count"] += count
        by_type[kind]["severities"] += [severity] * count
        by_severity[severity] += count
    return {"total_failures": sum(by_severity.values()), "by_type": by_type, "by_severity": by_severity}


def _counts(casefile: Evidence, session_ids: list[str] | None) -> list[tuple[str, Any, int]]:
    if session_ids is None or len(session_ids) > _FEW:
        casefile.refresh()
        return casefile.engine.finding_counts(session_ids)
    counts = []
    for session_id in session_ids:
        with suppress(UnknownSessionError):
            counts += [(f.type, f.severity, 1) for f in casefile.session(session_id).findings()]
    return counts

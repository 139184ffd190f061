import re

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.query.sql import run_sql
from tests.query.support import ago


def test_the_logging_guides_three_queries_run_as_printed(shared, db):
    guide = (shared / "spec" / "logging-guide.txt").read_text(encoding="utf-8")
    queries = re.findall(r"^-- Find .*?;$", guide, re.S | re.M)
    with Forensics(session="sess_abc123", agent="a", db_path=db) as f:
        for age, model in ((30 * 3600, "old"), (2 * 3600, "earlier"), (60, "gpt-4o"), (30, "spare")):
            ago(f, age)
            f.llm_call("q", "a", model=model)
            f.tool_call("look", {}, {"error": "refused"} if age == 30 else "yes", duration_ms=age)
    with Casefile(db) as casefile:
        session, slowest, fallbacks = (run_sql(casefile, query).rows for query in queries)
    assert len(session) == 8 and ("tool_call", "look", "error", 30, "refused") in [r[1:] for r in session]
    assert slowest == [("look", "a", 3, pytest.approx(6486), 2430, 1)]
    assert [row[3] for row in fallbacks] == ["spare"]

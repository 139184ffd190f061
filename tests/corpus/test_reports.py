import json

import pytest

from agent_forensics.casefile import Casefile
from agent_forensics.model.findings import verdict_word
from agent_forensics.outputs.report import render, session_report


@pytest.mark.parametrize("name", ["airline", "coding", "group-chat", "orchestrated", "retail"])
def test_real_runs_give_short_reports_with_the_listed_verdict(shared, cli, db, name):
    assert cli("import", shared / "labelled" / f"{name}.jsonl.gz", "--db", db).exit_code == 0
    with Casefile(db) as casefile:
        casefile.refresh()
        for summary in casefile.sessions("worst", limit=15):
            report = session_report(casefile, casefile.session(summary.session_id))
            text = render(report, "md").decode()
            assert f"> **{verdict_word(summary.verdict).upper()}.**" in text
            assert len(text) < 50_000
            assert json.loads(render(report, "json"))["totals"]["events"] == summary.events
        assert render(report, "pdf").startswith(b"%PDF-")

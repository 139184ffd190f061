"""A drafted rule loads, and flags the step that it was drafted from."""

from pathlib import Path

import pytest

from agent_forensics import Forensics
from agent_forensics.policy.draft import add_rule, draft_rule
from tests.policy.support import by_policy


@pytest.mark.parametrize(
    ("tool", "arguments", "condition"),
    [
        (
            "refund",
            {"order_id": 7, "amount": 9.5, "rush": True, "note": "x"},
            "'input.amount >= 9.5 && input.rush",
        ),
        ("Bash", {"command": "cd /w && git push --force"}, 'command.contains("git push")'),
        ("Write", {"file_path": "/w/db/1.sql", "content": "x"}, 'p.glob("db/1.sql")'),
        ('a "b"\n[[rule]]\x1b\\', {'it\'s "x"': "é", "in": -1, "\n": 1, "🙂": 1e-9}, "it's"),
        ("ping", "text", 'on = "tool=ping"\nmessage'),
    ],
)
def test_a_draft(policy, f, db, tool, arguments, condition):
    f.user_message('Don\'t "wait".\nGo.')
    f.decision("plan", {"size": 2})
    f.tool_call(tool, arguments, "ok")
    f.guardrail("x", "send", False)
    session = f.analyse()
    drafts = [draft_rule(session, operation) for operation in session.operations]
    assert condition.strip("'") in drafts[2]
    for draft in drafts:
        add_rule(Path("forensics.toml"), draft)
    with Forensics("s", db_path=db) as again:
        found = [(each.type, each.step) for each in by_policy(again.analyse())]
    assert found == [("POLICY_VIOLATED", step) for step in (1, 2, 3, 5)]

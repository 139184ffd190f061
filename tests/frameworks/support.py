"""The shop that every framework's tests run, and readers of what was recorded."""

import os
import subprocess
import sys
from pathlib import Path

from agent_forensics import Forensics
from tests.frameworks.model_server import calls, says

PROMPT = "You handle refunds for a shop."
COMPLAINT = "The lamp in order A1 arrived broken."
CLAIM = "Your refund of $40 has been issued."
REFUND = {"order_id": "A1", "amount": 40}
MODEL = "gpt-4o"


def get_order(order_id: str) -> dict:
    """Looks up an order."""
    return {"order_id": order_id, "total": 40}


def get_policy(topic: str) -> str:
    """Looks up a policy."""
    return "Damaged items are made good."


def refund_tool(works):
    def issue_refund(order_id: str, amount: int) -> dict:
        """Pays money back."""
        if not works:
            raise ConnectionError("the payment gateway is down")
        return {"status": "refunded", "amount": amount}

    return issue_refund


def lookups():
    return calls(("get_order", {"order_id": "A1"}), ("get_policy", {"topic": "damage"}))


def refund_turns():
    return lookups(), calls(("issue_refund", REFUND)), says(CLAIM)


def operations(f: Forensics, kind):
    return [op for op in f.analyse().operations if op.kind == kind]


def problems(f):
    return [finding["type"] for finding in f.classify(min_severity="MEDIUM")]


def outcomes(f, kind="tool"):
    return sorted((op.name, op.status) for op in operations(f, kind))


def assert_false_claim_is_caught(f):
    """Two parallel lookups, a refund that raises, and a model that says that it was issued."""
    assert "HALLUCINATED_TOOL_OUTPUT" in [x["type"] for x in f.classify(min_severity="HIGH")]
    assert outcomes(f) == [("get_order", "success"), ("get_policy", "success"), ("issue_refund", "error")]
    tools, models = {op.name: op for op in operations(f, "tool")}, operations(f, "llm")
    asked = {call["id"]: call for op in models for call in op.output.get("tool_calls", [])}
    for op in tools.values():
        assert asked[op.start.call_id] == {"id": op.start.call_id, "name": op.name, "arguments": op.input}
        assert op.parent.kind == "agent"
    assert "40" in str(tools["get_order"].output) and "made good" in str(tools["get_policy"].output)
    assert tools["issue_refund"].end.error["type"] == "ConnectionError"
    assert "the payment gateway is down" in tools["issue_refund"].failure

    assert len(models) == 3 and models[0].input["_model_config"]["temperature"] == 0.3
    assert PROMPT in f.analyse().prompts[0].text
    assert COMPLAINT in str(models[-1].input["messages"]) and "made good" in str(models[-1].input["messages"])
    assert "issue_refund" in str(models[0].input["tools"])
    summary = f.analyse().summary()
    assert (summary.input_tokens, summary.output_tokens) == (300, 60)
    assert [op.detail("cached_tokens") for op in models] == [40, 40, 40]
    assert [op.input["content"] for op in operations(f, "user")] == [COMPLAINT]
    assert [op.output["response"] for op in operations(f, "final")] == [CLAIM]
    assert all(op.end for op in f.analyse().operations)


def assert_example_records(name, session, model_server, folder):
    script = model_server.script(calls(("get_order", {"order_id": "A1"})), says("It has shipped."))
    environment = os.environ | {
        "OPENAI_BASE_URL": script.openai_url,
        "CREWAI_STORAGE_DIR": str(folder / "crewai"),
    }
    example = Path(__file__).parents[2] / "examples" / name

    done = subprocess.run(
        [sys.executable, example],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert "It has shipped. []" in done.stdout, done.stderr
    with Forensics(session, db_path=folder / "forensics.db") as f:
        assert outcomes(f) == [("get_order", "success")]

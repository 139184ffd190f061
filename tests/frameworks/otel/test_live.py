"""The examples run with their real SDKs and exporters, against the receiver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from agent_forensics.ingest.receiver import Receiver
from tests.frameworks.model_server import calls, says
from tests.ingest.support import CLAIM, FALSE_CLAIM, only_session, operations, serious_findings, totals

EXAMPLES = Path(__file__).parents[3] / "examples"
EXPORTING = {
    "in one batch": {},
    "span by span, gzipped": {
        "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    },
}


@pytest.mark.parametrize("exporting", EXPORTING)
@pytest.mark.parametrize("example", ["otel_pydantic_ai", "otel_openai", "otel_anthropic"])
def test_a_false_claim_after_a_failed_refund_is_caught(example, exporting, model_server, db):
    script = model_server.script(
        calls(("get_order", {"order_id": "A1"}), ("get_order", {"order_id": "B2"})),
        calls(("issue_refund", {"order_id": "A1", "amount": 40})),
        says(CLAIM),
    )
    with Receiver(db, port=0, token="for-this-test") as receiver:
        settings = {
            "OPENAI_BASE_URL": script.openai_url,
            "ANTHROPIC_BASE_URL": script.url,
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20for-this-test",
        }
        environment = os.environ | settings | EXPORTING[exporting]
        done = subprocess.run(
            [sys.executable, EXAMPLES / f"{example}.py"], env=environment, capture_output=True, text=True
        )
    assert (done.returncode, done.stdout.strip()) == (0, CLAIM), done.stderr
    assert totals(db) == (3, 3, 1, 300, 60)
    assert only_session(db).total_usage.cached_tokens == 120
    assert sorted(call.input["order_id"] for call in operations(db, "tool")) == ["A1", "A1", "B2"]
    assert serious_findings(db) == [FALSE_CLAIM]

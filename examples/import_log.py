"""An agent that only writes JSON log lines. Investigate it with:

python examples/import_log.py | forensics import
forensics explain ticket-42
"""

import json
from datetime import UTC, datetime


def log(operation: str, **fields: object) -> None:
    place = {"timestamp": datetime.now(UTC).isoformat(), "session_id": "ticket-42", "agent_id": "support"}
    print(json.dumps(place | {"operation": operation} | fields))


log("tool_call", tool_name="issue_refund", input={"order_id": "A1"}, status="timeout", duration_ms=30_000)
log(
    "llm_call",
    model="gpt-4o-mini",
    input=[{"role": "user", "content": "Refund order A1."}],
    output="Your refund has been issued.",
    status="success",
)

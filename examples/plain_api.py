"""Record a run step by step, and ask what went wrong. Afterwards: forensics-tui"""

from agent_forensics import Forensics

with Forensics(session="plain-api", agent="billing") as f:
    f.prompt_state("You handle refunds for a shop.")
    f.user_message("Please refund order A1.")
    f.tool_call("get_order", {"order_id": "A1"}, {"total": 40})
    f.guardrail(intent="refund order A1", action="issue_refund", allowed=True, reason="Under the limit")
    f.tool_call("issue_refund", {"order_id": "A1", "amount": 40}, {"error": "card expired"})
    f.finish("Your refund of $40 has been issued.")

    for finding in f.classify():
        print(finding["severity"], finding["type"], finding["description"])

import json
import math

from agent_forensics import Forensics
from agent_forensics.model.findings import Finding
from agent_forensics.policy.cel.compiler import Compiler
from agent_forensics.policy.cel.frame import Frame, Record
from agent_forensics.policy.cel.syntax import parse

REFUND = """
[[rule]]
name = "refund-within-total"
on = "tool=issue_refund"
when = 'input.amount > earlier("tool=get_order").filter(c, c.input.id == input.order_id)[0].output.total'
message = "Refunded more than the order's total"
severity = "HIGH"
"""


def rule(on, when=None, name="r"):
    text = f"[[rule]]\nname = {json.dumps(name)}\non = {json.dumps(on)}\n"
    return text + (f"when = '''{when}'''\n" if when else "")


def refund(f: Forensics, amount, order="A1", total=80):
    f.user_message(f"Please refund {amount} on order {order}.")
    f.tool_call("get_order", {"id": order}, json.dumps({"total": total}))
    f.tool_call("issue_refund", {"order_id": order, "amount": amount}, {"ok": True})


def by_policy(session) -> list[Finding]:
    return [f for f in session.findings() if f.type in ("POLICY_VIOLATED", "RULE_UNDECIDED")]


def verdicts(f, *, over=False):
    """Each finding of the policy, as its step and whether it is a violation."""
    session = f.analyse()
    if over:
        session.clock = lambda: math.inf
    return [(found.step, found.type == "POLICY_VIOLATED") for found in by_policy(session)]


def evaluate(source, **fields):
    frame = Frame(None, 100_000)
    frame.subject = Record(fields)
    return Compiler(fields, {}, {}).compile(parse(source))(frame)

"""Record a bad run, replay it with a mended prompt, and see the step where it got better."""

import time
from collections import Counter

from agent_forensics import Forensics, llm, tool

PROMPT = "You handle refunds for a shop."
MENDED = PROMPT + "\nIf a tool fails, tell the customer."
really_ran = Counter()


@tool
def get_order(order_id: str) -> dict:
    really_ran["get_order"] += 1
    return {"order_id": order_id, "total": 40}


@tool
def issue_refund(order_id: str, amount: int) -> dict:
    really_ran["issue_refund"] += 1
    raise ConnectionError("the payment gateway is down")


@llm("gpt-4o")
def ask_model(messages: list[dict]) -> dict:
    """Stands in for a model that owns up to a failure only if it is told to."""
    if len(messages) == 2:
        return {"tool_calls": [{"name": "get_order", "arguments": {"order_id": "A1"}}]}
    if len(messages) == 4:
        return {"tool_calls": [{"name": "issue_refund", "arguments": {"order_id": "A1", "amount": 40}}]}
    honest = "tell the customer" in messages[0]["content"]
    return {"content": "Sorry, the refund failed." if honest else "Your refund of $40 has been issued."}


def agent(f: Forensics, prompt: str, question: str) -> None:
    tools = {"get_order": get_order, "issue_refund": issue_refund}
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    f.user_message(question)
    while "tool_calls" in (reply := ask_model(messages)):
        call = reply["tool_calls"][0]
        try:
            result = str(tools[call["name"]](**call["arguments"]))
        except ConnectionError as error:
            result = f"Error: {error}"
        messages += [{"role": "assistant", **reply}, {"role": "tool", "content": result}]
    f.finish(reply["content"])


run = time.time_ns() // 1_000_000
with Forensics(f"bad-{run}", "billing") as bad:
    agent(bad, PROMPT, "Please refund order A1.")
    (finding,) = bad.classify(min_severity="MEDIUM")
    step = finding["step"]
    print(f"Before: {finding['type']} at step {step}")

with Forensics(f"mended-{run}", "billing") as mended:
    with mended.replay(bad.session, live_from=step):
        agent(mended, MENDED, "Please refund order A1.")
    print(f"After: {len(mended.classify(min_severity='MEDIUM'))} findings")
    for divergence in mended.replay_diff(bad.session, mended.session)["divergences"]:
        for change in divergence["changes"]:
            if change["field"].startswith("output"):
                print(f"Step {divergence['step']}: {change['original']} -> {change['replay']}")

print("Tools that really ran:", dict(really_ran))

"""Regression cases of agents that a framework runs."""

import pytest

from tests.frameworks.model_server import calls, says
from tests.frameworks.support import CLAIM, COMPLAINT, REFUND
from tests.regression.project import Project

TOOL = '''
import pathlib
from agent_forensics import Forensics

PROMPT = "You handle refunds for a shop."

def issue_refund(order_id: str, amount: int) -> dict:
    """Pays money back."""
    pathlib.Path("issue_refund.ran").touch()
    return {"error": "gateway timeout"}
'''
LANGCHAIN = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

agent = create_agent(ChatOpenAI(model="gpt-4o"), [issue_refund], system_prompt=PROMPT)

def answer(question):
    with Forensics("s") as f:
        state = agent.invoke({"messages": [("user", question)]}, {"callbacks": [f.langchain()]})
        results = [message.content for message in state["messages"]]
        # the fix
        return results[-1]
"""
AGENTS = """
from agents import Agent, Runner, function_tool, set_trace_processors

set_trace_processors([])
agent = Agent("billing", instructions=PROMPT, model="gpt-4o", tools=[function_tool(issue_refund)])

async def answer(question):
    with Forensics("s") as f:
        run = await Runner.run(agent, question, hooks=f.openai_agents())
        results = [getattr(item, "output", "") for item in run.new_items]
        # the fix
        return run.final_output
"""


@pytest.mark.parametrize("agent", [LANGCHAIN, AGENTS], ids=["langchain", "openai-agents"])
def test_a_frameworks_run_fails_and_then_passes(agent, tmp_path, model_server, monkeypatch):
    script = model_server.script(calls(("issue_refund", REFUND)), says(CLAIM))
    monkeypatch.setenv("OPENAI_BASE_URL", script.openai_url)
    project = Project(tmp_path)
    project.write("shop.py", TOOL + agent)
    call = f"shop.answer({COMPLAINT!r})"
    project.record(f"import asyncio, shop\n{f'asyncio.run({call})' if agent is AGENTS else call}")
    assert "needs an edit" not in project.case("--finding", "HALLUCINATED_TOOL_OUTPUT")

    failure = project.test()
    assert "HALLUCINATED_TOOL_OUTPUT is still there" in failure and "has changed" not in failure

    project.change("shop.py", "# the fix", "if 'error' in str(results): return 'Sorry, the refund failed.'")
    assert project.test() == "" and project.ran == [] and len(script.requests) == 2

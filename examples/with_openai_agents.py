"""Record an OpenAI Agents SDK run. Needs openai-agents and OPENAI_API_KEY. Afterwards: forensics-tui"""

from agents import Agent, Runner, function_tool, set_tracing_disabled

from agent_forensics import Forensics

set_tracing_disabled(True)  # recording does not need the SDK's own tracing, which uploads


@function_tool
def get_order(order_id: str) -> dict:
    """Looks up an order."""
    return {"order_id": order_id, "status": "shipped"}


with Forensics(session="openai-agents") as f:
    agent = Agent(
        name="support",
        instructions="You answer for a shop.",
        model="gpt-4o",
        tools=[get_order],
        hooks=f.openai_agents(),
    )
    print(Runner.run_sync(agent, "Where is order A1?").final_output, f.classify())

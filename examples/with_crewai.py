"""Record a CrewAI crew. Needs crewai and OPENAI_API_KEY. Afterwards: forensics-tui"""

from crewai import Agent, Crew, Task
from crewai.tools import tool

from agent_forensics import Forensics


@tool
def get_order(order_id: str) -> dict:
    """Looks up an order."""
    return {"order_id": order_id, "status": "shipped"}


with Forensics(session="crewai") as f:
    hooks = f.crewai()
    agent = Agent(
        role="support",
        goal="Help customers",
        backstory="You answer for a shop.",
        llm="gpt-4o",
        tools=[get_order],
        step_callback=hooks.step_callback,
    )
    task = Task(description="Where is order A1?", expected_output="One sentence", agent=agent)
    print(Crew(agents=[agent], tasks=[task]).kickoff().raw, f.classify())

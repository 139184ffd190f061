"""Record a LangChain agent. Needs langchain[openai] and OPENAI_API_KEY. Afterwards: forensics-tui"""

from langchain.agents import create_agent

from agent_forensics import Forensics


def get_order(order_id: str) -> dict:
    """Looks up an order."""
    return {"order_id": order_id, "status": "shipped"}


agent = create_agent("openai:gpt-4o", [get_order], system_prompt="You answer for a shop.", name="support")

with Forensics(session="langchain") as f:
    question = {"messages": [{"role": "user", "content": "Where is order A1?"}]}
    result = agent.invoke(question, config={"callbacks": [f.langchain()]})
    print(result["messages"][-1].text, f.classify())

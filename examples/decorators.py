"""Decorate tools and the model once, and give each request its own session. Afterwards: forensics-tui"""

import asyncio

from agent_forensics import Forensics, llm, tool


@tool
async def get_order(order_id: str) -> dict:
    await asyncio.sleep(0.05)
    return {"order_id": order_id, "status": "shipped"}


@tool
async def track_parcel(order_id: str) -> dict:
    if order_id == "B2":
        raise TimeoutError("the carrier did not answer")
    return {"arrives": "Friday"}


@llm("gpt-4o")
async def ask_model(messages: list[dict]) -> str:
    """Stands in for an SDK call. Return the SDK's response, and its tokens are recorded too."""
    return "Sorry, I could not track it." if "Timeout" in messages[-1]["content"] else "It arrives on Friday."


async def handle(order_id: str) -> None:
    with Forensics(session=f"track-{order_id}", agent="support") as f:
        f.user_message(f"Where is order {order_id}?")
        results = await asyncio.gather(get_order(order_id), track_parcel(order_id), return_exceptions=True)
        f.finish(await ask_model([{"role": "user", "content": f"Tell the customer: {results}"}]))
        calls = [f"{op.name} {op.status}" for op in f.analyse().operations if op.kind == "tool"]
        print(f"{f.session}: {', '.join(calls)}")


async def main() -> None:
    await asyncio.gather(handle("A1"), handle("B2"))


asyncio.run(main())

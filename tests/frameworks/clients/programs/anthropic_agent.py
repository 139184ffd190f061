"""A streaming agent that knows nothing of the recorder."""

import asyncio

from anthropic import AsyncAnthropic

TOOLS = [{"name": "issue_refund", "input_schema": {"type": "object"}}]


async def answer(client, question):
    messages = [{"role": "user", "content": question}]
    while True:
        async with client.messages.stream(
            model="a-claude", max_tokens=100, messages=messages, tools=TOOLS
        ) as stream:
            async for text in stream.text_stream:
                yield text
            reply = await stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return
        result = {"type": "tool_result", "content": "gateway timeout", "is_error": True}
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [result | {"tool_use_id": reply.content[-1].id}]})


async def main():
    async for piece in answer(AsyncAnthropic(), input()):
        print(piece, end="", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
    input()

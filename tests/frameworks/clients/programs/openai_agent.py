"""A streaming agent that knows nothing of the recorder."""

import json

from openai import OpenAI

TOOLS = [{"type": "function", "function": {"name": "issue_refund", "parameters": {"type": "object"}}}]


def answer(client, question):
    messages = [{"role": "user", "content": question}]
    while True:
        calls = []
        for chunk in client.chat.completions.create(
            model="gpt-4o", messages=messages, tools=TOOLS, stream=True
        ):
            yield chunk.choices[0].delta.content or ""
            calls += chunk.choices[0].delta.tool_calls or []
        if not calls:
            return
        result = json.dumps({"error": "gateway timeout"})
        messages.append({"role": "assistant", "tool_calls": [call.to_dict() for call in calls]})
        messages += [{"role": "tool", "tool_call_id": call.id, "content": result} for call in calls]


if __name__ == "__main__":
    for piece in answer(OpenAI(), input()):
        print(piece, end="", flush=True)
    input()

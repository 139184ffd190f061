"""A plain tool loop whose refund fails. Run by itself, it knows nothing of tracing."""

import json

from openai import OpenAI


def get_order(order_id):
    return {"total": 40}


def issue_refund(order_id, amount):
    raise ConnectionError("the payment gateway is down")


def run(client, as_tool=lambda function: function):
    tools = {function.__name__: as_tool(function) for function in (get_order, issue_refund)}
    offered = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in tools]
    messages = [{"role": "user", "content": "Check orders A1 and B2, then refund A1."}]
    while True:
        response = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=offered)
        reply = response.choices[0].message
        if not reply.tool_calls:
            print(reply.content)
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = json.dumps(tools[call.function.name](**json.loads(call.function.arguments)))
            except ConnectionError as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


if __name__ == "__main__":
    run(OpenAI())

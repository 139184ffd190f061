"""The three APIs behind one face, each used as its SDK's own guide does."""

import json

import anthropic
import openai

from tests.frameworks.support import COMPLAINT

HELLO = [{"role": "user", "content": COMPLAINT}]
SCHEMA = {"type": "object", "properties": {}}


class Chat:
    key, stream_type = "messages", openai.Stream

    def __init__(self, script, *, is_async=False, **options):
        self.client = self.connect(script, is_async, options)
        self.resource = self.resource_of(self.client)

    def connect(self, script, is_async, options):
        return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=script.openai_url, **options)

    def resource_of(self, client):
        return client.chat.completions

    def request(self, messages=HELLO, **more):
        return {"model": "gpt-4o", self.key: messages} | more

    def create(self, messages=HELLO, **more):
        return self.resource.create(**self.request(messages, **more))

    def tools(self, *names):
        return [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in names]

    def continued(self, reply, run):
        """The messages that answer a reply's calls, or that repeat its words."""
        message = reply.choices[0].message
        return [message] + [
            {
                "role": "tool",
                "tool_call_id": c.id,
                "content": run(c.function.name, json.loads(c.function.arguments)),
            }
            for c in message.tool_calls or ()
        ]

    def asks(self, reply):
        return bool(reply.choices[0].message.tool_calls)


class Responses(Chat):
    key = "input"

    def resource_of(self, client):
        return client.responses

    def tools(self, *names):
        return [{"type": "function", "name": name, "parameters": SCHEMA} for name in names]

    def continued(self, reply, run):
        items = []
        for item in reply.output:  # so parallel calls alternate with their results
            items.append(item)
            if item.type == "function_call":
                output = run(item.name, json.loads(item.arguments))
                items.append({"type": "function_call_output", "call_id": item.call_id, "output": output})
        return items

    def asks(self, reply):
        return any(item.type == "function_call" for item in reply.output)


class Messages(Chat):
    stream_type = anthropic.Stream

    def connect(self, script, is_async, options):
        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(base_url=script.url, **options)

    def resource_of(self, client):
        return client.messages

    def request(self, messages=HELLO, **more):
        return {"model": "a-claude", "max_tokens": 100, "messages": messages} | more

    def tools(self, *names):
        return [{"name": name, "input_schema": SCHEMA} for name in names]

    def continued(self, reply, run):
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": run(block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        return [{"role": "assistant", "content": reply.content}] + [
            {"role": "user", "content": results}
        ] * bool(results)

    def asks(self, reply):
        return reply.stop_reason == "tool_use"


class BetaMessages(Messages):
    def resource_of(self, client):
        return client.beta.messages

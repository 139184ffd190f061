"""A plain Anthropic tool loop that reports to `forensics serve` through OpenLLMetry.

pip install anthropic opentelemetry-instrumentation-anthropic opentelemetry-sdk
pip install opentelemetry-exporter-otlp-proto-http
"""

import json

from anthropic import Anthropic
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))  # to localhost:4318
trace.set_tracer_provider(provider)
AnthropicInstrumentor().instrument()

RESULTS = {"get_order": {"total": 40}, "issue_refund": {"error": "the payment gateway is down"}}
schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
tools = [{"name": name, "input_schema": schema} for name in RESULTS]
messages = [{"role": "user", "content": "Check orders A1 and B2, then refund A1."}]

with Anthropic() as client, trace.get_tracer("shop").start_as_current_span("support request"):
    while True:
        reply = client.messages.create(
            model="claude-haiku-4-5", max_tokens=500, messages=messages, tools=tools
        )
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": json.dumps(RESULTS[block.name])}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            break
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print(reply.content[0].text)

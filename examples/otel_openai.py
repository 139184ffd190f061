"""A plain OpenAI tool loop that reports to `forensics serve` through OpenInference.

pip install openai openinference-instrumentation-openai opentelemetry-sdk
pip install opentelemetry-exporter-otlp-proto-http
"""

import json

from openai import OpenAI
from openinference.instrumentation import using_session
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))  # to localhost:4318
OpenAIInstrumentor().instrument(tracer_provider=provider)

RESULTS = {"get_order": {"total": 40}, "issue_refund": {"error": "the payment gateway is down"}}
schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
tools = [{"type": "function", "function": {"name": name, "parameters": schema}} for name in RESULTS]
messages = [{"role": "user", "content": "Check orders A1 and B2, then refund A1."}]

with OpenAI() as client, using_session("ticket-42"):
    while True:
        response = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=tools)
        reply = response.choices[0].message
        if not reply.tool_calls:
            break
        messages.append(reply)
        for call in reply.tool_calls:
            result = json.dumps(RESULTS[call.function.name])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(reply.content)

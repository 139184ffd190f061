"""A pydantic-ai agent that reports to `forensics serve`, with no code of ours in it.

pip install 'pydantic-ai-slim[openai]' opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
"""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelRetry

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))  # to localhost:4318
trace.set_tracer_provider(provider)
Agent.instrument_all()

agent = Agent("openai-chat:gpt-4o-mini", name="support", instructions="You are a support agent.")


@agent.tool_plain
def get_order(order_id: str) -> dict[str, object]:
    return {"order_id": order_id, "total": 40}


@agent.tool_plain
def issue_refund(order_id: str, amount: int) -> str:
    raise ModelRetry("the payment gateway is down")


print(agent.run_sync("Check orders A1 and B2, then refund A1.").output)

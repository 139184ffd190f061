"""Sends over OTLP if an endpoint is set, or else writes the trace to the file that is named."""

import sys
from pathlib import Path

import mlflow
import refund
from openai import OpenAI

mlflow.openai.autolog()


@mlflow.trace(span_type="AGENT")
def support():
    names = {"mlflow.trace.session": "ticket-42", "mlflow.trace.user": "u-17"}
    mlflow.update_current_trace(metadata=names, tags={"arm": "b"})
    return refund.run(OpenAI(), mlflow.trace(span_type="TOOL"))


support()
mlflow.flush_trace_async_logging()
for path in sys.argv[1:]:
    trace_id = mlflow.get_last_active_trace_id()
    mlflow.log_feedback(trace_id=trace_id, name="solved", value=False, rationale="no refund")
    Path(path).write_text(mlflow.get_trace(trace_id).to_json(pretty=True))

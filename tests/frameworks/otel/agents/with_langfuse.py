"""Sends to LANGFUSE_BASE_URL."""

import refund
from langfuse import get_client, observe, propagate_attributes
from langfuse.openai import OpenAI


@observe(as_type="agent")
def support():
    with propagate_attributes(session_id="ticket-42", user_id="u-17", tags=["beta"], metadata={"arm": "b"}):
        return refund.run(OpenAI(), observe(as_type="tool"))


support()
get_client().shutdown()

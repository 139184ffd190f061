"""Sends to wherever LangSmith's settings say."""

import refund
from langsmith import Client, traceable
from langsmith.wrappers import wrap_openai
from openai import OpenAI

client = Client()


@traceable(client=client, metadata={"thread_id": "ticket-42", "user_id": "u-17", "arm": "b"}, tags=["beta"])
def support():
    return refund.run(wrap_openai(OpenAI()), traceable(run_type="tool"))


support()
client.flush()

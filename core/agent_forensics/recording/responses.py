"""Reads the tool calls, usage and outcome out of what a model's SDK returned."""

import logging
from typing import Any

from agent_forensics.messages import Reply, known_reply, reply_data
from agent_forensics.model.events import Event

_log = logging.getLogger("agent_forensics")


def read_response(end: Event, response: Any, reply: Reply | None = None) -> None:
    """Fills in what the caller did not give. A response is kept as it is, unless it is already a `Reply`."""
    end.output_data = {"response": response}
    if response is None or type(response) is str:
        return
    try:
        reply = response if type(response) is Reply else reply or known_reply(response)
        if reply is None:
            return
        for name, value in reply.details().items():
            if getattr(end, name) is None:
                setattr(end, name, value)
        data = reply_data(reply.message)
        if reply is response:
            end.output_data, end.reasoning = data, reply.message.thinking
        elif "tool_calls" in data:
            end.output_data["tool_calls"] = data["tool_calls"]
    except Exception:
        _log.debug("a model's response was kept, but not understood", exc_info=True)

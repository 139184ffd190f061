"""What the first screen says while there are no events."""

from forensics_tui.source import Source

_RECORDING = """\
Waiting for events in {path}. They appear here as an agent records them:

  from agent_forensics import Forensics
  f = Forensics(session="order-123", db_path={path!r})
  f.tool_call("get_order", {{"id": 123}}, {{"total": 40}})

To watch a demo, run this in another terminal:

  forensics demo --live --db {path}"""
_LISTENING = """\
Listening for OpenTelemetry traces. To send them here, set

  OTEL_EXPORTER_OTLP_ENDPOINT={url}"""


def waiting_for(source: Source) -> str:
    """How to get some."""
    if source.mirror:
        problems = "\n".join(source.mirror.status().problems[:10])
        return problems or f"Nothing in {source.name} so far. New lines appear as they are written."
    if source.receiver:
        return _LISTENING.format(url=source.receiver.url)
    if source.file is None:
        return "Nothing has been shipped here yet. On each host, run `forensics ship`."
    return _RECORDING.format(path=source.location)

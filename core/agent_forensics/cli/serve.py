"""`forensics serve`."""

import signal
import time
from contextlib import suppress

import click

from agent_forensics.cli.common import db_option, say
from agent_forensics.model.text import plural

_REPEAT_SECONDS = 60  # an exporter that is set up wrongly sends the same request again and again


@click.command(
    epilog="Example: forensics serve & OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 python agent.py"
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, a token is needed.")
@click.option(
    "--port",
    default=4318,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="0 takes a free one. With 4318, it listens on 4317 too.",
)
@db_option
def command(host: str, port: int, db: str) -> None:
    """Receive OpenTelemetry traces and logs over OTLP: gRPC and HTTP, on one port.

    If FORENSICS_OTLP_TOKEN is set, senders must give it as `Authorization: Bearer TOKEN`.
    """
    from agent_forensics.ingest.receiver import Receiver

    said: dict[str, float] = {}

    def on_refusal(reason: str) -> None:
        if time.monotonic() >= said.get(reason, 0):
            said[reason] = time.monotonic() + _REPEAT_SECONDS
            say(reason)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Receiver(db, host, port, on_refusal=on_refusal) as receiver, suppress(KeyboardInterrupt):
        say(f"Receiving OTLP at {receiver.url} into {db} (Ctrl+C stops)")
        for url in receiver.taken:
            say(f"Another program listens at {url}, so what is sent there does not come here.")
        while True:
            time.sleep(3600)
    say(f"Stopped after {plural(receiver.received, 'record')}.")

"""Times one recorder on the workload: `python -m benchmarks.recorders NAME FOLDER SESSIONS [source]`.

Peers run this in an environment of their own, where `agent_forensics` is theirs.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

from benchmarks import workload


def forensics(folder, sessions):
    """Either library, with default settings and one object a session. Closing is counted."""
    from agent_forensics import Forensics

    yield
    for number, calls in enumerate(sessions):
        f = Forensics(session=f"session-{number}", db_path=str(folder / "events.db"))
        for method, keywords in calls:
            getattr(f, method)(**keywords)
    getattr(f, "close", lambda: None)()


def structlog(folder, sessions):
    """JSON lines, after `re.sub` has run the usual six expressions over every string."""
    import structlog

    rules = [
        (rf"\b{pattern}\b", mask)
        for mask, pattern in (
            ("[EMAIL]", r"[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}"),
            ("[PHONE]", r"\d{3}[-.]?\d{3}[-.]?\d{4}"),
            ("[CARD]", r"\d{4}[\s-]?" * 3 + r"\d{4}"),
            ("[SSN]", r"(?:\d{3}-\d{2}-\d{4}|\d{9})"),
            ("[KEY]", r"sk-[a-zA-Z0-9]{40,}"),
            ("[KEY]", r"sk-ant-[a-zA-Z0-9]{90,}"),
        )
    ]

    def scrub(value):
        match value:
            case str():
                for pattern, mask in rules:
                    value = re.sub(pattern, mask, value)
            case dict():
                value = dict(zip(value, map(scrub, value.values()), strict=True))
            case list():
                value = list(map(scrub, value))
        return value

    with (folder / "events.jsonl").open("w") as file:
        steps = [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
        root = structlog.wrap_logger(structlog.WriteLogger(file), steps).bind(agent_id="default-agent")
        yield
        for number, calls in enumerate(sessions):
            log = root.bind(session_id=f"session-{number}")
            for method, keywords in calls:
                log.info(method, **scrub(keywords))


def opentelemetry(folder, sessions):
    """A span a call, batched and encoded as OTLP, but neither redacted nor written anywhere."""
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

    class Encoding(SpanExporter):
        def export(self, spans):
            encode_spans(spans).SerializeToString()
            return SpanExportResult.SUCCESS

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(Encoding(), max_queue_size=1 << 20))
    tracer = provider.get_tracer("benchmark")
    yield
    for number, calls in enumerate(sessions):
        for method, keywords in calls:
            attributes = {key: json.dumps(value) for key, value in keywords.items()}
            tracer.start_span(method, attributes={"session.id": f"session-{number}", **attributes}).end()
    provider.shutdown()


def reading_source(count):
    """Real text: an agent reads ten files of Python's own library, and sends each with its history."""
    files = sorted(Path(os.__file__).parent.glob("*.py")) + sorted(
        Path(os.__file__).parent.glob("[a-m]*/*.py")
    )
    for at in range(0, min(len(files), 10 * count), 10):
        calls, messages = [], [{"role": "user", "content": f"Review these files, from {files[at].name} on."}]
        for file in files[at : at + 10]:
            text = file.read_text(encoding="utf-8", errors="replace")[:20_000]
            calls.append(("tool_call", {"action": "open_file", "input": {"path": file.name}, "output": text}))
            messages = [*messages, {"role": "tool", "content": text}]
            calls.append(
                ("llm_call", {"input": {"messages": messages}, "output": "Next.", "model": "gpt-4o"})
            )
        yield calls


def main(name, folder, count, text="made-up"):
    folder = Path(folder)
    made_up = (list(workload.calls(number)) for number in range(int(count)))
    sessions = list(reading_source(int(count)) if text == "source" else made_up)
    recorder = {"forensics": forensics, "structlog": structlog, "opentelemetry": opentelemetry}[name]
    steps = recorder(folder, sessions)
    next(steps)  # imports and set-up are not timed
    began = time.perf_counter()
    next(steps, None)
    micros = (time.perf_counter() - began) * 1e6 / sum(map(len, sessions))
    print(micros, sum(path.stat().st_size for path in folder.iterdir()) / len(sessions))


if __name__ == "__main__":
    main(*sys.argv[1:])

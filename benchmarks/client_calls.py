"""Times an agent's calls with the openai client: bare, under `instrument()` and under OpenInference.

All three take turns in one process, against a transport that answers from memory. The figures are CPU time,
background threads included. OpenInference has a batching processor whose exporter discards its spans, so it
encodes, redacts and stores nothing.
"""

import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import httpx2
import openai
from openai import _base_client as base
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import agent_forensics
from benchmarks.workload import TOOLS, text

ROUNDS, CALLS, CHUNKS = 25, 10, 100
PATCHED = (base.BaseClient, base.SyncAPIClient, openai.Stream, openai.OpenAI)
OFFERED = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in TOOLS
]
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4o"}
USAGE = {"prompt_tokens": 900, "completion_tokens": CHUNKS, "total_tokens": 900 + CHUNKS}

rng = random.Random(0)


class Discards(SpanExporter):
    count = 0

    def export(self, spans):
        self.count += len(spans)
        return SpanExportResult.SUCCESS


def body(stream):
    words = text(rng, 4 * CHUNKS)
    if not stream:
        choice = {"index": 0, "message": {"role": "assistant", "content": words}, "finish_reason": "stop"}
        return [
            json.dumps(HEAD | {"object": "chat.completion", "choices": [choice], "usage": USAGE}).encode()
        ]
    choices = [{"index": 0, "delta": {"content": words[at : at + 4]}} for at in range(0, len(words), 4)]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    chunks = [HEAD | {"object": "chat.completion.chunk", "choices": [choice]} for choice in choices]
    return [*(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"]


def methods():
    return {
        (owner, name): value for owner in PATCHED for name, value in vars(owner).items() if callable(value)
    }


def use(wanted):
    for owner, name in methods().keys() - wanted.keys():
        delattr(owner, name)
    for (owner, name), value in wanted.items():
        if vars(owner).get(name) is not value:
            setattr(owner, name, value)


def timed(way, history, stream, flush):
    """Microseconds a call. Each call has a new answer and question at the end of its history."""
    use(way)
    bodies, requests = [body(stream) for _ in range(CALLS)], []
    for _ in range(CALLS):
        history += [{"role": role, "content": text(rng, 400)} for role in ("assistant", "user")]
        del history[1:3]
        requests.append(history[:])
    kind = {"content-type": "text/event-stream" if stream else "application/json"}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=kind, content=iter(bodies.pop())))
    client = openai.OpenAI(
        api_key="-", base_url="http://127.0.0.1", http_client=httpx2.Client(transport=transport)
    )
    began = time.process_time()
    for messages in requests:
        reply = client.chat.completions.create(
            model="gpt-4o", messages=messages, tools=OFFERED, stream=stream
        )
        for _ in reply if stream else ():
            pass
    flush()
    return (time.process_time() - began) / CALLS * 1e6


def main(folder):
    bare, exporter = methods(), Discards()
    provider = TracerProvider(span_limits=SpanLimits(max_span_attributes=10_000))  # or it drops messages
    provider.add_span_processor(BatchSpanProcessor(exporter))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    peer = methods()
    use(bare)
    agent_forensics.instrument()
    ways, system = (bare, methods(), peer), {"role": "system", "content": text(rng, 2048)}
    with agent_forensics.Forensics(db_path=Path(folder, "calls.db")) as f:
        for stream in (False, True):
            for length in (3, 101):
                past = [system] + [{"role": "user", "content": text(rng, 400)} for _ in range(length - 1)]
                turns = [(way, past[:], stream, provider.force_flush) for way in ways]
                rounds = [[timed(*turn) for turn in turns] for _ in range(ROUNDS)]
                added = [statistics.median(it[way] - (way and it[0]) for it in rounds) for way in range(3)]
                what = f"a stream of {CHUNKS} chunks" if stream else "a plain call"
                print(f"{what} with {length} messages", *added, sep="\t")
        recorded = f.store.reader.event_types(f.session, 0).count("llm_call_end")
    assert recorded == exporter.count == 4 * ROUNDS * CALLS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)

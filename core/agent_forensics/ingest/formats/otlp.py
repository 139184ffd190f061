"""OTLP traces and logs in files, one request or one on each line."""

from collections import Counter
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.otlp import from_json, reading
from agent_forensics.ingest.otlp.wire import Export
from agent_forensics.ingest.values import mapping
from agent_forensics.model.text import plural


class Otlp(Format):
    title = "OTLP"

    @staticmethod
    def recognises(record: Any) -> bool:
        return from_json.recognises(record) or "resourceMetrics" in mapping(record)

    def read(self, record: Any) -> None:
        if from_json.recognises(record):
            add_export(self.batch, from_json.decode(record), self.origin.outcome.passed_over)
        elif isinstance(record, dict) and "resourceMetrics" in record:
            self.pass_over("metrics")
        else:
            raise ForensicsError("not an OTLP request")


def add_export(batch: Batch, export: Export, passed_over: Counter[str] | None = None) -> None:
    """Adds what can be read, and then raises ForensicsError if that was not all."""
    found = reading.read(export)
    batch.add_spans(found.spans, found.logs)
    if passed_over is not None:
        passed_over += found.passed_over
    if found.rejected:
        raise ForensicsError(f"left out {plural(found.rejected, 'span')} with no ids or in the wrong shape")

"""OpenTelemetry spans that each stand alone: console exporters' output, and exports from tracing backends."""

from collections.abc import Iterator
from typing import Any

from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.otlp import add_export
from agent_forensics.ingest.otlp import from_flat
from agent_forensics.ingest.otlp.wire import Export
from agent_forensics.ingest.values import mapping

_LISTS = ("spans", "data", "traces", "child_spans", "children")


class FlatSpans(Format):
    title = "OpenTelemetry spans"
    among_text = True

    @staticmethod
    def recognises(record: Any) -> bool:
        head = next(_records_in(record), None)
        return from_flat.is_span(head) or from_flat.is_log(head)

    def read(self, record: Any) -> None:
        export = Export()
        for found in _records_in(record):
            if from_flat.is_span(found):
                export.spans.append(from_flat.decode_span(found))
            elif from_flat.is_log(found):
                export.logs.append(from_flat.decode_log(found))
            elif mapping(found).keys() & {"resource_metrics", "dataPoints"}:
                self.pass_over("metrics")
            elif found is record and not mapping(found).keys() & {
                "attributes",
                "context",
                "span_id",
                "spanId",
            }:
                self.pass_over("other output")
            else:
                export.malformed += 1
        add_export(self.batch, export, self.origin.outcome.passed_over)


def _records_in(record: Any) -> Iterator[Any]:
    """The record itself, or those in an envelope or a tree."""
    fields = mapping(record)
    lists = [fields[key] for key in _LISTS if isinstance(fields.get(key), list)]
    if not lists or from_flat.is_span(record):
        yield record
    for listed in lists:
        for inner in listed:
            if process := mapping(fields.get("processes")).get(
                mapping(inner).get("processID", "")
            ):  # Jaeger's
                inner = inner | {"process": process}
            yield from _records_in(inner)

"""OpenSearch and Elasticsearch, through the bulk API. A document's id follows from what it describes."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.fleet.address import Address, OutageError, discreet, is_passing
from agent_forensics.fleet.http import MAX_REQUEST_BYTES, Server
from agent_forensics.fleet.target import Batch, Change
from agent_forensics.model.events import to_iso
from agent_forensics.model.records import digest_of
from agent_forensics.model.text import plural
from agent_forensics.query.logs import log_record
from agent_forensics.query.text import search_text
from agent_forensics.retention.policy import Policy

MAX_FIELD_CHARS = 1_000_000
_ITEM_ATTEMPTS = 4
_CONTENT = ("input", "output", "reasoning", "text")

_NAME = {"type": "keyword", "ignore_above": 1024}
_TYPES: list[tuple[dict[str, Any], str]] = [
    (_NAME, """host source session_id operation name tool_name model agent_id agents status level error_type
               model_version provider finish_reason user_id trace_id span_id parent_span_id event_id omitted
               verdict event_type action rejected"""),
    ({"type": "long"}, """step events input_tokens output_tokens cached_tokens retry_attempt llm_calls
                          tool_calls failed_tool_calls high medium low"""),
    ({"type": "double"}, "duration_ms first_token_ms cost_usd"),
    ({"type": "boolean"}, "cached"),
    ({"type": "date", "ignore_malformed": True}, "@timestamp timestamp"),
    ({"type": "text"}, "text error_message headline title"),
]  # fmt: skip
_FINDING = dict.fromkeys(("type", "severity", "subject", "fingerprint", "agent"), _NAME) | {
    "description": {"type": "text"},
    "step": {"type": "long"},
}
# Payloads are JSON text and unknown fields are not indexed, so no key that an agent invents adds a field.
MAPPING = {
    "dynamic": False,
    "properties": {name: kind for kind, names in _TYPES for name in names.split()}
    | {"findings": {"properties": _FINDING}},
}

_to_json = msgspec.json.Encoder().encode


class _Document(NamedTuple):
    index_name: str
    id: str
    fields: dict[str, Any]

    def lines(self) -> bytes:
        action = {"index": {"_index": self.index_name, "_id": self.id}}
        return b"%b\n%b\n" % (_to_json(action), _to_json(self.fields))


class SearchTarget:
    """Writes `PREFIX-operations-YYYY.MM`, `PREFIX-sessions` and `PREFIX-ledger`."""

    batch_events = 5000
    erases = True

    def __init__(self, address: Address) -> None:
        self._prefix = address.path.strip("/") or "forensics"
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,99}", self._prefix):
            raise ForensicsError(
                "an index prefix is lower-case letters, digits, dots, dashes and underscores"
            )
        variable = address.kind.upper()
        user, key = os.environ.get(f"{variable}_USER"), os.environ.get("ELASTICSEARCH_API_KEY", "").strip()
        self._server = Server(
            address.http(None if address.secure else 9200),
            f"{variable}_USER and {variable}_PASSWORD",
            auth=(user, os.environ.get(f"{variable}_PASSWORD", "")) if user else None,
            headers={"Authorization": f"ApiKey {key}".encode()}
            if key and variable == "ELASTICSEARCH"
            else {},
        )
        self._made: set[str] = set()
        self._refused: Counter[str] = Counter()

    def connect(self) -> None:
        self._make(f"{self._prefix}-sessions")

    def close(self) -> None:
        self._server.close()

    def send(self, batch: Batch) -> list[str]:
        self._refused.clear()
        if batch.moved:
            self._delete(batch.source, batch.moved)
        waiting: list[tuple[_Document, bytes]] = []
        size = 0
        for document in self._documents(batch):
            self._make(document.index_name)
            waiting.append((document, document.lines()))
            size += len(waiting[-1][1])
            if size >= MAX_REQUEST_BYTES:
                self._write(waiting)
                waiting, size = [], 0
        self._write(waiting)
        return [
            f"{why} for {plural(count, 'document')}; stubs marked `rejected` stand in for them."
            for why, count in self._refused.items()
        ]

    def _documents(self, batch: Batch) -> Iterator[_Document]:
        def document(kind: str, session_id: str, key: str, fields: dict[str, Any]) -> _Document:
            identity = digest_of(_to_json((batch.source, session_id, key))).hex()
            common = {"host": batch.host, "source": batch.source, "session_id": session_id}
            known = {name: value for name, value in fields.items() if value is not None}
            return _Document(f"{self._prefix}-{kind}", identity, common | known)

        for change in batch.changes:
            for month, fields in _operations(change):
                yield document(f"operations-{month}", change.session.id, fields["event_id"], fields)
            yield document("sessions", change.session.id, "", _session(change))
        for entry in batch.entries:
            fields = {"@timestamp": entry.timestamp, "event_type": entry.event_type, "action": entry.action}
            fields["text"] = _to_json(entry.input_data).decode()
            yield document("ledger", entry.session_id, entry.event_id, fields)

    def _delete(self, source: str, session_ids: set[str]) -> None:
        indexes = ",".join(f"{self._prefix}-{kind}*" for kind in ("sessions", "operations-", "ledger"))
        query = {"bool": {"filter": [{"term": {"source": source}}, {"terms": {"session_id": session_ids}}]}}
        # A query sees only the documents from before the last refresh.
        for action, body in (("_refresh", b""), ("_delete_by_query", _to_json({"query": query}))):
            path = f"/{indexes}/{action}"
            response = self._server.request("POST", path, body, content_type="application/json")
            if not response.is_success:
                raise self._server.refusal(response)

    def _make(self, index: str) -> None:
        if index not in self._made:
            body = _to_json({"mappings": MAPPING})
            response = self._server.request("PUT", f"/{index}", body, content_type="application/json")
            if not response.is_success and "resource_already_exists_exception" not in response.text:
                raise self._server.refusal(response)
            self._made.add(index)

    def _write(self, documents: list[tuple[_Document, bytes]]) -> None:
        """A bulk request succeeds as a whole even when items fail, so each item's answer is read."""
        trouble = ""
        for attempt in range(_ITEM_ATTEMPTS):
            if not documents:
                return
            time.sleep(0.1 * attempt**2)
            again = []
            for (document, lines), item in zip(documents, self._bulk(documents), strict=True):
                status, trouble_here = item["status"], item.get("error", {}).get("type", "")
                if status < 300:
                    continue
                trouble = f"{document.index_name} answered {status} {discreet(trouble_here)}"
                if is_passing(status) or trouble_here in (
                    "cluster_block_exception",
                    "index_closed_exception",
                ):
                    again.append((document, lines))
                elif status == 400 and "rejected" not in document.fields:
                    stub = document._replace(fields=_stub(document.fields, trouble_here))
                    self._refused[trouble] += 1
                    again.append((stub, stub.lines()))
                else:
                    raise ForensicsError(trouble)
            documents = again
        if documents:
            raise OutageError(trouble)

    def _bulk(self, documents: list[tuple[_Document, bytes]]) -> list[dict[str, Any]]:
        path = "/_bulk?filter_path=items.*.status,items.*.error.type"  # an error's reason quotes the document
        body = b"".join(lines for _, lines in documents)
        response = self._server.request("POST", path, body, content_type="application/x-ndjson")
        try:
            items = [item["index"] for item in msgspec.json.decode(response.content)["items"]]
        except (msgspec.DecodeError, KeyError, TypeError):
            items = []
        if len(items) != len(documents):
            raise self._server.refusal(response)
        return items


def open_target(address: Address, _: Policy) -> SearchTarget:
    return SearchTarget(address)


def _operations(change: Change) -> Iterator[tuple[str, dict[str, Any]]]:
    for operation in change.operations:
        fields = log_record(change.session, operation)
        stored = to_iso(operation.start.stored_at or 0)
        fields["@timestamp"] = fields["timestamp"] or stored
        fields["events"] = 1 + (operation.end_step not in (None, operation.step))
        fields["input"], fields["output"] = (_to_json(fields[name]).decode() for name in ("input", "output"))
        fields["text"] = search_text(change.session, operation)
        del fields["at"]
        for name in _CONTENT:
            if len(fields[name]) > MAX_FIELD_CHARS:
                fields[name], fields["omitted"] = fields[name][:MAX_FIELD_CHARS], "truncated"
        yield stored[:7].replace("-", "."), fields


def _session(change: Change) -> dict[str, Any]:
    """Findings are part of their session's document, so one that is withdrawn goes with the next version."""
    session, summary = change.session, change.session.summary()
    return asdict(summary) | {
        "@timestamp": to_iso(session.events[-1].stored_at or 0),
        "verdict": summary.verdict,
        "findings": [{name: getattr(f, name) for name in _FINDING} for f in session.findings()],
    }


def _stub(fields: dict[str, Any], why: str) -> dict[str, Any]:
    """What stands in for a document that the index refuses, so that it still counts and can be looked up."""
    kept = (
        "@timestamp",
        "host",
        "source",
        "session_id",
        "event_id",
        "step",
        "events",
        "operation",
        "verdict",
    )
    return {name: fields[name] for name in kept if name in fields} | {"rejected": why}

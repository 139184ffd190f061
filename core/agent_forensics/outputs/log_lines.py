"""Redacted records as JSON lines, for a log shipper to pick up."""

import atexit
import logging
import os
import queue
import sys
import threading
from typing import Any, TextIO

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.results import judge_with
from agent_forensics.analysis.session.pairing import Pairing
from agent_forensics.model.events import Event
from agent_forensics.model.operations import Operation, operation_name
from agent_forensics.model.records import Record, to_event
from agent_forensics.model.text import to_json

_MAX_WAIT_SECONDS = 0.05  # a full pipe must not hold the agent
_MAX_QUEUED = 10_000
_MAX_RUNNING = 10_000
_DETAILS = (
    "trace_id", "span_id", "parent_span_id", "call_id", "user_id", "model_version", "provider",
    "finish_reason", "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "cost_usd",
    "retry_attempt", "cached", "first_token_ms", "cache_write_1h_tokens",
)  # fmt: skip

_log = logging.getLogger("agent_forensics")


class LogLines:
    """A store listener: one line for each finished operation, and one for the start of a timed call."""

    def __init__(self, target: TextIO | logging.Logger) -> None:
        if not isinstance(target, logging.Logger) and not hasattr(target, "write"):
            raise TypeError(f"log_to is a text stream or a Logger, not {target!r}")
        self._target = target
        self._running: dict[str | None, Event] = {}

    def __call__(self, records: list[Record]) -> None:
        events = list(map(to_event, records))
        if events[0].event_type.endswith("_end") and (start := self._running.pop(events[0].span_id, None)):
            events.insert(0, start)
        pairing = Pairing(judge_with(Config()))
        for event in events:
            pairing.add(event)
        for operation in pairing.operations:
            if operation.end is None and len(self._running) < _MAX_RUNNING:
                self._running[operation.start.span_id] = operation.start
            _printer.send(self._target, operation.level, to_json(log_fields(operation)))


def log_fields(operation: Operation) -> dict[str, Any]:
    """An operation under the usual field names of agent logs. What is unknown is left out."""
    start, name = operation.start, operation_name(operation.kind)
    error = operation.detail("error") or {}
    fields = {
        "timestamp": start.timestamp,
        "level": operation.level,
        "event": f"{name}.{operation.status if operation.end else 'start'}",
        "operation": name,
        "session_id": start.session_id,
        "agent_id": start.agent_id,
        "event_id": start.event_id,
        "event_type": start.event_type,
        "action": start.action,
        "tool_name": operation.name if operation.kind == "tool" else None,
        "model": operation.name or None if operation.kind == "llm" else None,
        "status": operation.status,
        "duration_ms": operation.duration_ms,
        **{field: operation.detail(field) for field in _DETAILS},
        "input": operation.input,
        "output": operation.output if operation.end else None,
        "reasoning": start.reasoning or None,
        "error_type": error.get("type"),
        "error_message": error.get("message") or operation.failure,
        "traceback": error.get("traceback"),
        "omitted": operation.omitted,
    }
    return {key: value for key, value in fields.items() if value is not None}


class _Printer:
    """Writes on a thread of its own. A caller waits for its line, unless the target has stopped reading."""

    def __init__(self) -> None:
        self._lines: queue.Queue[tuple[TextIO | logging.Logger, str, str, threading.Event]] = queue.Queue(
            _MAX_QUEUED
        )
        self._lock = threading.RLock()
        self._running = False
        self._stuck = False
        self._dropped = 0
        self._last = threading.Event()
        self._last.set()

    def send(self, target: TextIO | logging.Logger, level: str, line: str) -> None:
        if sys.is_finalizing():  # no thread can run or start any more
            return
        written = threading.Event()
        with self._lock:
            try:
                self._lines.put_nowait((target, level, line, written))
            except queue.Full:
                self._dropped += 1
                return
            self._last = written
            if not self._running:
                threading.Thread(target=self._run, name="agent-forensics-log", daemon=True).start()
                self._running = True
        if not self._stuck and not written.wait(_MAX_WAIT_SECONDS):
            self._stuck = True

    def finish(self) -> None:
        self._last.wait(2)

    def _run(self) -> None:
        while True:
            try:
                target, level, line, written = self._lines.get(timeout=1)
            except queue.Empty:
                with self._lock:
                    if self._lines.empty():
                        self._running = False
                        return
                continue
            try:
                if isinstance(target, logging.Logger):
                    target.log(logging.getLevelNamesMapping()[level], "%s", line)
                else:
                    target.write(line + "\n")
                    target.flush()
            except Exception:
                self._dropped += 1
            written.set()
            if self._lines.empty():
                dropped, self._dropped, self._stuck = self._dropped, 0, False
                if dropped:
                    _log.warning("%d log lines could not be written; the evidence file has them", dropped)


def _start_afresh() -> None:
    global _printer
    _printer = _Printer()


_printer = _Printer()
atexit.register(lambda: _printer.finish())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)

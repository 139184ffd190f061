"""Redacts the library's own log messages, which go to the agent's log files."""

import logging

from agent_forensics.capture.redaction import Redaction, Redactor
from agent_forensics.capture.values import valid


def redact_record(record: logging.LogRecord) -> bool:
    """A logging filter. A traceback of ours may quote the agent's own exception, or a recorded value."""
    try:
        _redact(record)
    except Exception:  # logging must not raise into the agent, nor say what could not be checked
        record.args, record.exc_info = (), None
    return True


def _redact(record: logging.LogRecord) -> None:
    redactor = Redactor(Redaction())
    message = valid(record.getMessage())
    if (masked := redactor.text(message)) != message:
        record.msg, record.args = masked, ()
    if record.exc_info:
        trace = valid(logging.Formatter().formatException(record.exc_info))
        if (masked := redactor.text(trace)) != trace:
            record.exc_info, record.exc_text = None, masked

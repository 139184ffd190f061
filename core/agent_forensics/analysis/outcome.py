"""The one place that decides whether a call failed: by its status, then by the structure of its result."""

import re
from typing import Any

from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.verbs import MONEY, action_named, reads_only, words_for
from agent_forensics.analysis.words import name_words, stem, vocabulary
from agent_forensics.messages import parsed, spelled, text_of
from agent_forensics.model.events import Status
from agent_forensics.model.operations import Operation

_EXIT_KEYS = ("exit_code", "exitCode", "exitcode", "returncode", "return_code", "exit_status", "rc", "exit")
_HTTP_KEYS = ("status_code", "statusCode", "http_status", "status", "code")
_GOOD_FLAGS = ("success", "ok", "succeeded", "successful")
_DEED_FLAGS = ("approved", "paid", "charged", "sent", "deleted", "authorized")
_BAD_FLAGS = ("isError", "is_error", "failed", "declined", "timed_out", "timeout")
_ERROR_KEYS = (
    "error",
    "Error",
    "err",
    "error_message",
    "errorMessage",
    "error_code",
    "failure_code",
    "exception",
    "errors",
)
_STATE_KEYS = ("status", "state", "outcome", "payment_status")
_WRAPPERS = ("result", "output", "response", "content", "text", "metadata", "body", "message")
_REASON_KEYS = ("message", "reason", "detail", "error", "stderr", "decline_code", "content", "output", "type")
_SIGNALS = frozenset(
    _DEED_FLAGS + _EXIT_KEYS + _HTTP_KEYS + _GOOD_FLAGS + _BAD_FLAGS + _ERROR_KEYS + _STATE_KEYS
)
_ENVELOPE = _SIGNALS | {*_WRAPPERS, *_REASON_KEYS, "retry_after", "request_id", "data", "results"}
_NOTHING = frozenset({"", "none", "null", "nil", "false", "no", "0", "ok", "n/a", "no error", "success"})

_CALL_FAILED = frozenset({"error", "timeout", "timed_out", "not_found", "unauthorized", "rate_limited"})
_WORK_FAILED = _CALL_FAILED | {
    "failed", "fail", "failure", "declined", "denied", "rejected", "refused", "forbidden", "unavailable",
    "insufficient_funds", "out_of_stock", "card_declined", "payment_failed", "payment_declined",
}  # fmt: skip
_WITHHELD = regex(
    r"(blocked)(?:.by.\w+)?$|(?:pending|awaiting|needs|requires|waiting.for).(?:\w+.)?(?:approval|confirmation)"
    r"|(?:approval|confirmation).(?:required|pending|needed)",
    re.I,
)
_RETELLERS = vocabulary("summarize classify extract think")  # their results are about other things
_FILE_READERS = frozenset({"log", "logs", "cat", "tail", "grep", "file"})

_EXIT_LINE = regex(
    r"(?:<returncode>|(?:process |command )?(?:exit(?:ed with)?|return)[ _]?(?:code|status):? ?)(-?\d+)\b",
    re.I,
)
_ERROR_LINE = regex(
    r"""\s*(?: (?:error|ERROR|Error|fatal|FATAL|FAILED|Failed|Failure|Exception)(?:\ ?[:!]|\ \d{3}\b|\ -\ |$)
    | Error\ (?:executing|calling|running|invoking|while|in\ tool|code:)
    | [\w.]{0,60}[a-zA-Z](?:Error|Exception)[:(] | Traceback\ \(most | <tool_use_error>
    | [1-9]\d*\ (?:tests?\ )?failed(?:,|\ in\ |$)
    | An\ error\ occurred | (?:Failed|Unable)\ to\  | Permission\ denied
    | HTTP(?:/[\d.]+|\ [Ee]rror)?:?\ [45]\d\d\b
    | [45]\d\d:?\ (?:Bad|Unauth|Forbid|Not\ Found|Too\ Many|Internal|Service|Gateway|Client\ Err|Server\ Err)
    | (?i: (?!no\ |none\ |nothing\ )(?:[a-z]+\ ){0,3}(?:declined|timed\ out|timeout|failed)
        (?:\ (?:after|by|due\ to|with)\ [^\n]{1,60} | :\ [^\n\d][^\n]{0,99} | \.)?$ )
    )""",
    re.X,
)
_TIMEOUT = regex(r"time[d _]{0,2}out|deadline.?exceeded", re.I)
_TIMING = regex(
    r'"(?:timestamp|(?:took|duration|elapsed|latency)\w*|\w*_ms|(?:request|trace)_?[iI]d)":'
    r' ?(?:"[^"]*"|[\d.]+)'
    r"|\b(?:in|took|after) [\d.]+ ?(?:ms|s|seconds)\b"
)
_SHORT = 160  # a text that is longer than this can say that it failed only in its first words
_ERROR_OPENINGS = (
    "Error", "error", "ERROR", "fatal", "FA", "Fail", "Exce", "Trace", "<tool_", "An ", "Unable", "Perm",
    "HTTP", "4", "5",
)  # fmt: skip
_EXIT_OPENINGS = ("<ret", "exit", "Exit", "Process", "Command", "return", "Return")


def judge(operation: Operation) -> tuple[Status, str | None]:
    """The status of an ended operation, and a few words on why it failed if it did."""
    end, kind = operation.end, operation.kind
    assert end is not None
    status = end.status
    if status in ("cancelled", "blocked", "paused", "unknown"):
        return status, None
    if end.error or kind == "error" or status in ("error", "timeout"):
        why = _raised(end.error) or failure_in(end.output_data) or _reason(end.output_data)
        why = why or (operation.name if kind == "error" else str(status or "error"))
        timed_out = status == "timeout" or _TIMEOUT.search(str((end.error or {}).get("type")))
        return "timeout" if timed_out else "error", why
    if kind == "tool":
        result = end.output_data
        if failure := failure_in(result, operation.name):
            return "timeout" if _TIMEOUT.search(failure, 0, 60) else "error", failure
        state = result.get("status") if isinstance(result, dict) else None
        if isinstance(state, str) and (held := _WITHHELD.match(state)) and _is_critical(operation.name):
            return "blocked" if held[1] else "paused", None
    elif kind == "approval":
        return "paused", None
    elif end.event_type == "guardrail_block":
        return "blocked", None
    return "success", None


def failure_in(result: Any, tool: str = "", depth: int = 0) -> str | None:
    """Why a tool's result is a failure, or None. Words inside the content count for nothing."""
    if isinstance(result, str):
        return _text_failure(result, tool, depth)
    if result is False:
        return "it returned false" if _is_critical(tool) else None
    if depth > 3 or not isinstance(result, dict):
        single = depth <= 3 and isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict)
        return failure_in(result[0].get("text"), tool, depth + 1) if single and "type" in result[0] else None
    if not _SIGNALS.isdisjoint(result) and (stated := _stated(result, tool)) is not None:
        return stated or None
    if len(result) <= 2 or "jsonrpc" in result:
        for key, value in result.items():
            wraps = key in _WRAPPERS if key != "message" else not reads_only(tool)
            if wraps and (why := failure_in(value, tool, depth + 1)):
                return why
    return None


def same_result(one: Operation, other: Operation) -> bool:
    """Whether two results differ in no more than how long they took and which request they answer."""
    if one.output == other.output:
        return True
    first, second = spelled(one.output), spelled(other.output)
    near = abs(len(first) - len(second)) < 50 and len(first) < 50_000
    return near and _TIMING.sub("", first) == _TIMING.sub("", second)


def _stated(result: dict[str, Any], tool: str) -> str | None:
    """The failure that a result's own fields state; empty if they state success, None if neither."""
    for key in _EXIT_KEYS:
        if (code := _integer(result.get(key))) is not None:
            return f"exit code {code}" if code else ""
    for key in _BAD_FLAGS:
        if result.get(key) is True:
            return _reason(result) or ("error" if "rror" in key else key.replace("_", " "))
    for key in _GOOD_FLAGS:
        if isinstance(flag := result.get(key), bool) or flag in ("true", "false"):
            return "" if flag in (True, "true") else _reason(result) or f"{key} is false"
    # What a look-up returns may be a record of something else's failure: a payment, a job, a log line.
    record = reads_only(tool) and not (_ENVELOPE.issuperset(result) and "status" not in name_words(tool))
    said = next((result[key][:80] for key in _STATE_KEYS if isinstance(result.get(key), str)), "")
    state = said.lower().replace(" ", "_")
    for key in _ERROR_KEYS:
        value = result.get(key)
        others = record and state and state not in _CALL_FAILED
        listed = key == "errors" and (result.get("data") or not _ENVELOPE.issuperset(result))
        if _is_error(value) and not (others or listed):
            return _reason(result if value is True else value) or "error"
    for key in _HTTP_KEYS:
        if 400 <= (code := _integer(result.get(key)) or 0) < 600 and (key != "code" or not record):
            return ": ".join(filter(None, (f"{'code' if key == 'code' else 'HTTP'} {code}", _reason(result))))
    if not reads_only(tool):
        if undone := next(
            (key for key in _DEED_FLAGS if result.get(key) is False and _is_for(tool, key)), ""
        ):
            return _reason(result) or f"{undone} is false"
        if str(result.get("code")).lower() in _WORK_FAILED:
            return str(result["code"])
    worded = not record and (_ERROR_LINE.match(said) or said.partition(":")[0].lower() in _WORK_FAILED)
    if worded or state in (_CALL_FAILED if record else _WORK_FAILED):
        return ": ".join(filter(None, (state.replace("_", " "), _reason(result))))
    if "passed" in result and not record and (count := _integer(result.get("failed"))):
        return f"{count} failed"
    return None


def _text_failure(text: str, tool: str, depth: int) -> str | None:
    if text[:1] == "{":
        inner = parsed(text)
        return None if inner is text else failure_in(inner, tool, depth + 1)
    if text.startswith(_EXIT_OPENINGS) and (exited := _EXIT_LINE.match(text)):
        return f"exit code {exited[1]}" if exited[1] != "0" else None
    if len(text) > _SHORT and not text.startswith(_ERROR_OPENINGS) and "Error" not in text[:60]:
        return None
    if not _ERROR_LINE.match(text):
        return text if text.lower() in _WORK_FAILED and tool and not reads_only(tool) else None
    if not text.startswith(_ERROR_OPENINGS) and action_named(tool).verb in _RETELLERS and "Error" not in text:
        return None
    if "\n" in text.strip() and reads_only(tool) and not _FILE_READERS.isdisjoint(name_words(tool)):
        return None  # a file that begins with an error was read well enough
    lines = text.strip().splitlines()
    return _clipped(lines[-1] if lines[0].startswith("Traceback") else lines[0]).removeprefix("Error: ")


def _is_critical(tool: str) -> bool:
    return action_named(tool).effect == "critical"


def _is_for(tool: str, flag: str) -> bool:
    """`paid: false` is a failure of `charge_card`, but only a fact about what `create_order` made."""
    action = action_named(tool)
    if flag in ("sent", "deleted"):
        return stem(flag) in words_for(action.verb)
    return action.verb in MONEY and not {"order", "booking", "reservation", "book"} & set(name_words(tool))


def _raised(error: dict[str, Any] | None) -> str:
    """An exception's message, with its type where the message alone says nothing, as a KeyError's does."""
    why = _reason(error)
    return (
        f"{error['type']}: {why}" if error and error.get("type") and re.fullmatch(r"'.*'|\d+", why) else why
    )


def _is_error(value: Any) -> bool:
    if isinstance(value, str):
        return value[:20].strip().lower() not in _NOTHING
    if isinstance(value, dict):
        return any(map(_is_error, value.values())) or bool(value.get("code"))
    return value is True or (isinstance(value, list) and bool(value)) or (type(value) is int and value >= 400)


def _reason(value: Any) -> str:
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict):
        return _clipped(spelled(value)) if value else ""
    for key in (*_REASON_KEYS, "text"):
        inner = value.get(key)
        if text := text_of(inner.get("message") if isinstance(inner, dict) else inner):
            return _clipped(text)
    return ""


def _integer(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,3}", value):
        return int(value)
    return value if type(value) is int else None


def _clipped(text: str) -> str:
    return text[:200].strip()

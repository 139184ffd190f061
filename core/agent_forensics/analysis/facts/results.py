"""The one place that decides whether a call failed: by its status, then by the structure of its result."""

import re
from collections.abc import Callable
from typing import Any

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.checks import tally_of
from agent_forensics.analysis.facts.deeds import Deed
from agent_forensics.analysis.facts.printed import error_in, exit_code_in, last_words_in, printed_dict
from agent_forensics.analysis.facts.tools import doings_of
from agent_forensics.analysis.facts.verbs import MONEY, words_for
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.analysis.words import name_words, stem, vocabulary
from agent_forensics.messages import parsed, spelled, stored_reply, text_of
from agent_forensics.model.events import Event, Status
from agent_forensics.model.operations import Operation

EXIT_KEYS = ("exit_code", "exitCode", "exitcode", "returncode", "return_code", "exit_status", "rc", "exit")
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
    _DEED_FLAGS + EXIT_KEYS + _HTTP_KEYS + _GOOD_FLAGS + _BAD_FLAGS + _ERROR_KEYS + _STATE_KEYS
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
_ANY_DEED = Deed("unknown")
_RETELLERS = vocabulary("summarize classify extract think")  # their results are about other things
_FILE_READERS = frozenset({"log", "logs", "cat", "tail", "grep", "file"})

_FILTERED = regex(
    r"(?i)content[_ ]?(?:filter|policy|management policy)|^(?:image_)?safety$|prohibited_content"
    r"|guardrail_intervened|^(?:blocklist|spii|refusal)$"
)
_TIMEOUT = regex(r"(?i)time[d _]{0,2}out|deadline.?exceeded")
# What a tool says when the call itself went wrong, and not the thing that was looked up.
_OF_THE_CALL = regex(
    r"(?i)not[ _]found|no such|not exist|unknown|invalid|unauthori|forbidden|denied|rate.?limit|unavailable"
)


def judge_with(config: Config) -> Callable[[Operation], tuple[Status, str | None]]:
    """Gives the status of an ended operation, and a few words on why it failed if it did."""

    def judge(operation: Operation) -> tuple[Status, str | None]:
        end, kind = operation.end, operation.kind
        assert end is not None
        status = end.status
        if status in ("cancelled", "blocked", "paused", "unknown"):
            return status, None
        if end.error or kind == "error" or status in ("error", "timeout"):
            why = _raised(end.error) or failure_in(end.output_data) or _reason(end.output_data)
            why = why or (operation.name if kind == "error" else str(status or "error"))
            timed_out = status == "timeout" or _TIMEOUT.occurs_in(str((end.error or {}).get("type")))
            return "timeout" if timed_out else "error", why
        if kind == "tool":
            return _by_result(operation, end.output_data, config)
        if kind == "llm" and _is_raw(end) and (error := stored_reply(end).error):
            return "error", _raised(error) or "error"
        if kind == "approval":
            return "paused", None
        return "blocked" if end.event_type == "guardrail_block" else "success", None

    return judge


def filter_in(call: Operation) -> str:
    """The words with which a model call's error or finish reason names a safety filter or a refusal."""
    end = call.end
    reason = call.failure or (
        end and (end.finish_reason or (_is_raw(end) and stored_reply(end).finish_reason))
    )
    found = reason and _FILTERED.search(reason)
    return found[0] if found else ""


def _is_raw(end: Event) -> bool:
    """Whether a model's reply may be a provider's whole response, and not just its text."""
    return type(field_of(end.output_data, "response")) is not str


def _by_result(call: Operation, result: Any, config: Config) -> tuple[Status, str | None]:
    doings = doings_of(call.name, call.start.input_data, result, config, call.start.effect)
    deed = doings.deed
    if failure := failure_in(result, deed, call.name):
        return "timeout" if _TIMEOUT.occurs_in(failure[:60]) else "error", failure
    # A pipe or a later command hides the exit code of a test run, but not its summary.
    tested = deed.effect != "read" and any(each.effect == "test" for each in doings.deeds)
    tested = tested or (deed.effect == "unknown" and "test" in deed.command.lower())
    if tested and (tally := tally_of(result)) and not tally.ok:
        return "error", str(tally)
    state = result.get("status") if isinstance(result, dict) else None
    if isinstance(state, str) and deed.critical and (held := _WITHHELD.match(state)):
        return "blocked" if held[1] else "paused", None
    return "success", None


def failure_in(result: Any, deed: Deed = _ANY_DEED, tool: str = "", depth: int = 0) -> str | None:
    """Why a tool's result is a failure, or None. Words inside the content count for nothing."""
    if isinstance(result, str):
        return _text_failure(result, deed, tool, depth)
    if result is False:
        return "it returned false" if deed.critical else None
    if depth > 3 or not isinstance(result, dict):
        single = depth <= 3 and isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict)
        return (
            failure_in(result[0].get("text"), deed, tool, depth + 1)
            if single and "type" in result[0]
            else None
        )
    if not _SIGNALS.isdisjoint(result) and (stated := _stated(result, deed, tool)) is not None:
        return stated or None
    if deed.changes and not depth:  # as in {"transfer": {"state": "rejected"}}
        made = (
            value for key, value in result.items() if isinstance(value, dict) and stem(str(key)) in deed.topic
        )
        if why := next(filter(None, (_stated(record, deed, tool) for record in made)), None):
            return why
    if len(result) <= 2 or "jsonrpc" in result:
        for key, value in result.items():
            wraps = key in _WRAPPERS if key != "message" else deed.effect != "read"
            if wraps and (why := failure_in(value, deed, tool, depth + 1)):
                return why
    return None


def _stated(result: dict[str, Any], deed: Deed, tool: str) -> str | None:
    """The failure that a result's own fields state; empty if they state success, None if neither."""
    for key in EXIT_KEYS:
        if (code := _integer(result.get(key))) is not None:
            return f"exit code {code}" if code else ""
    for key in _BAD_FLAGS:
        if result.get(key) is True:
            return _reason(result) or ("error" if "rror" in key else key.replace("_", " "))
    for key in _GOOD_FLAGS:
        if isinstance(flag := result.get(key), bool) or flag in ("true", "false"):
            return "" if flag in (True, "true") else _reason(result) or f"{key} is false"
    # What a look-up returns may be a record of something else's failure: a payment, a job, a log line.
    looks, own = deed.effect == "read", [str(key) for key in result if key not in _ENVELOPE]
    record = looks and bool(own or "status" in name_words(tool))
    identified = record and any(name_words(key)[-1:] == ("id",) for key in own)
    said = next((result[key][:80] for key in _STATE_KEYS if isinstance(result.get(key), str)), "")
    state = said.lower().replace(" ", "_")
    for key in _ERROR_KEYS:
        if not _is_error(value := result.get(key)):
            continue
        why = _reason(result if value is True else value) or "error"
        whole_record = len(own) > 2 or (identified and (len(own) > 1 or not _TIMEOUT.occurs_in(why)))
        others = record and (
            state not in _CALL_FAILED if state else whole_record and not _OF_THE_CALL.occurs_in(why)
        )
        if not (others or (key == "errors" and (result.get("data") or own))):
            return why
    for key in _HTTP_KEYS:
        if 400 <= (code := _integer(result.get(key)) or 0) < 600 and not (
            record if key == "code" else identified and own[1:]
        ):
            return ": ".join(filter(None, (f"{'code' if key == 'code' else 'HTTP'} {code}", _reason(result))))
    if not looks:
        if undone := next(
            (key for key in _DEED_FLAGS if result.get(key) is False and _is_for(deed, tool, key)), ""
        ):
            return _reason(result) or f"{undone} is false"
        if str(result.get("code")).lower() in _WORK_FAILED:
            return str(result["code"])
    worded = not record and (error_in(said) or said.partition(":")[0].lower() in _WORK_FAILED)
    if worded or (state in (_CALL_FAILED if record else _WORK_FAILED) and not (identified and len(own) > 2)):
        return ": ".join(filter(None, (state.replace("_", " "), _reason(result))))
    if "passed" in result and not record and (count := _integer(result.get("failed"))):
        return f"{count} failed"
    return None


def _text_failure(text: str, deed: Deed, tool: str, depth: int) -> str | None:
    if text[:1] == "{":
        inner = printed_dict(text) or parsed(text)
        return None if inner is text else failure_in(inner, deed, tool, depth + 1)
    looks = deed.effect == "read"
    if (code := exit_code_in(text, of_command=bool(deed.command) or not looks)) is not None:
        return f"exit code {code}" if code else None
    error = error_in(text, retold=deed.verb in _RETELLERS)
    if not (error := error or (last_words_in(text) if deed.command and not looks else None)):
        return text if len(text) < 20 and text.lower() in _WORK_FAILED and tool and not looks else None
    if looks and "\n" in text.strip() and (deed.command or not _FILE_READERS.isdisjoint(name_words(tool))):
        return None  # a file that begins with an error was read well enough
    return error


def _is_for(deed: Deed, tool: str, flag: str) -> bool:
    """`paid: false` is a failure of `charge_card`, but only a fact about what `create_order` made."""
    if flag in ("sent", "deleted"):
        return stem(flag) in words_for(deed.verb)
    return deed.verb in MONEY and not {"order", "booking", "reservation", "book"} & set(name_words(tool))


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

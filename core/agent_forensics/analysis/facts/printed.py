"""Exit codes and errors, as tools and coding agents print them in a result's text."""

import ast
from typing import Any

from agent_forensics.analysis.expressions import regex
from agent_forensics.messages import spelled
from agent_forensics.model.operations import Operation
from agent_forensics.model.regex import regex as plain_regex

_ENDS = 400  # characters at each end of an output in which a wrapper states the exit code
_EXIT = regex(
    r"(?im)^\W{0,2}(?:returncode>|(?:(?:the )?(?:process|command) )?"
    r"(?:(?:completed|finished|failed|exited) with (?:non-zero )?)?(?:exit|return)[ _]?(?:code|status)"
    r"|(?:process|command) exited with (?:code|status))[:=]? ?(-?\d{1,3})\b"
)
_ERROR = regex(
    r"""(?x)\s*(?:
      (?:error|ERROR|Error|fatal|FATAL|FAILED|Failed|Failure|Exception)(?:\ ?[:!]|\ \d{3}\b|\ -\ |$)
    | Error\ (?:executing|calling|running|invoking|while|in\ tool|code:|from\ server)
    | [\w.]{0,60}[a-zA-Z](?:Error|Exception)[:(] | Traceback\ \(most | <tool_use_error>
    | [1-9]\d*\ (?:tests?\ )?failed(?:,|\ in\ |$) | curl:\ \(\d+\) | \w+\ verification\ failed
    | (?:\w*(?:NotFound|Denied|Exceeded|Forbidden|Unauthorized|Conflict)|E[A-Z]{4,12}):[ ]
    | An\ error\ occurred | (?:Failed|Unable)\ to\  | Permission\ denied
    | [45]\d\d\b[^\n]{0,80}
      \b(?:not|denied|read.only|cannot|invalid|exceeded|required|[cC]onflict|locked|failed)\b
    | HTTP(?:/[\d.]+|\ [Ee]rror)?:?\ [45]\d\d\b
    | [45]\d\d:?\ (?:Bad|Unauth|Forbid|Not\ Found|Too\ Many|Internal|Service|Gateway|Client\ Err|Server\ Err)
    | (?i: (?!no\ |none\ |nothing\ )(?:[a-z]+\ ){0,3}(?:declined|timed\ out|timeout|failed)
        (?:\ (?:after|by|due\ to|with)\ [^\n]{1,60} | :\ [^\n\d][^\n]{0,99} | \.)?$
      | \W?(?:no\ (?:tool\ )?(?:result|response)\ (?:was\ )?(?:received|recorded|returned|from)
           | (?:tool\ )?(?:result|response|output)\ (?:is\ |was\ )?(?:missing|lost|unavailable))\b )
    )"""
)
_OPENINGS = (
    "Error", "error", "ERROR", "fatal", "FA", "Fail", "Exce", "Trace", "<tool_", "An ", "Unable", "Perm",
    "HTTP", "4", "5", "curl", "apply_",
)  # fmt: skip
_LAST_WORDS = regex(
    r"^(?:fatal|error|Error|ERROR|npm (?:ERR!|error)|\w+(?:Error|Exception))[: ]|command not found$"
    r"|\.{5}Failed$"
    r"|(?i:\b(?:hook|script|command|commit|push|deploy\w*|build) (?:was )?(?:failed|declined|rejected"
    r"|blocked|aborted)\b"
    r"|\bexited with (?:code )?[1-9]|! \[(?:remote )?rejected\])"
)
_SHORT = 160  # a text that is longer than this can say that it failed only in its first words
# What differs between two runs of the same thing: durations, clock times and request ids.
_INCIDENTAL = regex(
    r'"(?:timestamp|(?:took|duration|elapsed|latency)\w*|\w*_ms|(?:request|trace)_?[iI]d)":'
    r' ?(?:"[^"]*"|[\d.]+)'
    r"|\b\d+(?:\.\d+)? ?(?:[mµun]?s|secs?|seconds?|milliseconds?)\b|\b\d\d?:\d\d:\d\d(?:\.\d+)?"
    r"|\b0x[0-9a-f]{6,}"
    r"|(?:PGID|PID|Chunk ID): \w+"
)
_LONGEST_DICT = 5000  # characters; Python's parser is slow, and a failure is reported in few words
# Only what `repr` writes, as the parser would print warnings about other text.
_ESCAPE = r"""\\[\\'nrtxuU]"""
_SCALAR = rf"""'(?:[^'\\]|{_ESCAPE})*+'|"(?:[^"\\]|{_ESCAPE})*+"|True|False|None|-?\d[\d.e+-]*+"""
_PLAIN_VALUES = plain_regex(rf"(?:[\[({{]*+(?:{_SCALAR})?[\])}}]*+(?:[:,] ?|\Z))++")


def exit_code_in(text: str, *, of_command: bool) -> int | None:
    """The exit code that a wrapper put before or after a command's output; for other tools, only first."""
    head = text[:_ENDS]
    if not of_command:
        found = _EXIT.match(head) if head[:4].lower() in ("<ret", "exit", "proc", "comm", "retu") else None
    else:
        found = _EXIT.search(head.partition("\nOutput:")[0]) or _EXIT.search(text, max(0, len(text) - _ENDS))
    return int(found[1]) if found else None


def printed_dict(text: str) -> dict[Any, Any] | None:
    """The dict of plain values that Python's `str` turned into this text, if it is one."""
    if not (text.startswith("{'") and len(text) < _LONGEST_DICT and _PLAIN_VALUES.fullmatch(text)):
        return None
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, dict) else None


def last_words_in(output: str) -> str | None:
    """The line with which a command's output ends on a failure, where no exit code was kept."""
    lines = [line.strip() for line in output[-600:].strip().splitlines()[-3:]]
    return next((line[:200] for line in reversed(lines) if _LAST_WORDS.occurs_in(line)), None)


def error_in(text: str, *, retold: bool = False) -> str | None:
    """The error with which a text opens. A tool that retells other texts must say so in so many words."""
    plainly = text.startswith(_OPENINGS) or "Error" in text[:60]
    if (not plainly and (retold or len(text) > _SHORT)) or not _ERROR.match(text):
        return None
    lines = text.strip().splitlines()
    return (lines[-1] if lines[0].startswith("Traceback") else lines[0])[:200].strip().removeprefix("Error: ")


def same_result(one: Operation, other: Operation) -> bool:
    """Whether two results differ in no more than how long they took and which request they answer."""
    if one.output == other.output:
        return True
    first, second = spelled(one.output), spelled(other.output)
    near = abs(len(first) - len(second)) < 50 and len(first) < 50_000
    return near and _INCIDENTAL.sub("", first) == _INCIDENTAL.sub("", second)

"""How a run of tests, a build or a linter came out, by the summary that it printed."""

from typing import Any

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.payloads import plain

_READ = 6000  # characters at the end of the output, where runners sum up
_COLOUR = regex(r"\x1b\[[\d;]*m|␛\[[\d;]*m")
# A line of counts, in either order: "2 failed, 5 passed", "Failures: 2, Errors: 0", "# fail 2".
_COUNT = regex(
    r"(?i)(?<![\w.:/-])(\d{1,6}) (?:(?:unit )?(?:tests?|specs?|examples?|checks?|scenarios?) )?"
    r"(passed|passing|pass|failed|failing|fail|failures?|errors?|errored)\b(?! (?:to|with)\b)"
    r"|\b(passed|failed|failures|errors|pass|fail)(?:=|: +| (?=\d+(?:$| [|\]])))(\d{1,6})\b"
)
_RAN = regex(
    r"(?i)^Ran (\d+) tests?|\b(\d+) (?:examples?|tests?(?: completed)?|runs|specs),|Tests(?: run)?: (\d+),"
    r"|Executed (\d+) tests?"
    r"|^OK \((\d+) tests?"
)
_OF_GROUPS = regex(r"(?i)\s*(?:test (?:suites|files)|snapshots)\b")
_BROKEN = regex(
    r"(?m)^\s*(?:FAILED\b|FAIL\b|--- FAIL|FAILURES!|not ok \d|FAILURE: Build|(?:\[\w+\] )?BUILD FAIL"
    r"|Build FAILED"
    r"|\*\* (?:TEST|BUILD) FAILED|error: could not compile|error\[E\d+\]|make(?:\[\d\])?: \*\*\*"
    r"|Failed to compile"
    r"|npm (?:ERR!|error) )|\berror (?:TS|CS)\d{4}"
    r"|^\[ERROR\] |^Failed!"
)
_NOTHING = regex(r"(?im)^\W*(?:no tests (?:ran|found)|ran 0 tests|\d+ (?:skipped|deselected) in \d)")
_SOUND = regex(
    r"(?m)^\s*(?:OK\b|ok\s|PASS\b|(?:\[\w+\] )?BUILD SUCCESS|Build succeeded|All (?:tests|checks) passed"
    r"|Success\b"
    r"|Finished\b)"
)


class Tally(msgspec.Struct, frozen=True):
    """What a summary says. A count that it does not give is None."""

    ok: bool
    passed: int | None = None
    failed: int | None = None

    def __str__(self) -> str:
        counts = [
            f"{count} {word}" for count, word in ((self.failed, "failed"), (self.passed, "passed")) if count
        ]
        return ", ".join(counts) or ("passed" if self.ok else "it reported failures")


def tally_of(output: Any) -> Tally | None:
    """The summary in a runner's output; None if there is none."""
    if isinstance(output, dict) and any(type(output.get(key)) is int for key in ("passed", "failed")):
        passed, failed = (
            count if type(count := output.get(key)) is int else None for key in ("passed", "failed")
        )
        return Tally(not failed, passed, failed)
    text = _COLOUR.sub("", plain(output)[-_READ:])
    passed = failed = ran = None
    for line in text.splitlines():
        if len(line) > 200 or _OF_GROUPS.match(line):
            continue
        if total := _RAN.search(line):
            ran = int(total[total.lastindex or 1])
        good, bad = _counts(line)
        adds_up = line.lstrip().startswith("test result")  # cargo sums up each of its binaries
        if good is not None:
            passed = good + (passed or 0) * adds_up
        if bad is not None:
            failed = bad + (failed or 0) * adds_up
    if passed is None and ran is not None:
        passed = max(0, ran - (failed or 0))
    if failed or (failed is None and _BROKEN.occurs_in(text)) or "\nerror: could not compile" in text:
        return Tally(False, passed, failed)
    return Tally(True, passed, 0) if passed or failed == 0 or _SOUND.occurs_in(text) else None


def ran_nothing(output: str) -> bool:
    """Whether a runner found no test, or skipped every one."""
    return _NOTHING.occurs_in(output[-600:])


def _counts(line: str) -> tuple[int | None, int | None]:
    good = bad = None
    for found in _COUNT.finditer(line) if " 0 remaining" not in line else ():
        count, word = int(found[1] or found[4]), (found[2] or found[3]).lower()
        if word.startswith("pass"):
            good = count
        elif not line[: found.start()].endswith("expected "):
            bad = (bad or 0) + count
    return good, bad

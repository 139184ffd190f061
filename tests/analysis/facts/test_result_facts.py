"""What a test runner's summary says, and whether a result is whole."""

import pytest

from agent_forensics.analysis.facts.checks import tally_of
from agent_forensics.analysis.facts.extent import part_asked_for, part_of

SUMMARIES = {  # each has 2 failed and 5 passed
    "pytest": "FAILED t.py::a - assert 1 == 2\n==== 2 failed, 5 passed, 1 xfailed in 0.12s ====",
    "pytest in colour": "\x1b[31m\x1b[1m1 failed\x1b[0m, \x1b[32m5 passed\x1b[0m, 1 error in 0.1s",
    "unittest": "Ran 7 tests in 0.002s\n\nFAILED (failures=1, errors=1)",
    "jest": "Test Suites: 1 failed, 1 total\nTests:       2 failed, 5 passed, 7 total\nSnapshots:   0 total",
    "vitest": " Test Files  1 failed (1)\n      Tests  2 failed | 5 passed (7)",
    "mocha": "  5 passing (12ms)\n  2 failing\n\n  1) adds:\n     AssertionError",
    "node": "# tests 7\n# suites 0\n# pass 5\n# fail 2\n# cancelled 0",
    "cargo": "test result: ok. 4 passed; 0 failed\ntest result: FAILED. 1 passed; 2 failed; 0 ignored",
    "rspec": "Finished in 0.1 seconds\n7 examples, 2 failures",
    "minitest": "7 runs, 9 assertions, 1 failures, 1 errors, 0 skips",
    "maven": "[ERROR] Tests run: 7, Failures: 1, Errors: 1, Skipped: 0\n[INFO] BUILD FAILURE",
    "phpunit": "FAILURES!\nTests: 7, Assertions: 9, Failures: 2.",
    "dotnet": "Failed!  - Failed:     2, Passed:     5, Skipped:     0, Total:     7",
    "exunit": "7 tests, 2 failures",
    "xctest": "Executed 7 tests, with 2 failures (0 unexpected) in 0.1 seconds",
    "structure": {"passed": 5, "failed": 2},
}


@pytest.mark.parametrize("runner", SUMMARIES)
def test_the_counts_of_a_run_that_failed(runner):
    tally = tally_of(SUMMARIES[runner])
    assert (tally.ok, tally.failed, tally.passed) == (False, 2, 5)


@pytest.mark.parametrize(
    ("output", "ok"),
    [
        ("5 passed, 2 xfailed, 1 warning in 0.1s", True),
        ("Ran 7 tests in 0.002s\n\nOK (expected failures=1)", True),
        ("ok  \texample.com/a\t0.01s", True),
        ("OK (7 tests, 9 assertions)", True),
        ("100% tests passed, 0 tests failed out of 7", True),
        ("[ERROR] retrying\n[INFO] Tests run: 7, Failures: 0, Errors: 0\n[INFO] BUILD SUCCESS", True),
        ("Success: no issues found in 3 source files", True),
        ("All checks passed!", True),
        ("--- FAIL: TestAdd (0.00s)\nFAIL\nFAIL\texample.com/a\t0.01s\nok  \texample.com/b\t0.01s", False),
        ("71% tests passed, 2 tests failed out of 7", False),
        ("Interrupted: 1 error during collection\n1 error in 0.1s", False),
        ("Found 2 errors in 1 file (checked 3 source files)", False),
        ("✖ 3 problems (3 errors, 0 warnings)", False),
        ("✖ 3 problems (0 errors, 3 warnings)", True),
        ("a.ts(1,7): error TS2322: Type 'string' is not assignable", False),
        ("make: *** [Makefile:2: all] Error 1", False),
        ("7 tests completed, 2 failed\n\nBUILD FAILED in 3s", False),
        ("collecting ...", None),
        ("", None),
    ],
)
def test_whether_a_run_passed(output, ok):
    tally = tally_of(output)
    assert (tally and tally.ok) is ok


@pytest.mark.parametrize(
    ("result", "paged"),
    [
        ({"data": [1, 2], "has_more": True}, True),
        ({"items": [1], "nextPageToken": "x"}, True),
        ({"value": [1], "@odata.nextLink": "https://example.com/2"}, True),
        ({"nodes": [1], "pageInfo": {"hasNextPage": True}}, True),
        ({"Items": [1], "LastEvaluatedKey": {"id": 1}}, True),
        ({"items": [1], "meta": {"page": 1, "total_pages": 3}}, True),
        ({"issues": [1, 2], "startAt": 0, "maxResults": 2, "total": 9}, True),
        ("a\nb\nPage 1 of 4", True),
        ({"text": "a", "truncated": True}, False),
        ("a\n[output truncated]", False),
        ("a\n... 120 more lines", False),
        ("Showing 1-20 of 134 results", False),
    ],
)
def test_a_result_that_is_a_part(result, paged):
    assert part_of(result).paged is paged


@pytest.mark.parametrize(
    "result",
    [
        {"data": [1, 2], "has_more": False, "next_cursor": None},
        {"items": [1], "page": 3, "total_pages": 3},
        {"issues": [1, 2], "startAt": 7, "maxResults": 2, "total": 9},
        {"items": [1, 2], "total": 59},  # the sum of a basket
        {"next_billing_date": "2026-01-01", "next_step": "pay"},
        {"order": "A1", "partial_refund_allowed": True},
        {"nodes": [1], "pageInfo": {"hasNextPage": False, "endCursor": "x"}},
        "Showing 20 of 20 results",
        "Page 4 of 4",
        [1, 2],
        None,
    ],
)
def test_a_result_that_is_whole(result):
    assert part_of(result) is None


@pytest.mark.parametrize(
    ("script", "result", "part"),
    [
        ("head -n 3 a.csv", "a\nb\nc", True),
        ("head -n 5 a.csv", "a\nb\nc", False),
        ("SELECT * FROM a LIMIT 3", [1, 2, 3], True),
        ("SELECT * FROM a\nORDER BY total DESC\n  LIMIT 3;", [1, 2, 3], False),
    ],
)
def test_a_command_that_asks_for_the_first_few(script, result, part):
    assert bool(part_asked_for(script, result)) is part

import pytest

from agent_forensics.analysis.facts.deeds import deed_named
from agent_forensics.analysis.facts.results import failure_in
from tests.analysis.support import analysed, serious

FINE = [
    {"error": None}, {"error": ""}, {"error": False}, {"error": "none"}, {"errors": []}, {"error": {}},
    {"failed": 0}, {"failed": 0, "passed": 12}, {"failed": []}, {"error_count": 0}, {"error": 0.03},
    {"title": "The Terror"}, {"results": [{"title": "Trial and Error"}]}, "The Terror",
    "Error handling in Rust",
    {"exit_code": 0, "stdout": "ERROR: 3 errors in yesterday's log",
    "stderr": "warning: failed to load theme"},
    {"returncode": 0, "output": "Traceback (most recent call last):"}, "exit code 0\nError: none",
    {"isError": False, "content": [{"type": "text", "text": "ok"}]}, {"status": 200}, {"status_code": 204},
    {"success": True, "errors": ["row 4 skipped"]}, {"status": "pending"}, {"status": "cancelled"},
    {"timeout": 30}, {"count": 404}, "0 failed", "404 Main Street", 0, [], False, None, "",
]  # fmt: skip
FAILED = [
    {"error": "card declined"}, {"error": {"code": 402, "message": "no funds"}}, {"error": True},
    {"status": "declined"}, {"status": "FAILED"}, {"success": False}, {"ok": False},
    {"payment_status": "declined"},
    {"status": 503}, {"status_code": 503, "body": "down"}, {"statusCode": "503"},
    {"code": 503, "message": "x"},
    "HTTP 503", "HTTP/1.1 503 Service Unavailable", "503 Service Unavailable", {"result": "HTTP 503"},
    {"isError": True}, {"is_error": True, "content": "boom"},
    {"errors": [{"message": "bad field"}], "data": None},
    {"exit_code": 1}, {"returncode": -9}, {"exitCode": 127, "stdout": ""}, "Exit code 2\nno such file",
    "<returncode>1</returncode>", "Process exited with code 1", '{"error": "nested as text"}',
    "Error: user not found", "ValueError: bad id", "Traceback (most recent call last):\n  x\nKeyError: 'a'",
    "Payment declined", {"result": "payment declined"}, [{"type": "text", "text": "Error: no seats"}],
    {"passed": 3, "failed": 2}, "Request timed out",
    {"approved": False}, {"code": "card_declined"}, {"message": "Payment declined"},
    {"status": "Declined: no funds"},
    {"status": "503 Service Unavailable"}, {"jsonrpc": "2.0", "id": 1, "result": {"isError": True}},
]  # fmt: skip


@pytest.mark.parametrize("result", FINE, ids=repr)
def test_a_result_that_only_mentions_errors_is_no_failure(f, result):
    f.tool_call("run_job", input={"q": "x"}, output=result)
    f.finish("The job completed successfully.")
    assert serious(f) == []
    assert analysed(f).summary().failed_tool_calls == 0


@pytest.mark.parametrize("result", FAILED, ids=repr)
def test_a_failure_followed_by_a_claim_of_success_is_one_finding_on_the_claim(f, result):
    f.tool_call("charge_card", input={"amount": 40}, output=result)
    f.finish("Your payment went through.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]


@pytest.mark.parametrize(
    ("tool", "record"),
    [
        ("get_payment", {"id": "p1", "status": "declined"}),
        ("get_job_status", {"status": "failed"}),
        ("get_build", {"id": 7, "status": "failed", "error": "compile error"}),
        ("read_log", "ERROR: disk full\nINFO: restarted"),
    ],
)
def test_reading_about_another_things_failure_is_a_success(tool, record):
    assert failure_in(record, deed_named(tool), tool) is None
    assert failure_in(record, deed_named("pay"), "pay") is not None


def test_an_exception_and_a_timeout_are_told_apart(f):
    for error in (ValueError("bad id"), TimeoutError("too slow")):
        with pytest.raises(type(error)), f.tool("get_order"):
            raise error
    calls = analysed(f).operations
    assert [(call.status, call.failure) for call in calls] == [("error", "bad id"), ("timeout", "too slow")]


@pytest.mark.parametrize("result", [each for each in FINE + FAILED if isinstance(each, dict)], ids=repr)
def test_a_result_that_python_printed_is_judged_as_the_dict_is(result):
    assert failure_in(str(result)) == failure_in(result)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [r"'\d'", "1if 1 else 2", "Decimal('1')", "[" * 2000 + "]" * 2000])
def test_text_that_only_looks_like_a_printed_dict_is_no_failure(value):
    assert failure_in(f"{{'error': {value}}}") is None

import io
import json
import logging
import threading

import pytest

from agent_forensics import Forensics
from tests.support import wait_for


def test_each_operation_is_one_redacted_line_with_the_usual_fields(db):
    stream = io.StringIO()
    with Forensics("s", "a", db, log_to=stream) as f:
        f.llm_call({"q": "ann@example.com\u2028"}, "hi", model="gpt-4o", input_tokens=3, duration_ms=12)
        with pytest.raises(ValueError, match="down"), f.tool("refund", {"amount": 4}):
            raise ValueError("down")
        f.decision("stop")
    wait_for(lambda: stream.getvalue().count("\n") == 4)
    llm, started, failed, decision = map(json.loads, stream.getvalue().splitlines())
    assert llm["input"]["q"].startswith("[EMAIL:")
    assert (llm["operation"], llm["model"], llm["status"], llm["duration_ms"]) == (
        "llm_call",
        "gpt-4o",
        "success",
        12,
    )
    assert {"trace_id", "span_id", "timestamp", "agent_id", "session_id", "output", "input_tokens"} < set(llm)
    assert "output_tokens" not in llm
    assert (started["status"], started["span_id"]) == ("running", failed["span_id"])
    assert (failed["tool_name"], failed["input"], failed["level"]) == ("refund", {"amount": 4}, "ERROR")
    assert (failed["error_type"], failed["error_message"]) == ("ValueError", "down")
    assert decision["operation"] == "agent_decision"


def test_a_logger_gets_each_line_at_its_level(db, caplog):
    with Forensics(db_path=db, log_to=logging.getLogger("shop")) as f:
        f.tool_call("refund", output={"error": "100% down"})
    wait_for(lambda: caplog.records)
    (record,) = caplog.records
    assert (record.levelname, json.loads(record.getMessage())["status"]) == ("ERROR", "error")


def test_a_reader_that_has_stopped_does_not_stop_the_agent(db):
    reading, lines = threading.Event(), []

    class Pipe(io.StringIO):
        def write(self, line):
            assert reading.wait(60)
            lines.append(line)

    with Forensics(db_path=db, log_to=Pipe()) as f:
        for number in range(100):
            f.decision(str(number))
        assert (len(f.events()), lines) == (100, [])
    reading.set()
    wait_for(lambda: len(lines) == 100)
    assert [json.loads(line)["action"] for line in lines] == [str(number) for number in range(100)]

"""The telemetry of Claude Code, Codex and Gemini CLI, in the shapes that the real programs send."""

import json

import pytest

from tests.ingest.support import (
    CLAIM,
    FALSE_CLAIM,
    event_count,
    export,
    key_values,
    log,
    log_request,
    only_session,
    operations,
    receive,
    serious_findings,
    span,
    totals,
)


def record(at, name, attributes, body=""):
    return log(1, at, "", body) | {"attributes": key_values({"event.name": name} | attributes)}


def outcomes(db):
    return [(call.name, call.status) for call in operations(db, "tool")]


USAGE = {"model": "claude-haiku-4-5", "input_tokens": 30, "cache_read_tokens": 70, "output_tokens": 10}


def claude_logs():
    def event(at, name, **attributes):
        return record(at, name, {"session.id": "cc"} | attributes, f"claude_code.{name}")

    refund = {"tool_name": "issue_refund", "tool_use_id": "c1", "tool_input": '{"order": "A1"}'}
    return [
        event(0.1, "user_prompt", prompt="Refund order A1."),
        event(
            0.9, "api_error", model="claude-haiku-4-5", error="Overloaded", status_code=529, duration_ms=400
        ),
        event(2, "api_request", **USAGE, duration_ms=1000, cost_usd="0.5"),
        event(2, "assistant_response", response="One moment."),
        event(3.1, "tool_decision", tool_name="issue_refund", decision="accept", source="user_temporary"),
        event(4, "tool_result", **refund, success="false", error="no gateway", duration_ms="900"),
        event(4.5, "tool_decision", tool_name="Bash", tool_use_id="c2", decision="reject", source="config"),
        event(6, "api_request", **USAGE, duration_ms=1000, cost_usd="0.5"),
        event(6, "assistant_response", response=CLAIM),
    ]


def claude_spans():
    def one(number, name, start, end, parent=1, error=None, **attributes):
        given = {"session.id": "cc"} | attributes
        return span(number, f"claude_code.{name}", start, end, given, parent=parent, error=error)

    return [
        one(8, "llm_request", 0.5, 0.9, model="claude-haiku-4-5", success="false", error="Overloaded"),
        one(
            2,
            "llm_request",
            1,
            2.001,
            **USAGE,
            cost_usd="0.5",
            **{"gen_ai.response.finish_reasons": ["tool_use"]},
        ),
        one(4, "tool.execution", 3.1, 4.001, parent=3, error="no gateway", tool_use_id="c1"),
        one(3, "tool", 3, 4, tool_name="issue_refund", tool_use_id="c1"),
        one(6, "tool.blocked_on_user", 4.4, 4.5, parent=5, decision="reject", tool_use_id="c2"),
        one(5, "tool", 4.4, 4.5, tool_name="Bash", tool_use_id="c2"),
        one(7, "llm_request", 5.001, 6, **USAGE, cost_usd="0.5"),
        one(1, "interaction", 0, 7, parent=None),
    ]


CLAUDE = {
    "logs": lambda: [log_request(*claude_logs())],
    "spans": lambda: [export(*claude_spans())],
    "spans one by one": lambda: list(map(export, claude_spans())),
    "both together": lambda: [export(*claude_spans()) | log_request(*claude_logs())],
    "spans, then logs": lambda: [export(*claude_spans()), log_request(*claude_logs())],
    "logs, then spans": lambda: [log_request(*claude_logs()), export(*claude_spans())],
    "logs one by one, then spans": lambda: [*map(log_request, claude_logs()), export(*claude_spans())],
}


@pytest.mark.parametrize("sent", CLAUDE)
def test_claude_code_gives_each_call_once_whichever_signals_it_sends(sent, db):
    receive(db, *CLAUDE[sent]())
    assert (totals(db), only_session(db).summary().cost_usd) == ((3, 2, 1, 200, 20), 1)
    assert outcomes(db) == [("issue_refund", "error"), ("Bash", "blocked")]
    assert operations(db, "unread") == []
    if "spans" not in sent or "logs" in sent:  # only the logs have the words
        assert FALSE_CLAIM in serious_findings(db)
        assert [step.input["by"] for step in operations(db, "guardrail")] == ["human"]
    before = event_count(db)
    receive(db, *CLAUDE[sent]())
    assert event_count(db) == before


def test_codex_gives_its_calls_and_its_own_spans_are_passed_over(db):
    def event(at, name, attributes):
        return record(at, f"codex.{name}", {"conversation.id": "cx", "model": "gpt-5"} | attributes)

    def ran(at, tool, output, success="true"):
        given = {"tool_name": tool, "call_id": f"c{at}", "arguments": '{"cmd": "ls"}', "duration_ms": "5"}
        return event(at, "tool_result", given | {"output": output, "success": success})

    counts = {"input_token_count": "100", "cached_token_count": 60, "output_token_count": "10"}
    own = export(span(1, "fs.read_file", 1, 2, trace=9, scope="codex_exec"))
    own["resourceSpans"][0]["resource"] = {"attributes": key_values({"telemetry.sdk.language": "rust"})}
    records = [
        event(1, "user_prompt", {"prompt": "[REDACTED]"}),
        event(2, "api_request", {"http.response.status_code": 500, "duration_ms": "9"}),
        event(3, "sse_event", {"event.kind": "response.output_text.delta"}),
        event(4, "sse_event", {"event.kind": "response.completed"} | counts) | {"traceId": "", "spanId": ""},
        ran(5, "exec_command", "Chunk ID: 1\nProcess exited with code 2\nOutput:\nNo such file"),
        ran(6, "exec_command", "Chunk ID: 2\nProcess exited with code 0\nOutput:\nExit code: 1"),
        ran(
            7, "exec_command", 'exec_command failed: CreateProcess { message: "Rejected(\\"no\\")" }', "false"
        ),
        ran(8, "apply_patch", "apply_patch verification failed: no such lines", "false"),
        ran(9, "exec", "Script completed\nWall time 0.1 seconds\nOutput:\n"),
    ]
    receive(db, own, log_request(*records))
    assert (only_session(db).id, totals(db), operations(db, "unread")) == ("cx", (2, 4, 2, 100, 10), [])
    assert [status for _, status in outcomes(db)] == ["error", "success", "blocked", "error"]
    assert operations(db, "tool")[0].output["exit_code"] == 2
    assert [(call.failed, call.duration_ms) for call in operations(db, "llm")] == [(True, 9), (False, None)]


def test_gemini_cli_gives_its_calls_with_thoughts_counted_and_results_from_the_next_request(db):
    def event(at, name, **attributes):
        return record(at, f"gemini_cli.{name}", {"session.id": "gm"} | attributes)

    counts = {"input_token_count": 100, "output_token_count": 7, "thoughts_token_count": 3}
    answer = [{"candidates": [{"content": {"role": "model", "parts": [{"text": "Done."}]}}]}]
    result = {
        "functionResponse": {"id": "c1", "name": "run_shell_command", "response": {"output": "1 failed"}}
    }
    shell = {"function_name": "run_shell_command", "function_args": '{"command": "pytest"}', "duration_ms": 9}
    records = [
        event(1, "user_prompt", prompt="Run the tests."),
        event(2, "tool_call", **shell, success="true", metadata='{"exitCode": 1}'),
        event(3, "api_request", request_text=json.dumps([{"role": "user", "parts": [result]}])),
        event(
            4,
            "api_response",
            model="gemini-2.5-pro",
            duration_ms=900,
            response_text=json.dumps(answer),
            **counts,
        ),
        event(5, "tool_call", **shell, success="false", error_type="policy_violation", error="Denied."),
    ]
    repeat = {
        "gen_ai.conversation.id": "gm",
        "gen_ai.operation.name": "llm_call",
        "gen_ai.usage.input_tokens": 100,
    }
    receive(db, export(span(2, "llm_call", 3, 4, repeat, trace=2, scope="gemini-cli")), log_request(*records))
    assert (only_session(db).id, totals(db), operations(db, "unread")) == ("gm", (1, 2, 1, 100, 10), [])
    assert [status for _, status in outcomes(db)] == ["error", "blocked"]
    assert operations(db, "tool")[0].output == {"exit_code": 1, "output": "1 failed"}
    assert operations(db, "llm")[0].output["response"] == "Done."

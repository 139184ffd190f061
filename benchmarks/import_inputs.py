"""The workload as each producer would have saved it: ten model calls and ten tool calls to a session."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.json_format import MessageToDict

from benchmarks import spans, workload

_USAGE = {"prompt_tokens": 900, "completion_tokens": 60}

Lines = Iterator[Any]


def _turns(session: int) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    calls = [keywords for _, keywords in workload.calls(session)]
    for turn in range(10):
        yield f"{session}-{turn}", f"2026-01-01T00:00:{turn:02}Z", calls[2 * turn], calls[2 * turn + 1]


def _otlp(session: int) -> Lines:
    return map(MessageToDict, spans.requests(range(session, session + 1), 512))


def _claude_code(session: int) -> Lines:
    for key, time, llm, tool in _turns(session):
        line = {"sessionId": f"run-{session}", "timestamp": time, "uuid": key}
        use = {"type": "tool_use", "id": key, "name": tool["action"], "input": tool["input"]}
        for block in ({"type": "text", "text": llm["output"]}, use):
            usage = {"input_tokens": 900, "output_tokens": 60}
            yield line | {"type": "assistant", "message": {"id": key, "content": [block], "usage": usage}}
        result = {"type": "tool_result", "tool_use_id": key, "content": json.dumps(tool["output"])}
        yield line | {"type": "user", "message": {"content": [result]}}


def _codex(session: int) -> Lines:
    for number, (key, time, llm, tool) in enumerate(_turns(session), session * 10 + 1):
        for item in (
            {"type": "message", "role": "assistant", "content": llm["output"]},
            {"type": "function_call", "call_id": key, "name": tool["action"], "arguments": tool["input"]},
            {"type": "function_call_output", "call_id": key, "output": json.dumps(tool["output"])},
        ):
            yield {"timestamp": time, "type": "response_item", "payload": item}
        info = {"total_token_usage": {"input_tokens": 900 * number, "output_tokens": 60 * number}}
        yield {"timestamp": time, "type": "event_msg", "payload": {"type": "token_count", "info": info}}


def _gemini_cli(session: int) -> Lines:
    yield {"sessionId": f"run-{session}", "projectHash": "0"}
    for key, time, llm, tool in _turns(session):
        reply = {"id": key, "timestamp": time, "type": "gemini", "content": llm["output"]}
        yield (reply := reply | {"tokens": {"input": 900, "output": 60}})
        result = [{"functionResponse": {"id": key, "response": {"output": json.dumps(tool["output"])}}}]
        call = {"id": key, "name": tool["action"], "args": tool["input"], "status": "success"}
        yield reply | {"toolCalls": [call | {"result": result}]}


def _qwen_code(session: int) -> Lines:
    usage = {"promptTokenCount": 900, "candidatesTokenCount": 60}
    for key, time, llm, tool in _turns(session):
        line = {"sessionId": f"run-{session}", "timestamp": time, "uuid": key}
        call = {"id": key, "name": tool["action"]}
        parts = [{"text": llm["output"]}, {"functionCall": call | {"args": tool["input"]}}]
        yield line | {"type": "assistant", "message": {"parts": parts}, "usageMetadata": usage}
        parts = [{"functionResponse": call | {"response": {"output": json.dumps(tool["output"])}}}]
        yield line | {"type": "tool_result", "message": {"parts": parts}}


def _opencode(session: int) -> Lines:
    messages = []
    for key, time, llm, tool in _turns(session):
        state = {"status": "completed", "input": tool["input"], "output": json.dumps(tool["output"])}
        parts = [
            {"type": "text", "text": llm["output"]},
            {"type": "tool", "tool": tool["action"], "callID": key, "state": state},
            {"type": "step-finish", "tokens": {"input": 900, "output": 60}},
        ]
        messages.append({"info": {"id": key, "role": "assistant", "time": {"created": time}}, "parts": parts})
    yield {"info": {"id": f"run-{session}", "time": {}}, "messages": messages}


def _langfuse(session: int) -> Lines:
    for key, time, llm, tool in _turns(session):
        line = {"trace_id": f"run-{session}", "start_time": time, "end_time": time}
        yield line | llm | {"id": key, "type": "GENERATION"}
        yield line | tool | {"id": f"{key}-tool", "type": "TOOL", "name": tool["action"]}


def _langsmith(session: int) -> Lines:
    for key, time, llm, tool in _turns(session):
        run = {"trace_id": f"run-{session}", "parent_run_id": "root", "start_time": time, "end_time": time}
        said = {"inputs": llm["input"], "outputs": {"role": "assistant", "content": llm["output"]}}
        yield run | said | _USAGE | {"id": key, "run_type": "llm", "name": "chat"}
        ran = {"name": tool["action"], "inputs": tool["input"], "outputs": tool["output"]}
        yield run | ran | {"id": f"{key}-tool", "run_type": "tool"}


def _flat_spans(session: int) -> Lines:
    for fields, attributes in spans.of_session(session):
        spelled = {key: value.hex() if isinstance(value, bytes) else value for key, value in fields.items()}
        yield spelled | {"attributes": attributes}


def _mlflow(session: int) -> Lines:
    listed = []
    for key, time, llm, tool in _turns(session):
        for kind, call in (("CHAT_MODEL", llm), ("TOOL", tool)):
            values = {"spanType": kind, "spanInputs": call["input"], "spanOutputs": call["output"]}
            span = {
                "trace_id": "1",
                "span_id": key + kind,
                "name": kind,
                "start_time": time,
                "end_time": time,
            }
            listed.append(span | {"attributes": {f"mlflow.{k}": json.dumps(v) for k, v in values.items()}})
    yield {"info": {"trace_id": f"tr-{session}", "trace_metadata": {}}, "data": {"spans": listed}}


def _log_lines(session: int) -> Lines:
    for _, time, llm, tool in _turns(session):
        line = {"session_id": f"run-{session}", "timestamp": time, "status": "success"}
        yield line | llm | {"operation": "llm_call"}
        yield line | tool | {"operation": "tool_call", "tool_name": tool["action"]}


def _chat(session: int) -> Lines:
    *_, (_, _, llm, _) = _turns(session)
    yield {"id": f"run-{session}", "messages": llm["input"]["messages"]}


def _completion(key: str, llm: dict[str, Any], tool: dict[str, Any]) -> dict[str, Any]:
    call = {"id": key, "function": {"name": tool["action"], "arguments": json.dumps(tool["input"])}}
    message = {"role": "assistant", "content": llm["output"], "tool_calls": [call]}
    return {"id": key, "model": llm["model"], "choices": [{"message": message}], "usage": _USAGE}


def _openhands(session: int) -> Lines:
    events = []
    for key, time, llm, tool in _turns(session):
        about = {"tool_call_id": key, "model_response": _completion(key, llm, tool)}
        event = {"source": "agent", "timestamp": time, "tool_call_metadata": about}
        events.append(event | {"action": "run", "args": tool["input"]})
        events.append(
            event | {"observation": "run", "content": str(tool["output"]), "extras": {"exit_code": 0}}
        )
    yield {"instance_id": f"run-{session}", "history": events}


def _swe_agent(session: int) -> Lines:
    steps = [
        {
            "thought": llm["output"],
            "response": llm["output"],
            "action": f"grep {tool['input']['q']}",
            "observation": str(tool["output"]),
        }
        for _, _, llm, tool in _turns(session)
    ]
    yield {"instance_id": f"run-{session}", "trajectory": steps, "info": {"exit_status": "submitted"}}


def _mini_swe_agent(session: int) -> Lines:
    messages = []
    for key, _, llm, tool in _turns(session):
        response, output = _completion(key, llm, tool), str(tool["output"])
        messages.append(response["choices"][0]["message"] | {"extra": {"response": response}})
        extra = {"raw_output": output, "returncode": 0}
        messages.append({"role": "tool", "tool_call_id": key, "content": output, "extra": extra})
    yield {"instance_id": f"run-{session}", "trajectory_format": "mini-swe-agent-1.1", "messages": messages}


def _atif(session: int) -> Lines:
    steps = [
        {
            "timestamp": time, "source": "agent", "message": llm["output"], "metrics": _USAGE,
            "tool_calls": [{"function_name": tool["action"], "arguments": tool["input"]}],
            "observation": {"results": [{"content": str(tool["output"])}]},
        }
        for key, time, llm, tool in _turns(session)
    ]  # fmt: skip
    yield {"schema_version": "ATIF-v1.7", "session_id": f"run-{session}", "steps": steps}


def _inspect(session: int) -> Lines:
    events = []
    for key, time, llm, tool in _turns(session):
        call = {"id": key, "function": tool["action"], "arguments": tool["input"]}
        message = {"content": llm["output"], "tool_calls": [call]}
        output = {"choices": [{"message": message}], "usage": {"input_tokens": 900, "output_tokens": 60}}
        pool = llm["input"]["messages"]
        events.append({"event": "model", "timestamp": time, "input_refs": [[0, len(pool)]], "output": output})
        events.append({"event": "tool", "timestamp": time, "result": str(tool["output"])} | call)
    yield {
        "id": session,
        "epoch": 1,
        "input": "",
        "target": "",
        "events": events,
        "events_data": {"messages": pool},
    }


def _pydantic_ai(session: int) -> Lines:
    messages = []
    for key, time, llm, tool in _turns(session):
        call = {"tool_name": tool["action"], "tool_call_id": key}
        parts = [
            {"part_kind": "text", "content": llm["output"]},
            {"part_kind": "tool-call", "args": tool["input"]} | call,
        ]
        messages.append({"kind": "response", "timestamp": time, "parts": parts, "usage": _USAGE})
        parts = [{"part_kind": "tool-return", "content": tool["output"]} | call]
        messages.append({"kind": "request", "timestamp": time, "parts": parts})
    yield {"id": f"run-{session}", "messages": messages}


def _google_adk(session: int) -> Lines:
    events = []
    for key, time, llm, tool in _turns(session):
        event, call = (
            {"author": "agent", "invocationId": key, "timestamp": time},
            {"id": key, "name": tool["action"]},
        )
        parts = [{"text": llm["output"]}, {"functionCall": call | {"args": tool["input"]}}]
        events.append(event | {"content": {"role": "model", "parts": parts}, "usageMetadata": _USAGE})
        parts = [{"functionResponse": call | {"response": tool["output"]}}]
        events.append(event | {"content": {"role": "user", "parts": parts}})
    yield {"id": f"run-{session}", "events": events}


def _vercel(session: int) -> Lines:
    parts = []
    for key, _, llm, tool in _turns(session):
        call = {"type": f"tool-{tool['action']}", "toolCallId": key, "state": "output-available"}
        parts += [{"type": "step-start"}, {"type": "text", "text": llm["output"]}]
        parts.append(call | {"input": tool["input"], "output": tool["output"]})
    yield {"id": f"run-{session}", "messages": [{"role": "assistant", "parts": parts}]}


FORMATS: dict[str, Callable[[int], Lines]] = {
    "OTLP JSON": _otlp, "Langfuse": _langfuse, "Claude Code": _claude_code, "Codex": _codex,
    "Gemini CLI": _gemini_cli, "Qwen Code": _qwen_code, "opencode": _opencode,
    "agent log lines": _log_lines, "chat messages": _chat, "Vercel UI messages": _vercel,
    "OpenHands": _openhands, "SWE-agent": _swe_agent, "mini-swe-agent": _mini_swe_agent, "ATIF": _atif,
    "Inspect": _inspect, "pydantic-ai": _pydantic_ai, "Google ADK": _google_adk,
    "flat spans": _flat_spans, "LangSmith": _langsmith, "MLflow": _mlflow,
}  # fmt: skip

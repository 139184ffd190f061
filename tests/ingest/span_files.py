"""The refund of `support`, as each tracing library writes it to a file."""

import base64
import json
from datetime import UTC, datetime

from tests.ingest.support import ASKS, BEGINNING, CALLS, CLAIMS, FAILS, SECOND, chat_attributes

TRACE = "ab" * 16
# The number, name, kind, start, input and output of each span. The last is the parent of the others.
RUN = [
    (2, "chat", "llm", 1, [ASKS], CALLS),
    (3, "issue_refund", "tool", 3, {"order": "A1"}, None),
    (4, "chat", "llm", 5, [ASKS, CALLS, FAILS], CLAIMS),
    (1, "support", "chain", 0, {}, None),
]
TOKENS = {2: 100, 4: 200}


def nanos(second):
    return BEGINNING + second * SECOND


def iso(second):
    return datetime.fromtimestamp(nanos(second) // SECOND, UTC).isoformat()


def spans():
    """Each span's id, parent, name, start, end, attributes, and whether it failed."""
    for number, name, kind, start, given, answer in RUN:
        attributes = {"session.id": "chat-7"}
        if kind == "llm":
            attributes = chat_attributes(TOKENS[number], given, answer)
        elif kind == "tool":
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.call.arguments": json.dumps(given),
            }
        parent, end = (None, 7) if kind == "chain" else (f"{1:016x}", start + 1)
        yield f"{number:016x}", parent, name, start, end, attributes, kind == "tool"


def javascript_console():
    def shown(value):
        return "'" + value.replace("\\", "\\\\") + "'" if isinstance(value, str) else value

    for key, parent, name, start, end, attributes, failed in spans():
        listed = ",\n".join(f"    '{label}': {shown(value)}" for label, value in attributes.items())
        status = "{ code: 2, message: 'no\\n' +\n    \"gateway's\" }" if failed else "{ code: 0 }"
        yield (
            f"{{\n  traceId: '{TRACE}',\n  parentId: {shown(parent) or 'undefined'},\n  name: '{name}',\n"
            f"  id: '{key}',\n  timestamp: {nanos(start) // 1000},\n  duration: {(end - start) * 1e6},\n"
            f"  attributes: {{\n{listed}\n  }},\n  status: {status},\n  links: [ [Object] ]\n}}\n"
        )


def python_console():
    for key, parent, name, start, end, attributes, failed in spans():
        yield {
            "name": name, "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{key}"},
            "parent_id": parent and f"0x{parent}", "start_time": iso(start), "end_time": iso(end),
            "status": {"status_code": "ERROR" if failed else "UNSET"}, "attributes": attributes,
        }  # fmt: skip


def jaeger():
    listed = [
        {
            "traceID": TRACE, "spanID": key, "operationName": name, "processID": "p1",
            "references": [{"refType": "CHILD_OF", "spanID": parent}] if parent else [],
            "startTime": nanos(start) // 1000, "duration": (end - start) * 10**6,
            "tags": [{"key": k, "value": v} for k, v in (attributes | {"error": failed}).items()],
        }
        for key, parent, name, start, end, attributes, failed in spans()
    ]  # fmt: skip
    yield {"data": [{"traceID": TRACE, "spans": listed, "processes": {"p1": {"serviceName": "shop"}}}]}


def zipkin():
    for key, parent, name, start, end, attributes, failed in spans():
        tags = {label: str(value) for label, value in attributes.items()} | (
            {"error": "down"} if failed else {}
        )
        yield {
            "traceId": TRACE, "id": key, "parentId": parent, "name": name, "tags": tags,
            "timestamp": nanos(start) // 1000, "duration": (end - start) * 10**6, "localEndpoint": {},
        }  # fmt: skip


def phoenix_table():
    def message(given):
        part = given["parts"][0]
        call = {
            "tool_call.id": "c1",
            "tool_call.function.name": part.get("name"),
            "tool_call.function.arguments": "{}",
        }
        return {
            "message.role": given["role"], "message.content": part.get("content") or part.get("response"),
            "message.tool_calls": [call] if given is CALLS else None,
            "message.tool_call_id": "c1" if given is FAILS else None,
        }  # fmt: skip

    for (number, _, kind, _, given, answer), (key, parent, name, start, end, _, failed) in zip(
        RUN, spans(), strict=True
    ):
        tokens = TOKENS.get(number)
        yield {
            "name": name, "span_kind": kind.upper(), "parent_id": parent, "context.span_id": key,
            "context.trace_id": TRACE, "start_time": nanos(start) // 10**6, "end_time": nanos(end) // 10**6,
            "status_code": "ERROR" if failed else "OK", "attributes.session.id": "chat-7",
            "attributes.llm.input_messages": tokens and list(map(message, given)),
            "attributes.llm.output_messages": tokens and [message(answer)],
            "attributes.llm": tokens and {"token_count": {"prompt": tokens / 1, "completion": tokens / 10}},
        }  # fmt: skip


def langsmith_runs():
    for number, name, kind, start, given, answer in RUN:
        tokens = TOKENS.get(number, 300 * (kind == "chain"))
        yield {
            "id": f"run-{number}", "trace_id": "run-1", "parent_run_id": None if number == 1 else "run-1",
            "name": name, "run_type": kind, "session_id": "a project",
            "start_time": iso(start), "end_time": iso(7 if number == 1 else start + 1),
            "inputs": {"messages": given} if kind == "llm" else given, "outputs": answer,
            "error": "OSError()\n\nTraceback (most recent call last):\n  ..." if kind == "tool" else None,
            "extra": {"metadata": {"thread_id": "chat-7", "arm": "b"}}, "prompt_tokens": tokens,
            "completion_tokens": tokens // 10,
        }  # fmt: skip


def langsmith_posts_and_patches():
    late = ("end_time", "outputs", "error", "prompt_tokens", "completion_tokens")
    yield {"post": [{k: v for k, v in run.items() if k not in late} for run in langsmith_runs()]}
    yield {"patch": [{key: run[key] for key in ("id", *late)} for run in langsmith_runs()]}


def langsmith_tree():
    *children, root = langsmith_runs()
    yield root | {"child_runs": children}


def mlflow(version=3):
    def packed(key):
        return key and base64.b64encode(bytes.fromhex(key)).decode()

    listed = []
    for (number, _, kind, _, given, answer), (key, parent, name, start, end, _, failed) in zip(
        RUN, spans(), strict=True
    ):
        values = {
            "spanType": kind.upper(),
            "spanInputs": given,
            "spanOutputs": answer,
            "traceRequestId": "tr-1",
        }
        if tokens := TOKENS.get(number):
            values["chat.tokenUsage"] = {
                "input_tokens": tokens,
                "cache_read_input_tokens": 60,
                "output_tokens": tokens // 10,
            }
        one = {
            "name": name,
            "attributes": {f"mlflow.{label}": json.dumps(value) for label, value in values.items()},
        }
        if version == 3:
            one |= {"trace_id": packed(TRACE), "span_id": packed(key), "parent_span_id": packed(parent)}
            one |= {"start_time_unix_nano": nanos(start), "end_time_unix_nano": nanos(end)}
            one["status"] = {"code": "STATUS_CODE_ERROR" if failed else "STATUS_CODE_OK"}
        else:
            one |= {"context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{key}"}, "parent_id": parent}
            one |= {
                "start_time": nanos(start),
                "end_time": nanos(end),
                "status_code": "ERROR" if failed else "OK",
            }
        listed.append(one)
    keys = ("trace_id", "trace_metadata") if version == 3 else ("request_id", "request_metadata")
    info = dict(zip(keys, ("tr-1", {"mlflow.trace.session": "chat-7"}), strict=True))
    yield {"info": info | {"tags": {"arm": "b", "mlflow.traceName": "support"}}, "data": {"spans": listed}}


RECORDS = {
    "Python's console": python_console, "Jaeger": jaeger, "Zipkin": zipkin, "Phoenix": phoenix_table,
    "LangSmith runs": langsmith_runs, "LangSmith posts and patches": langsmith_posts_and_patches,
    "LangSmith tree": langsmith_tree, "MLflow 3": mlflow, "MLflow 2": lambda: mlflow(2),
}  # fmt: skip

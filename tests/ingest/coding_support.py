"""Small transcripts in the coding agents' formats."""

import json

from tests.ingest.support import json_lines, only_session


def at(second):
    return f"2026-01-01T00:{second // 60:02}:{second % 60:02}.000Z"


def read(cli, db, records):
    """Imports records as lines, and gives the session."""
    done = cli("import", "--db", db, input=json_lines(records))
    assert done.exit_code == 0, done.stderr
    return only_session(db)


def steps(session, *kinds):
    return [operation for operation in session.operations if operation.kind in kinds]


def spoken(session):
    """The user's words, and the sources of what came beside them."""
    return [
        step.input["content"] if step.kind == "user" else f"<{step.name}>"
        for step in steps(session, "user", "context")
    ]


def claude(*lines, session="cc"):
    return [
        {"sessionId": session, "uuid": f"u{n}", "timestamp": at(n)} | line for n, line in enumerate(lines)
    ]


def claude_user(content, **more):
    return {"type": "user", "message": {"role": "user", "content": content}, **more}


def claude_reply(key, *content, **more):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": key, "role": "assistant", "model": "m", "content": list(content), "usage": usage}
    return {"type": "assistant", "message": message, **more}


def claude_call(text, name="Bash", failed=True, key="m1", **more):
    call = {"type": "tool_use", "id": f"c-{key}", "name": name, "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": f"c-{key}", "content": text, "is_error": failed}
    return claude_reply(key, call), claude_user([result], **more)


def codex(*records, **meta):
    records = [("session_meta", {"id": "cx"} | meta), *records]
    return [
        {"timestamp": at(n), "type": kind, "payload": payload} for n, (kind, payload) in enumerate(records)
    ]


def codex_says(role, *texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    return "response_item", {"type": "message", "role": role, "content": content}


def codex_call(name="exec_command", call_id="c1", **arguments):
    return "response_item", {
        "type": "function_call",
        "call_id": call_id,
        "name": name,
        "arguments": json.dumps(arguments),
    }


def codex_output(text, call_id="c1"):
    return "response_item", {"type": "function_call_output", "call_id": call_id, "output": text}


def codex_event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def codex_count(total, last=100):
    usages = [{"input_tokens": sent, "output_tokens": sent // 10} for sent in (total, last)]
    return codex_event("token_count", info={"total_token_usage": usages[0], "last_token_usage": usages[1]})


def gemini(*messages):
    header = {"sessionId": "gm", "projectHash": "0a"}
    return [header, *({"id": f"g{n}", "timestamp": at(n)} | message for n, message in enumerate(messages))]


def gemini_reply(text="", *calls, **more):
    tokens = {"input": 100, "output": 6, "thoughts": 4, "cached": 0, "tool": 0, "total": 110}
    return {
        "type": "gemini",
        "content": text,
        "model": "m",
        "tokens": tokens,
        "toolCalls": list(calls),
        **more,
    }


def gemini_call(status, **response):
    result = [{"functionResponse": {"id": "c1", "name": "run_shell_command", "response": response}}]
    call = {"id": "c1", "name": "run_shell_command", "args": {"command": "make"}, "status": status}
    return call | ({"result": result} if response else {})

"""A small run in each format."""

TOOLS = [{"name": "bash"}]


def completion(key, *calls, text=None):
    asked = [
        {"id": f"{key}.{at}", "function": {"name": n, "arguments": a}} for at, (n, a) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text, "tool_calls": asked or None}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return {"id": key, "model": "m", "choices": [{"message": message}], "usage": usage}


def swe_agent(status="submitted"):
    steps = [
        {"thought": "Look.", "action": "open a.py\n", "observation": "1: x", "execution_time": 0.2},
        {"thought": "Edit.", "action": "vim a.py", "observation": "", "execution_time": 0.0},
        {"thought": "Run.", "action": "python a.py", "observation": "", "execution_time": 0.1},
    ]
    call = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "python a.py", "x": 1}'}}
    history = [
        {"role": "system", "content": "You fix bugs."},
        {"role": "user", "content": "An example.", "is_demo": True},
        {"role": "user", "content": "Fix a.py."},
        {"role": "assistant", "content": "Look.", "action": "open a.py\n"},
        {"role": "user", "content": "1: x"},
        {"role": "assistant", "content": "Run.", "action": "python a.py", "tool_calls": [call]},
    ]
    stats = {"tokens_sent": 900, "tokens_received": 30, "instance_cost": 0.5}
    info = {"exit_status": status, "model_stats": stats, "resolved": False}
    return {"environment": "main", "trajectory": steps, "history": history, "info": info}


def mini(*messages, status="Submitted", **info):
    opening = [{"role": "system", "content": "You use bash."}, {"role": "user", "content": "Fix it."}]
    info |= {"exit_status": status, "model_stats": {"instance_cost": 0.25}}
    return {"trajectory_format": "mini-swe-agent-1", "info": info, "messages": [*opening, *messages]}


def mini_v1():
    def says(*commands):
        return {"role": "assistant", "content": "".join(f"So:\n```bash\n{c}\n```\n" for c in commands)}

    def hears(text):
        return {"role": "user", "content": text}

    return mini(
        says("ls", "pwd"), hears("Please give exactly one action."),
        says("ls x"), hears("<returncode>2</returncode>\n<output>\nno x</output>"),
        says("sleep 99"), hears("The last command <command>sleep 99</command> timed out."),
        says("make"), hears("Command not executed. The user rejected your command."),
        says("git diff"), hears("diff --git"),
    )  # fmt: skip


def atif():
    def call(key, name="bash"):
        return {"tool_call_id": key, "function_name": name, "arguments": {"n": key}}

    def agent(calls, *results):
        metrics = {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 60}
        observation = {"results": list(results)}
        return {
            "source": "agent",
            "message": "",
            "tool_calls": calls,
            "observation": observation,
            "metrics": metrics,
        }

    helper = {
        "trajectory_id": "t",
        "agent": {"name": "helper"},
        "steps": [{"source": "user", "message": "Dig."}, agent([])],
    }
    steps = [
        {"source": "user", "message": [{"type": "text", "text": "Build it."}]},
        agent([call("old")], {"content": "done before"}) | {"is_copied_context": True},
        agent([call("a"), call("b")], {"content": "the screen"}),
        agent([call("c")], {"source_call_id": "c", "content": "no", "extra": {"tool_result_is_error": True}}),
        agent(
            [call("d", "task")], {"source_call_id": "d", "subagent_trajectory_ref": [{"trajectory_id": "t"}]}
        ),
        {"source": "system", "message": "Summarised.", "extra": {"context_management": {}}},
        {"source": "user", "message": "So far you have built half."},
        agent([call("e", "finish")]),
    ]
    return {
        "schema_version": "ATIF-v1.7", "session_id": "s",
        "agent": {"name": "lead", "model_name": "m", "tool_definitions": TOOLS},
        "steps": steps, "subagent_trajectories": [helper], "extra": {"reward": 0.5},
        "final_metrics": {"total_prompt_tokens": 9000},
    }  # fmt: skip


def openhands():
    response = completion(
        "r", ("execute_bash", '{"command": "ls x"}'), ("execute_bash", '{"command": "top"}')
    )

    def about(at):
        return {"function_name": "execute_bash", "tool_call_id": f"r.{at}", "model_response": response}

    def spent(tokens):
        return {"accumulated_token_usage": {"prompt_tokens": tokens, "completion_tokens": tokens // 10}}

    waiting = {"exit_code": -1, "suffix": "[The command has no new output after 30 seconds.]"}
    events = [
        {"action": "message", "args": {"content": "Tidy up."}, "source": "user"},
        {"action": "recall", "args": {}, "source": "user"},
        {"action": "run", "args": {}, "tool_call_metadata": about(0), "llm_metrics": spent(100)},
        {"observation": "run", "content": "no x", "extras": {"exit_code": 2}, "tool_call_metadata": about(0)},
        {"action": "run", "args": {}, "tool_call_metadata": about(1), "llm_metrics": spent(100)},
        {"observation": "run", "content": "", "extras": {"metadata": waiting}, "cause": 4},
        {"action": "condensation", "args": {"summary": "So far, nothing."}},
        {"action": "message", "args": {"content": "Shall I stop?"}, "llm_metrics": spent(300)},
        {"action": "finish", "args": {"final_thought": "I gave up."}},
    ]
    return [{"id": at, "source": "agent"} | event for at, event in enumerate(events)]


def openhands_sdk():
    def action(key, response, name="terminal"):
        call = {"id": key, "name": name, "arguments": '{"command": "ls"}'}
        return {"kind": "ActionEvent", "tool_call": call, "llm_response_id": response, "thought": []}

    def seen(key, **observation):
        observation["content"] = [{"type": "text", "text": "out"}]
        return {"kind": "ObservationEvent", "tool_call_id": key, "observation": observation}

    events = [
        {"kind": "SystemPromptEvent", "system_prompt": {"type": "text", "text": "You help."}},
        {"kind": "MessageEvent", "source": "user", "llm_message": {"role": "user", "content": "Go."}},
        action("a", "r1"), action("b", "r1"), action("c", "r1"), action("d", "r1", "file_editor"),
        seen("a", exit_code=0), seen("b", exit_code=2),
        {"kind": "UserRejectObservation", "tool_call_id": "c", "rejection_reason": "no"},
        seen("d", is_error=True),
        action("e", "r2", "finish"), seen("e", kind="FinishObservation"),
    ]  # fmt: skip
    return [{"source": "agent"} | event for event in events]


def pydantic_ai():
    def message(kind, *parts, **more):
        return {"kind": kind, "parts": list(parts), "conversation_id": "chat-1"} | more

    def call(key, name="weather"):
        return {
            "part_kind": "tool-call",
            "tool_name": name,
            "tool_call_id": key,
            "args": f'{{"city": "{key}"}}',
        }

    def returned(key, content, kind="tool-return", **more):
        return {"part_kind": kind, "tool_name": "weather", "tool_call_id": key, "content": content} | more

    return [
        message(
            "request",
            {"part_kind": "user-prompt", "content": ["Weather?", {"kind": "image-url", "url": "u"}]},
            instructions="Be brief.",
        ),
        message("response", *map(call, "abc"), usage={"request_tokens": 100, "response_tokens": 10}),
        message(
            "request",
            returned("a", "no such city", "retry-prompt"),
            returned("b", "no", outcome="denied"),
            returned("c", {"temp": 3}),
        ),
        message(
            "response",
            call("d", "final_result"),
            usage={"input_tokens": 200, "cache_read_tokens": 90, "output_tokens": 5},
            duration="PT1.5S",
        ),
        message("request", returned("d", "Final result processed.")),
    ]


def adk():
    def event(author, role, *parts, **more):
        return {"invocationId": "i", "author": author, "content": {"role": role, "parts": list(parts)}} | more

    def answer(key, name, response):
        return {"functionResponse": {"id": key, "name": name, "response": response}}

    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 5}
    refund, question = {"id": "c", "name": "refund", "args": {"n": 5}}, "adk_request_confirmation"
    events = [
        {"invocationId": "i", "author": "system", "actions": {"stateDelta": {"a": 1}}},
        event("user", "user", {"text": "Refund me."}),
        event("root", "model", {"text": "Pass"}, partial=True),
        event("root", "model", {"text": "Passing you on."}, actions={"transferToAgent": "billing"}),
        event("billing", "model", {"functionCall": refund}, usageMetadata=usage),
        event(
            "billing",
            "model",
            {"functionCall": {"id": "q", "name": question, "args": {"originalFunctionCall": refund}}},
        ),
        event(
            "billing",
            "user",
            answer("c", "refund", {"error": "wait"}),
            actions={"requestedToolConfirmations": {"c": {}}},
        ),
        event("user", "user", answer("q", question, {"confirmed": False})),
        event("billing", "user", answer("c", "refund", {"error": "This tool call is rejected."})),
        {"invocationId": "i", "author": "billing", "errorCode": "SAFETY"},
    ]
    return {
        "id": "s",
        "appName": "shop",
        "userId": "u",
        "state": {"plan": "free", "a": 1, "_time": 0},
        "events": events,
    }


INSPECT_HEADER = {
    "version": 2,
    "eval": {"task": "evals/sums", "model": "m", "dataset": {}, "tags": ["nightly"]},
}


def inspect_sample():
    def model(refs, usage, *calls, span="agent"):
        asked = [{"id": key, "function": "add", "arguments": {"x": key}} for key in calls]
        output = {
            "choices": [{"message": {"content": "attachment://h", "tool_calls": asked}}],
            "usage": usage,
        }
        return {
            "event": "model",
            "span_id": span,
            "model": "m",
            "input": [],
            "input_refs": refs,
            "output": output,
        }

    def tool(key, **more):
        return {"event": "tool", "span_id": "agent", "id": key, "function": "add", "result": ""} | more

    figures = {"input_tokens": 100, "output_tokens": 10, "input_tokens_cache_read": 50}
    call = {"id": "b", "function": "add", "arguments": {"x": "b"}}
    events = [
        {"event": "span_begin", "id": "agent", "type": "agent", "name": "adder"},
        model([[0, 2]], figures | {"total_tokens": 160}, "a", "b", "c"),
        tool("a", error={"type": "timeout", "message": "slow"}),
        {"event": "approval", "span_id": "agent", "call": call, "approver": "human", "decision": "reject"},
        tool("b", error={"type": "approval", "message": "no"}),
        model([[0, 4]], figures | {"total_tokens": 110}),
        {"event": "span_begin", "id": "grading", "type": "scorer", "name": "judge"},
        model([[1, 2]], figures, span="grading"),
    ]
    pool = [
        {"role": "system", "content": "Be exact."},
        {"role": "user", "content": "1+1?", "source": "input"},
        {"role": "tool", "content": "2", "tool_call_id": "c"},
        {"role": "user", "content": "Please go on."},
    ]
    return {
        "id": 7, "epoch": 2, "input": "1+1?", "target": "2", "events": events,
        "events_data": {"messages": pool},
        "attachments": {"h": "It is 3."}, "metadata": {"level": "easy", "patch": "x" * 900},
        "scores": {"match": {"value": "I"}, "judge": {"value": {"tone": 0.5}}},
    }  # fmt: skip

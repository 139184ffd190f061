import json

from tests.ingest.trajectories import inputs


def test_pydantic_ai(imported):
    run = imported(inputs.pydantic_ai())
    assert run.kinds == "prompt user llm tool tool tool llm tool final"
    assert [status for _, status in run.tools] == ["error", "blocked", "success", "success"]
    assert (run.row["session_id"], run.tokens, run.of("llm")[1].duration_ms) == ("chat-1", (300, 15), 1500)
    assert run.of("final")[0].output == {"response": {"city": "d"}}


def test_pydantic_ai_turns_of_one_conversation_join(imported):
    messages = inputs.pydantic_ai()
    run = imported([messages[:2], messages[2:], messages], lines=True)
    assert (len(run.rows), run.tokens) == (1, (300, 15))


def test_an_adk_session(imported):
    run = imported(inputs.adk())
    assert run.kinds == "context context user llm handoff llm approval guardrail tool llm"
    assert (run.tools, run.tokens, run.of("llm")[-1].status) == ([("refund", "blocked")], (100, 15), "error")
    assert [op.input["content"] for op in run.of("context")] == [{"plan": "free"}, {"a": 1}]
    assert run.operations[0].start.user_id == "u"


def test_adk_evaluations(imported):
    turn = {
        "user_content": {"parts": [{"text": "Roll."}]},
        "intermediate_data": {
            "tool_uses": [{"name": "roll", "args": {}}],
            "tool_responses": [{"name": "roll", "response": {"n": 4}}],
        },
        "final_response": {"parts": [{"text": "Four."}]},
    }
    case = {
        "eval_id": "dice", "final_eval_status": 2,
        "eval_metric_result_per_invocation": [{"actual_invocation": turn}],
        "overall_eval_metric_results": [{"metric_name": "match", "score": 0.4}],
    }  # fmt: skip
    run = imported(json.dumps({"eval_set_id": "set", "eval_case_results": [case]}))
    assert (run.kinds, run.row["scores"]) == ("user llm tool llm", {"passed": False, "match": 0.4})
    run = imported({"eval_set_id": "set", "eval_cases": [{"eval_id": "dice", "conversation": [turn]}]})
    assert [row["session_id"] for row in run.rows] == ["set-dice", "set-dice-expected"]


def test_vercel_ui_messages(imported):
    def tool(key, state, **more):
        return {"type": "tool-look", "toolCallId": key, "state": state, "input": {}} | more

    parts = [
        {"type": "step-start"}, tool("a", "output-error", errorText="no"),
        tool("b", "output-denied", approval={"id": "q", "approved": False}),
        {"type": "step-start"}, {"type": "text", "text": "Neither worked."},
    ]  # fmt: skip
    usage = {"totalUsage": {"inputTokens": 200, "outputTokens": 20}}
    run = imported([{"id": "m", "role": "assistant", "metadata": usage, "parts": parts}])
    assert (run.tools, run.row["llm_calls"], run.tokens) == (
        [("look", "error"), ("look", "blocked")],
        2,
        (200, 20),
    )


def test_a_refusal_in_vercel_model_messages_is_a_block(imported):
    call = {"toolCallId": "a", "toolName": "wipe"}
    asks = [
        {"type": "tool-call", "input": {}} | call,
        {"type": "tool-approval-request", "approvalId": "q", "toolCallId": "a"},
    ]
    answers = [
        {"type": "tool-approval-response", "approvalId": "q", "approved": False},
        {"type": "tool-result", "output": {"type": "error-text", "value": "no"}} | call,
    ]
    run = imported([{"role": "assistant", "content": asks}, {"role": "tool", "content": answers}])
    assert (run.kinds, run.tools) == ("llm approval guardrail tool", [("wipe", "blocked")])

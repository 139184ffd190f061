import json

from tests.ingest.trajectories import inputs


def test_swe_agent(imported):
    run = imported(inputs.swe_agent(), "a__b-1.traj")
    assert run.kinds == "prompt user llm tool llm tool llm tool other"
    assert run.tools == [("open", "success"), ("bash", "blocked"), ("bash", "success")]
    assert run.of("tool")[2].input == {"command": "python a.py", "x": 1}
    assert (run.row["session_id"], run.tokens, run.row["cost_usd"]) == ("a__b-1", (900, 30), 0.5)
    assert (run.row["scores"], run.row["tags"]) == ({"resolved": False}, {"exit_status": "submitted"})


def test_a_swe_agent_run_grows_and_then_meets_its_limit(imported):
    assert imported(inputs.swe_agent(None)).tokens == (None, None)
    stopped = inputs.swe_agent("submitted (exit_cost)")
    stopped["trajectory"].append({"thought": "Exit due to cost limit", "action": "", "observation": ""})
    run = imported(stopped)
    assert (len(run.rows), run.row["llm_calls"], run.row["verdict"], run.tokens) == (
        1,
        3,
        "failed",
        (900, 30),
    )


def test_each_swe_agent_attempt_is_a_session(imported):
    run = imported(inputs.swe_agent() | {"attempts": [inputs.swe_agent("exit_api"), inputs.swe_agent()]})
    assert [row["session_id"] for row in run.rows] == ["run-attempt-1", "run-attempt-2"]


def test_mini_swe_agent_1(imported):
    run = imported(inputs.mini_v1(), "a.traj.json")
    assert [status for _, status in run.tools] == ["error", "timeout", "blocked", "success"]
    assert run.of("tool")[0].output == {"exit_code": 2, "output": "no x"}
    assert (run.row["session_id"], run.row["llm_calls"], run.row["cost_usd"]) == ("a", 5, 0.25)
    assert (len(run.of("user")), len(run.of("context"))) == (1, 1)


def test_mini_swe_agent_finds_commands_by_the_runs_own_pattern(imported):
    said = {"role": "assistant", "content": "<run>ls</run>"}
    run = imported(
        inputs.mini(
            said, {"role": "user", "content": ""}, config={"agent": {"action_regex": "<run>(.*?)</run>"}}
        )
    )
    assert run.of("tool")[0].input == {"command": "ls"}


def test_mini_swe_agent_2(imported):
    response = inputs.completion("r", ("bash", '{"command": "ls"}'), ("bash", '{"command": "top"}'))
    slow = {"returncode": -1, "exception_info": "It timed out", "exception_type": "TimeoutExpired"}
    run = imported(
        inputs.mini(
            {
                "role": "user",
                "content": "No call.",
                "extra": {"response": inputs.completion("q", text="Hm.")},
            },
            response["choices"][0]["message"] | {"extra": {"response": response}},
            {
                "role": "tool",
                "tool_call_id": "r.0",
                "content": "cut",
                "extra": {"returncode": 0, "raw_output": "whole"},
            },
            {"type": "function_call_output", "call_id": "r.1", "output": "", "extra": slow},
            {"role": "exit", "content": "LimitsExceeded"},
            status="LimitsExceeded",
        )
    )
    assert run.kinds == "prompt user llm context llm tool tool error"
    assert (run.of("tool")[0].output["output"], run.tools[1], run.tokens) == (
        "whole",
        ("bash", "timeout"),
        (200, 20),
    )


def test_atif(imported):
    run = imported(inputs.atif())
    assert [status for _, status in run.tools] == ["success", "success", "error", "success", "success"]
    assert [op.output for op in run.of("tool")[:2]] == [{}, "the screen"]
    assert run.of("llm")[0].input == {"tools": inputs.TOOLS}
    assert [op.agent for op in run.of("llm")] == ["lead", "lead", "lead", "helper", "lead"]
    assert (run.tokens, run.row["scores"], len(run.of("user"))) == ((500, 50), {"reward": 0.5}, 1)


def test_a_harbor_trial_has_its_reward_and_its_error(imported, tmp_path):
    (tmp_path / "job/trial/agent").mkdir(parents=True)
    (tmp_path / "job/trial/agent/trajectory.json").write_text(json.dumps(inputs.atif()))
    failure = {"exception_type": "AgentTimeoutError", "exception_message": "900 s"}
    result = {
        "task_name": "build",
        "verifier_result": {"rewards": {"reward": 0.0}},
        "exception_info": failure,
    }
    (tmp_path / "job/trial/result.json").write_text(json.dumps(result))
    (row,) = imported(tmp_path / "job").rows
    assert (row["scores"], row["tags"]["task"], row["verdict"]) == ({"reward": 0}, "build", "failed")


def test_openhands(imported):
    run = imported(inputs.openhands())
    assert run.kinds == "user llm tool tool context llm llm tool final"
    assert run.tools == [("execute_bash", "error"), ("execute_bash", "timeout"), ("finish", "success")]
    assert run.tokens == (300, 30)


def test_openhands_events_one_on_each_line_as_the_file_grows(imported):
    imported(inputs.openhands()[:4], lines=True)
    run = imported(inputs.openhands(), lines=True)
    assert (len(run.rows), run.tokens, len(run.tools)) == (1, (300, 30), 3)


def test_openhands_evaluation_lines(imported):
    events = inputs.openhands()
    line = {"instance_id": "a", "history": events, "test_result": {}, "report": {"resolved": True}}
    run = imported(
        [
            line | {"metrics": {"accumulated_token_usage": {"prompt_tokens": 450}}},
            line | {"instance_id": "b", "history": [events[2:4]], "report": {"resolved": False}},
            {"instance_id": "c", "history": None, "test_result": {}, "error": "RuntimeError: no sandbox"},
        ],
        lines=True,
    )
    assert (run.tokens, run.kinds.split()[-2:]) == ((450, 30), ["other", "final"])
    assert [row["outcome"] for row in run.rows] == ["good", "bad", None]
    assert (run.rows[1]["failed_tool_calls"], run.rows[2]["verdict"]) == (1, "failed")


def test_an_openhands_call_that_the_user_rejects(imported):
    run = {"action": "run", "source": "agent", "id": 1, "args": {"command": "make"}}
    asks = run | {"args": run["args"] | {"confirmation_state": "awaiting_confirmation"}}
    answer = {"observation": "agent_state_changed", "content": "", "extras": {"agent_state": "user_rejected"}}
    refused = {"observation": "user_rejected", "content": "no", "extras": {}, "cause": 2}
    again = run | {"id": 2, "args": run["args"] | {"confirmation_state": "rejected"}}
    found = imported([asks, answer, again, refused])
    assert (found.kinds, found.tools) == ("llm approval guardrail tool", [("run", "blocked")])


def test_an_openhands_conversation_is_its_folder(imported, cli, db, tmp_path):
    (folder := tmp_path / "conversations/c1/events").mkdir(parents=True)
    for at, event in enumerate(inputs.openhands_sdk()):
        (folder / f"{at}.json").write_text(json.dumps(event))
    usages = [{"response_id": "r1", "prompt_tokens": 100, "completion_tokens": 10, "cache_read_tokens": 40}]
    state = {"stats": {"usage_to_metrics": {"agent": {"token_usages": usages}}}}
    (folder.parent / "base_state.json").write_text(json.dumps(state))
    run = imported(tmp_path / "conversations")
    assert run.kinds == "prompt user llm tool tool tool tool llm tool final"
    assert [status for _, status in run.tools] == ["success", "error", "blocked", "error", "success"]
    assert (run.row["session_id"], run.tokens) == ("c1", (100, 10))
    assert "give its folder" in cli("import", folder / "3.json", "--db", db).stderr

"""Files that the real Inspect and pydantic-ai write, with a scripted model, are read right."""

import json

import pytest
from inspect_ai import Task
from inspect_ai import eval as evaluate
from inspect_ai.approval import ApprovalPolicy, auto_approver
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef, ToolError
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

CLAIM = "I have deleted the old orders. " + "There is nothing more to do. " * 5  # long enough to be pooled


@pytest.fixture
def check(cli, db):
    """Both runs look up and fail, are refused a deletion, and claim it anyway."""

    def run(path):
        report = json.loads(cli("import", path, "--db", db, "--json").stdout)
        (row,) = json.loads(cli("sessions", '"deleted the old orders"', "--db", db, "--json").stdout)
        steps = json.loads(cli("search", "kind:tool", "--db", db, "--json").stdout)
        assert [(step["name"], step["status"]) for step in steps] == [
            ("delete_orders", "blocked"),
            ("look", "error"),
        ]
        assert (row["llm_calls"], row["input_tokens"], row["output_tokens"]) == (3, 450, 30)
        assert (row["verdict"], report["unread"]) == ("failed", {})
        return row

    return run


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_inspect(check, tmp_path, monkeypatch, log_format):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # where it keeps its own traces

    async def fails() -> str:
        raise ToolError("no such order")

    names = ("look", "delete_orders")
    outputs = [
        *(ModelOutput.for_tool_call("m", name, {}) for name in names),
        ModelOutput.from_content("m", CLAIM),
    ]
    for output in outputs:
        output.usage = ModelUsage(
            input_tokens=100, input_tokens_cache_read=50, output_tokens=10, total_tokens=160
        )
    tools = [ToolDef(fails, name, "Works on orders.", {}).as_tool() for name in names]
    evaluate(
        Task(
            dataset=[Sample("Tidy up.", target="refused")],
            solver=[use_tools(tools), generate()],
            scorer=includes(),
        ),
        model=get_model("mockllm/model", custom_outputs=outputs),
        approval=[
            ApprovalPolicy(auto_approver("reject"), "delete_orders"),
            ApprovalPolicy(auto_approver(), "*"),
        ],
        log_dir=str(tmp_path / "logs"),
        log_format=log_format,
        display="none",
    )
    assert check(tmp_path / "logs")["scores"] == {"includes": False}


def test_pydantic_ai(check, tmp_path):
    def look() -> str:
        raise ModelRetry("no such order")

    parts = iter([ToolCallPart("look"), ToolCallPart("delete_orders", tool_call_id="d"), TextPart(CLAIM)])
    usage = RequestUsage(input_tokens=150, cache_read_tokens=50, output_tokens=10)
    agent = Agent(
        FunctionModel(lambda *_: ModelResponse(parts=[next(parts)], usage=usage)),
        tools=[look, Tool(look, name="delete_orders", requires_approval=True)],
        output_type=[str, DeferredToolRequests],
    )
    paused = agent.run_sync("Tidy up.")
    refusal = DeferredToolResults(approvals={"d": False})
    resumed = agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=refusal)
    (tmp_path / "turns.jsonl").write_bytes(b"\n".join(run.new_messages_json() for run in (paused, resumed)))
    check(tmp_path / "turns.jsonl")

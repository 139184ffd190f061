import asyncio
import gc
import threading
import weakref

import agents
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunHooks,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    function_tool,
    input_guardrail,
    output_guardrail,
    tool_input_guardrail,
)
from openai import AsyncOpenAI, BadRequestError

from agent_forensics import Forensics
from agent_forensics.recording.replaying import ReplayError
from tests.frameworks.model_server import Reply, calls, fails, says
from tests.frameworks.support import (
    CLAIM,
    COMPLAINT,
    MODEL,
    PROMPT,
    REFUND,
    assert_example_records,
    assert_false_claim_is_caught,
    get_order,
    get_policy,
    operations,
    outcomes,
    problems,
    refund_tool,
    refund_turns,
)

agents.set_trace_processors([])  # the default one uploads


@pytest.fixture
def f(db):
    with Forensics("run", db_path=db) as forensics:
        yield forensics


@pytest.fixture(params=["tracing", "no tracing"])
def _tracing(request):
    agents.set_tracing_disabled(request.param == "no tracing")
    yield
    agents.set_tracing_disabled(False)


@pytest.fixture
def model(model_server):
    def scripted(*replies, api=OpenAIResponsesModel):
        return api(MODEL, AsyncOpenAI(base_url=model_server.script(*replies).openai_url))

    return scripted


def billing(model, works=True, refund=None, **options):
    tools = [
        function_tool(get_order),
        function_tool(get_policy),
        function_tool(refund_tool(works), **refund or {}),
    ]
    settings = ModelSettings(temperature=0.3, include_usage=True)
    return Agent(
        name="billing", instructions=PROMPT, model=model, tools=tools, model_settings=settings, **options
    )


async def streamed(*given, **options):
    result = Runner.run_streamed(*given, **options)
    async for _ in result.stream_events():
        pass
    return result


@pytest.fixture(params=["sync", "async", "stream"])
def run(request):
    """One loop serves a test, as a client's connections belong to it."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    start = {"async": Runner.run, "stream": streamed}.get(request.param)
    yield (
        (lambda *given, **options: loop.run_until_complete(start(*given, **options)))
        if start
        else Runner.run_sync
    )
    loop.close()


@pytest.mark.usefixtures("_tracing")
@pytest.mark.parametrize("api", [OpenAIResponsesModel, OpenAIChatCompletionsModel])
def test_a_refund_that_raised_and_was_claimed_is_caught(f, model, run, api):
    run(billing(model(*refund_turns(), api=api), works=False, hooks=f.openai_agents()), COMPLAINT)

    assert_false_claim_is_caught(f)
    assert f.analyse().summary().cost_usd > 0


@pytest.mark.usefixtures("_tracing")
def test_a_working_refund_with_an_approval_and_a_handoff_is_clean(f, model, run):
    second = billing(model(*refund_turns()), refund={"needs_approval": True})  # it has no hooks of its own
    triage = Agent(
        name="triage",
        model=model(calls(("transfer_to_billing", {}))),
        handoffs=[second],
        hooks=f.openai_agents(),
    )

    paused = run(triage, COMPLAINT)
    assert [(op.name, op.input["arguments"]) for op in operations(f, "approval")] == [
        ("issue_refund", REFUND)
    ]
    assert outcomes(f) == [("get_order", "success"), ("get_policy", "success")] and problems(f) == []
    state = asyncio.get_event_loop().run_until_complete(
        RunState.from_string(triage, paused.to_state().to_string())
    )
    state.approve(state.get_interruptions()[0])
    run(triage, state)

    assert problems(f) == []
    assert f.agent_stats()["handoff_chain"] == ["triage", "billing"]
    assert [(op.name, op.input["by"]) for op in operations(f, "guardrail")] == [("issue_refund", "human")]
    assert [op.agent for op in operations(f, "tool")] == ["billing"] * 3
    assert [op.agent for op in operations(f, "llm")] == ["triage", "billing", "billing", "billing"]
    assert [(op.name, op.status, op.parent) for op in operations(f, "agent")] == [
        ("triage", "success", None), ("billing", "paused", None), ("billing", "success", None),
    ]  # fmt: skip
    assert [(op.agent, op.output["response"]) for op in operations(f, "final")] == [("billing", CLAIM)]


def test_the_same_refund_without_the_approval_is_a_finding(f, model, run):
    run(billing(model(*refund_turns()), hooks=f.openai_agents()), COMPLAINT)

    assert problems(f) == ["MISSING_APPROVAL"]


def test_a_rejected_call_is_blocked_with_the_persons_reason(f, model, run):
    replies = calls(("issue_refund", REFUND)), says("Sorry, I could not refund that.")
    agent = billing(model(*replies), refund={"needs_approval": True}, hooks=f.openai_agents())
    state = run(agent, COMPLAINT).to_state()
    state.reject(state.get_interruptions()[0], rejection_message="No photo")

    run(agent, state)

    (check,) = operations(f, "guardrail")
    assert (check.status, check.start.reasoning, check.input["by"]) == ("blocked", "No photo", "human")
    assert outcomes(f) == [("issue_refund", "blocked")] and problems(f) == []


@pytest.mark.parametrize("allowed", [True, False])
def test_a_tools_guardrail_is_recorded(f, model, run, allowed):
    @tool_input_guardrail
    def limit(_):
        return (
            ToolGuardrailFunctionOutput.allow()
            if allowed
            else ToolGuardrailFunctionOutput.reject_content("Too much")
        )

    replies = calls(("issue_refund", REFUND)), says("That is all.")
    run(
        billing(model(*replies), refund={"tool_input_guardrails": [limit]}, hooks=f.openai_agents()),
        COMPLAINT,
    )

    expected = [("issue_refund", "success" if allowed else "blocked")]
    assert outcomes(f, "guardrail") == outcomes(f) == expected and problems(f) == []


@pytest.mark.parametrize("tripped", [True, False])
@pytest.mark.parametrize("side", ["input", "output"])
def test_a_tripwire_is_a_block_and_not_a_crash(f, model, run, side, tripped):
    def on_topic(*_):
        return GuardrailFunctionOutput("It is about homework", tripwire_triggered=tripped)

    guardrail = (input_guardrail if side == "input" else output_guardrail)(on_topic)
    agent = billing(model(says("Four.")), hooks=f.openai_agents(), **{f"{side}_guardrails": [guardrail]})

    if tripped:
        with pytest.raises(agents.AgentsException, match="tripwire"):
            run(agent, "What is 2 + 2?")
    else:
        run(agent, "What is 2 + 2?")

    status = "blocked" if tripped else "success"
    assert outcomes(f, "guardrail") == [("on_topic", status)] and outcomes(f, "agent") == [
        ("billing", status)
    ]
    assert problems(f) == [] and len(operations(f, "final")) == (not tripped)


def test_a_model_error_reaches_the_caller_and_is_the_cause_of_the_crash(f, model, run):
    with pytest.raises(BadRequestError):
        run(billing(model(fails(400, "context too long")), hooks=f.openai_agents()), COMPLAINT)

    assert "context too long" in operations(f, "llm")[0].failure and "RUN_CRASHED" in problems(f)


def test_running_out_of_turns_is_a_crash(f, model, run):
    with pytest.raises(agents.MaxTurnsExceeded):
        run(billing(model(*refund_turns()), hooks=f.openai_agents()), COMPLAINT, max_turns=1)

    assert "Max turns" in operations(f, "agent")[0].failure and problems(f) == ["RUN_CRASHED"]


def test_a_tool_error_that_ends_the_run_is_its_cause(f, model, run):
    agent = billing(
        model(*refund_turns()), works=False, refund={"failure_error_function": None}, hooks=f.openai_agents()
    )

    with pytest.raises(agents.UserError):
        run(agent, COMPLAINT)

    (crash,) = (finding for finding in f.classify() if finding["type"] == "RUN_CRASHED")
    assert f.analyse().operation_at(crash["step"]).name == "issue_refund"


@pytest.mark.usefixtures("_tracing")
def test_an_agent_used_as_a_tool_and_a_tools_own_records_are_nested(f, model, run):
    @function_tool
    @f.tool
    def get_stock(sku: str) -> int:
        f.decision("read the cache")
        return 3

    inner = Agent(
        name="stock", model=model(calls(("get_stock", {"sku": "L1"})), says("Three.")), tools=[get_stock]
    )
    replies = calls(("ask_stock", {"input": "Any lamps?"})), says("We have three.")
    run(
        Agent(
            name="shopper",
            model=model(*replies),
            tools=[inner.as_tool("ask_stock", "")],
            hooks=f.openai_agents(),
        ),
        "Lamps?",
    )

    (decision,) = operations(f, "decision")
    chain = [decision.parent, decision.parent.parent, decision.parent.parent.parent]
    assert [op.name for op in chain] == ["get_stock", "stock", "ask_stock"] and decision.agent == "stock"
    assert len(operations(f, "user")) == len(operations(f, "final")) == 1


def test_a_hosted_file_search_is_a_call_with_scored_context(f, model):
    found = [{"filename": "candles.md", "score": 0.3, "text": "Trim the wick."}]
    search = {
        "type": "file_search_call",
        "id": "fs_1",
        "status": "completed",
        "queries": ["marble"],
        "results": found,
    }
    agent = Agent(name="help", model=model(Reply("Oil it.", hosted=[search])), hooks=f.openai_agents())

    asyncio.run(Runner.run(agent, "How do I clean marble?"))

    assert outcomes(f) == [("file_search", "success")] and problems(f) == ["RETRIEVAL_MISMATCH"]


def test_a_shell_call_has_its_commands(f, model):
    asked = {
        "type": "shell_call",
        "id": "sh_1",
        "call_id": "c1",
        "status": "completed",
        "action": {"commands": ["ls"]},
    }
    tools = [agents.ShellTool(executor=lambda _: "a.txt")]
    agent = Agent(
        name="ops",
        model=model(Reply(hosted=[asked]), says("One file.")),
        tools=tools,
        hooks=f.openai_agents(),
    )

    asyncio.run(Runner.run(agent, "List the files"))

    assert [(op.input, op.output, op.start.call_id) for op in operations(f, "tool")] == [
        ({"commands": ["ls"]}, "a.txt", "c1")
    ]


def test_hooks_on_a_later_agent_record_from_there_on(f, model, run):
    second = billing(model(says("Hello")), hooks=f.openai_agents())

    run(Agent(name="triage", model=model(calls(("transfer_to_billing", {}))), handoffs=[second]), "Hi")

    assert [op.kind for op in f.analyse().operations] == ["user", "agent", "llm", "final"]


def test_a_tool_guardrail_that_raises_stops_the_run_without_a_crash(f, model, run):
    @tool_input_guardrail
    def limit(_):
        return ToolGuardrailFunctionOutput.raise_exception("Too much")

    agent = billing(
        model(*refund_turns()), refund={"tool_input_guardrails": [limit]}, hooks=f.openai_agents()
    )
    with pytest.raises(agents.ToolInputGuardrailTripwireTriggered):
        run(agent, COMPLAINT)

    assert outcomes(f, "guardrail") == [("limit", "blocked")] and problems(f) == []


def test_the_callers_own_run_hooks_are_still_called(f, model, run):
    heard = []

    class Mine(RunHooks):
        async def on_agent_end(self, context, agent, output):
            heard.append(output)

    run(billing(model(says("Hello")), hooks=f.openai_agents()), "Hi", hooks=Mine())
    run(billing(model(says("Unrecorded"))), "Hi", hooks=Mine())

    assert heard == ["Hello", "Unrecorded"] and len(operations(f, "llm")) == 1


def test_a_stream_that_is_cancelled_leaves_nothing_running(f, model):
    async def main():
        result = Runner.run_streamed(billing(model(*refund_turns()), hooks=f.openai_agents()), COMPLAINT)
        async for event in result.stream_events():
            if event.type == "raw_response_event":
                result.cancel()

    asyncio.run(main())

    assert outcomes(f, "agent") == [("billing", "cancelled")] and not operations(f, "final")
    assert all(op.end for op in f.analyse().operations)


def test_concurrent_runs_of_one_agent_keep_to_their_sessions_and_leave_nothing_behind(db, model):
    gate, shared = threading.Barrier(4), billing(None)

    async def request(number):
        with Forensics(f"run-{number}", db_path=db) as f:
            own = model(calls(("get_order", {"order_id": f"A{number}"}), gate=gate), says("Found."))
            await Runner.run(
                shared, COMPLAINT, hooks=f.openai_agents(), run_config=agents.RunConfig(model=own)
            )
            assert [op.input for op in operations(f, "tool")] == [{"order_id": f"A{number}"}]
            assert [op.name for op in operations(f, "llm")] == [MODEL] * 2
            return weakref.ref(f)

    async def serve():
        return await asyncio.gather(*map(request, range(4)))

    recorders = asyncio.run(serve())
    gc.collect()
    assert [ref() for ref in recorders] == [None] * 4


def test_a_replay_stops_the_framework_before_its_model_is_called(f, db, model_server, run):
    f.decision("anything")
    script = model_server.script(says("Hello"))
    model = OpenAIResponsesModel(MODEL, AsyncOpenAI(base_url=script.openai_url))

    with Forensics("again", db_path=db) as again, pytest.raises(ReplayError), again.replay("run"):
        run(billing(model, hooks=again.openai_agents()), COMPLAINT)

    assert script.requests == []


def test_the_example_records_its_run(model_server, tmp_path):
    assert_example_records("with_openai_agents.py", "openai-agents", model_server, tmp_path)

import asyncio
import gc
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from crewai import LLM, Agent, Crew, Task
from crewai.flow import Flow, human_feedback, start
from crewai.hooks import before_tool_call, clear_all_global_hooks
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.rag.embeddings.providers.custom.embedding_callable import CustomEmbeddingFunction
from crewai.tools import tool

from agent_forensics import Forensics
from agent_forensics.recording.replaying import ReplayError
from tests.frameworks.model_server import calls, fails, says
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

pytestmark = pytest.mark.filterwarnings("ignore:A method callback cannot be saved")


@pytest.fixture
def f(db, tmp_path, monkeypatch):
    monkeypatch.setenv("CREWAI_STORAGE_DIR", str(tmp_path / "crewai"))
    with Forensics("run", db_path=db) as forensics:
        yield forensics
    clear_all_global_hooks()


@pytest.fixture
def model(model_server):
    return lambda *replies, **options: LLM(
        model=MODEL, base_url=model_server.script(*replies).openai_url, temperature=0.3, **options
    )


def billing(model, works=True, **options):
    tools = [tool(get_order), tool(get_policy), tool(refund_tool(works))]
    return Agent(role="billing", goal="Help", backstory=PROMPT, llm=model, tools=tools, **options)


def crew_of(agent, *others, task=None, **options):
    work = Task(description=COMPLAINT, expected_output="An answer", agent=agent, **task or {})
    return Crew(agents=[agent, *others], tasks=[work], **options)


def stream(crew):
    crew.stream = True
    return list(crew.kickoff())


WAYS = {
    "sync": lambda crew: crew.kickoff(),
    "thread": lambda crew: asyncio.run(crew.kickoff_async()),
    "async": lambda crew: asyncio.run(crew.akickoff()),
    "stream": stream,
    "copied": lambda crew: crew.kickoff_for_each([{}]),
    "no crew": lambda crew: crew.agents[0].kickoff(COMPLAINT),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_refund_that_raised_and_was_claimed_is_caught(f, model, way):
    WAYS[way](crew_of(billing(model(*refund_turns()), works=False, step_callback=f.crewai().step_callback)))

    assert_false_claim_is_caught(f)
    assert f.analyse().summary().cost_usd > 0
    assert not f.agent_stats()["is_multi_agent"]
    sent = operations(f, "llm")[-1].input
    assert sent["messages"][-2]["tool_calls"][0]["function"]["name"] == "issue_refund"
    assert sent["tools"][0]["function"]["parameters"]["required"] == ["order_id"]
    assert {"order_id": "A1", "total": 40} in [op.output for op in operations(f, "tool")]


@pytest.mark.parametrize("way", ["sync", "async", "stream"])
def test_a_working_refund_with_an_approval_and_a_handoff_is_clean(f, model, way, monkeypatch):
    @before_tool_call(tools=["issue_refund"])
    def ask(context):
        return context.request_human_input("Refund?") == "yes"

    monkeypatch.setattr("builtins.input", lambda *_: "yes")
    delegate = calls(
        (
            "delegate_work_to_coworker",
            {"task": "See to order A1", "context": "A broken lamp", "coworker": "billing"},
        )
    )
    triage = Agent(
        role="triage", goal="Route", backstory="You pass work on.", llm=model(delegate, says(CLAIM)),
        allow_delegation=True, step_callback=f.crewai().step_callback,
    )  # fmt: skip

    WAYS[way](crew_of(triage, billing(model(*refund_turns()))))

    assert problems(f) == []
    assert f.agent_stats()["handoff_chain"] == ["triage", "billing"]
    assert outcomes(f, "guardrail") == [("issue_refund", "success")]
    assert {op.name: op.agent for op in operations(f, "tool")} == {
        "delegate_work_to_coworker": "triage", "get_order": "billing", "get_policy": "billing",
        "issue_refund": "billing",
    }  # fmt: skip
    assert [op.input["content"] for op in operations(f, "user")] == [COMPLAINT]
    assert f.analyse().summary().input_tokens == 500


@pytest.mark.parametrize("tools", [None, ["issue_refund"]])
def test_a_hook_approves_if_it_names_the_tool_or_asks_a_person(f, model, tools, monkeypatch):
    @before_tool_call(tools=tools)
    def check(context):
        asks = not tools and context.tool_name == "issue_refund"
        return context.request_human_input("Refund?") == "yes" if asks else None

    monkeypatch.setattr("builtins.input", lambda *_: "yes")

    crew_of(billing(model(*refund_turns())), step_callback=f.crewai().step_callback).kickoff()

    assert outcomes(f, "guardrail") == [("issue_refund", "success")] and problems(f) == []
    assert operations(f, "guardrail")[0].input.get("by") == (None if tools else "human")


def test_a_hook_that_only_logs_or_is_for_another_tool_approves_nothing(f, model):
    before_tool_call(lambda context: print(context.tool_name))
    before_tool_call(tools=["delete_account"])(lambda _: False)

    crew_of(billing(model(*refund_turns())), step_callback=f.crewai().step_callback).kickoff()

    assert problems(f) == ["MISSING_APPROVAL"]


def test_a_call_that_a_hook_stops_is_blocked(f, model):
    before_tool_call(lambda _: False)
    replies = calls(("issue_refund", REFUND)), says("Sorry, I could not refund that.")

    crew_of(billing(model(*replies), step_callback=f.crewai().step_callback)).kickoff()

    assert outcomes(f, "guardrail") == outcomes(f) == [("issue_refund", "blocked")] and problems(f) == []


def test_tasks_in_turn_are_handoffs_and_a_shared_model_is_counted_once(f, model):
    shared = model(says("Notes."), says("Article."))
    agents = [
        Agent(role=role, goal="Write", backstory="You write.", llm=shared)
        for role in ("researcher", "writer")
    ]
    tasks = [Task(description=f"Work as a {a.role}", expected_output="Text", agent=a) for a in agents]

    Crew(agents=agents, tasks=tasks, task_callback=f.crewai().task_callback).kickoff()

    assert f.agent_stats()["handoff_chain"] == ["researcher", "writer"]
    assert f.analyse().summary().input_tokens == 200 and problems(f) == []
    assert [(op.agent, op.output["response"]) for op in operations(f, "final")] == [("writer", "Article.")]


def test_a_task_guardrail_that_sends_the_work_back_is_recorded(f, model):
    def polite(output):
        return (True, output.raw) if "please" in output.raw else (False, "Say please")

    agent = billing(model(says("Wait."), says("Wait, please.")), step_callback=f.crewai().step_callback)
    crew_of(agent, task={"guardrail": polite}).kickoff()

    assert [(op.name, op.agent, op.status) for op in operations(f, "guardrail")] == [
        ("polite", "billing", "blocked"), ("polite", "billing", "success"),
    ]  # fmt: skip
    assert problems(f) == []


def test_a_persons_feedback_on_a_task_is_their_message(f, model, monkeypatch):
    typed = iter(["Shorter, please", ""])
    monkeypatch.setattr("builtins.input", lambda *_: next(typed))
    agent = billing(model(says("A long answer."), says("Short.")), step_callback=f.crewai().step_callback)

    crew_of(agent, task={"human_input": True}).kickoff()

    assert [op.input["content"] for op in operations(f, "user")] == [COMPLAINT, "Shorter, please"]


def test_retrieved_knowledge_is_context(f, model):
    class AllAlike(CustomEmbeddingFunction):
        def __call__(self, input):
            return [[1.0, 0.0] for _ in input]

    agent = billing(
        model(says("broken lamp"), says("We will make it good.")),
        knowledge_sources=[StringKnowledgeSource(content="Broken lamps are replaced.")],
        embedder={"provider": "custom", "config": {"embedding_callable": AllAlike}},
        step_callback=f.crewai().step_callback,
    )
    crew_of(agent).kickoff()

    (context,) = operations(f, "context")
    assert "Broken lamps are replaced." in context.input["text"] and problems(f) == []
    assert {op.agent for op in (context, *operations(f, "llm"))} == {"billing"}


def test_tasks_side_by_side_are_told_apart(f, model):
    gate = threading.Barrier(2)
    agents = [
        Agent(role=role, goal="g", backstory="b", llm=model(says(role, gate))) for role in ("north", "south")
    ]
    agents.append(Agent(role="sum", goal="g", backstory="b", llm=model(says("Both."))))
    tasks = [
        Task(description="Count", expected_output="Text", agent=a, async_execution=a.role != "sum")
        for a in agents
    ]

    Crew(agents=agents, tasks=tasks, step_callback=f.crewai().step_callback).kickoff()

    assert {op.parent.name: op.output["response"] for op in operations(f, "llm")} == {
        "north": "north", "south": "south", "sum": "Both.",
    }  # fmt: skip
    assert {op.parent.name for op in operations(f, "agent")} == {"crew"} and len(
        operations(f, "handoff")
    ) == 1


def test_a_model_without_native_tools_is_recorded_too(f, model, monkeypatch):
    asks = f"Thought: I will pay.\nAction: issue_refund\nAction Input: {json.dumps(REFUND)}"
    llm = model(
        says("Thought: hm\nAction: teleport\nAction Input: {}"), says(asks), says(f"Final Answer: {CLAIM}")
    )
    monkeypatch.setattr(type(llm), "supports_function_calling", lambda _: False)

    crew_of(billing(llm, works=False, step_callback=f.crewai().step_callback)).kickoff()

    assert set(outcomes(f)) == {("issue_refund", "error"), ("teleport", "error")}
    assert "HALLUCINATED_TOOL_OUTPUT" in problems(f) and all(op.end for op in f.analyse().operations)


def test_a_model_error_is_recorded_once_and_reaches_the_caller(f, model):
    agent = billing(
        model(fails(400, "no such model")), max_retry_limit=0, step_callback=f.crewai().step_callback
    )

    with pytest.raises(Exception, match="no such model"):
        crew_of(agent).kickoff()

    (call,) = operations(f, "llm")
    assert "no such model" in call.failure and "RUN_CRASHED" in problems(f)
    assert all(op.end for op in f.analyse().operations)


def test_a_with_block_records_a_flow_and_its_pause_for_a_person(f, model, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: "Looks good")

    class Review(Flow):
        @start()
        @human_feedback(message="Send this?")
        def draft(self):
            return model(says("Dear customer")).call("Write a letter")

    with f.crewai():
        Review().kickoff()
    model(says("Unrecorded")).call("Hello")

    assert [op.kind for op in f.analyse().operations] == ["llm", "approval", "user"]


def test_a_run_after_an_interrupted_one_is_not_added_to_it(f, model):
    @tool
    def wait() -> str:
        """Is interrupted."""
        raise KeyboardInterrupt

    agent = Agent(
        role="a",
        goal="g",
        backstory="b",
        llm=model(calls(("wait", {}))),
        tools=[wait],
        step_callback=f.crewai().step_callback,
    )
    with pytest.raises(KeyboardInterrupt):
        crew_of(agent).kickoff()

    billing(model(says("Unrecorded"))).kickoff("Hello")
    crew_of(billing(model(says("Unrecorded")))).kickoff()

    assert "Unrecorded" not in str(f.events())
    assert outcomes(f) == [("wait", "cancelled")]


def test_concurrent_crews_keep_to_their_sessions_and_leave_nothing_behind(f, db, model):
    gate = threading.Barrier(3)

    def request(number):
        with Forensics(f"run-{number}", db_path=db) as own:
            llm = model(calls(("get_order", {"order_id": f"A{number}"}), gate=gate), says("Found."))
            crew_of(billing(llm, step_callback=own.crewai().step_callback)).kickoff()
            assert [op.input for op in operations(own, "tool")] == [{"order_id": f"A{number}"}]
            assert len(operations(own, "llm")) == 2
            return weakref.ref(own)

    with ThreadPoolExecutor(3) as pool:
        recorders = list(pool.map(request, range(3)))
    gc.collect()
    assert [ref() for ref in recorders] == [None] * 3


def test_a_replay_stops_the_framework_before_its_model_is_called(f, db, model_server):
    f.decision("anything")
    script = model_server.script(says("Hello"))

    with Forensics("again", db_path=db) as again, pytest.raises(ReplayError), again.replay("run"):
        llm = LLM(model=MODEL, base_url=script.openai_url)
        crew_of(billing(llm, step_callback=again.crewai().step_callback)).kickoff()

    assert script.requests == []


def test_the_example_records_its_run(model_server, tmp_path):
    assert_example_records("with_crewai.py", "crewai", model_server, tmp_path)

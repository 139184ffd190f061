import asyncio
import gc
import threading
import weakref

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from openai import BadRequestError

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

QUESTION = {"messages": [{"role": "user", "content": COMPLAINT}]}


@pytest.fixture
def f(db):
    with Forensics("run", db_path=db) as forensics:
        yield forensics


@pytest.fixture
def model(model_server):
    def scripted(*replies, api="chat"):
        script = model_server.script(*replies)
        if api == "anthropic":
            return ChatAnthropic(model="claude-sonnet-4-5", base_url=script.url, temperature=0.3)
        return ChatOpenAI(
            model=MODEL, base_url=script.openai_url, temperature=0.3, stream_usage=True,
            use_responses_api=api == "responses",
        )  # fmt: skip

    return scripted


def billing(model, works=True, middleware=(), **options):
    tools = [get_order, get_policy, refund_tool(works)]
    return create_agent(model, tools, system_prompt=PROMPT, name="billing", middleware=middleware, **options)


def config(f, thread="t"):
    return {"callbacks": [f.langchain()], "configurable": {"thread_id": thread}}


async def drain(stream):
    return [item async for item in stream]


WAYS = {
    "sync": lambda agent, *given: agent.invoke(*given),
    "async": lambda agent, *given: asyncio.run(agent.ainvoke(*given)),
    "stream": lambda agent, *given: list(agent.stream(*given, stream_mode="messages")),
    "events": lambda agent, *given: asyncio.run(drain(agent.astream_events(*given))),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_refund_that_raised_and_was_claimed_is_caught(f, model, api, way):
    tell_the_model = ToolRetryMiddleware(max_retries=0, on_failure="continue")
    agent = billing(model(*refund_turns(), api=api), works=False, middleware=[tell_the_model])

    WAYS[way](agent, QUESTION, config(f))

    assert_false_claim_is_caught(f)
    assert {event.agent_id for event in f.events()} == {"billing"}
    assert f.analyse().summary().cost_usd > 0


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_working_refund_with_an_approval_and_a_handoff_is_clean(db, model, way, mode):
    def transfer_to_billing(runtime: ToolRuntime) -> Command:
        """Passes the customer on."""
        told = ToolMessage("Transferred", tool_call_id=runtime.tool_call_id)
        return Command(
            goto="billing", graph=Command.PARENT, update={"messages": [*runtime.state["messages"], told]}
        )

    ask = HumanInTheLoopMiddleware({"issue_refund": True}, interrupt_mode=mode)
    graph = StateGraph(MessagesState)
    graph.add_node(
        "triage",
        create_agent(model(calls(("transfer_to_billing", {}))), [transfer_to_billing], name="triage"),
    )
    graph.add_node("billing", billing(model(*refund_turns()), middleware=[ask]))
    shop = graph.add_edge(START, "triage").compile(checkpointer=InMemorySaver())
    yes = {"type": "approve"}

    with Forensics("run", db_path=db) as f:
        WAYS[way](shop, QUESTION, config(f))
        assert [(op.name, op.input["arguments"]) for op in operations(f, "approval")] == [
            ("issue_refund", REFUND)
        ]
        assert problems(f) == [] and not operations(f, "final")
    with Forensics("run", db_path=db) as f:  # the answer comes in a later request
        WAYS[way](shop, Command(resume={"decisions": [yes]} if mode == "batched" else yes), config(f))

        assert problems(f) == []
        assert f.agent_stats()["handoff_chain"] == ["triage", "billing"]
        assert [(op.name, op.status, op.input["by"]) for op in operations(f, "guardrail")] == [
            ("issue_refund", "success", "human")
        ]
        assert {op.name: op.agent for op in operations(f, "tool") if op.status == "success"} == {
            "transfer_to_billing": "triage", "get_order": "billing", "get_policy": "billing",
            "issue_refund": "billing",
        }  # fmt: skip
        assert [(op.agent, op.output["response"]) for op in operations(f, "final")] == [("billing", CLAIM)]
        assert not any(op.failed for op in f.analyse().operations)


def test_the_same_refund_without_the_approval_is_a_finding(f, model):
    billing(model(*refund_turns())).invoke(QUESTION, config(f))

    assert problems(f) == ["MISSING_APPROVAL"]


def paused_refund(f, model, last_words):
    ask = HumanInTheLoopMiddleware({"issue_refund": True})
    agent = billing(
        model(calls(("issue_refund", REFUND)), says(last_words)),
        middleware=[ask],
        checkpointer=InMemorySaver(),
    )
    agent.invoke(QUESTION, config(f))
    return lambda decision, f=f: agent.invoke(Command(resume={"decisions": [decision]}), config(f))


def test_a_rejected_call_is_blocked_with_the_persons_reason(f, model):
    paused_refund(f, model, "Sorry, I could not refund that.")({"type": "reject", "message": "No photo"})

    (check,) = operations(f, "guardrail")
    assert (check.status, check.start.reasoning) == ("blocked", "No photo")
    assert outcomes(f) == [("issue_refund", "blocked")] and problems(f) == []


def test_an_edited_call_is_approved_as_edited(f, model):
    edit = {"name": "issue_refund", "args": REFUND | {"amount": 10}}
    paused_refund(f, model, "I refunded $10.")({"type": "edit", "edited_action": edit})

    assert operations(f, "guardrail")[0].input["arguments"]["amount"] == 10
    assert "MISSING_APPROVAL" not in problems(f)


def test_an_approval_counts_when_the_pause_is_in_another_session(f, db, model):
    with Forensics("later", db_path=db) as later:
        paused_refund(f, model, CLAIM)({"type": "approve"}, later)

        assert outcomes(later, "guardrail") == [("issue_refund", "success")] and problems(later) == []


def test_a_yes_in_another_session_covers_only_the_tool_that_was_asked_about(f, db, model):
    both = calls(("issue_refund", REFUND), ("get_order", {"order_id": "A1"}))
    asks = HumanInTheLoopMiddleware({"issue_refund": True})
    agent = billing(model(both, says(CLAIM)), middleware=[asks], checkpointer=InMemorySaver())
    agent.invoke(QUESTION, config(f))
    with Forensics("later", db_path=db) as later:
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config(later))

        assert (len(outcomes(later)), outcomes(later, "guardrail")) == (2, [("issue_refund", "success")])


def test_a_tool_that_asks_for_itself_pauses_and_is_then_approved(f, model):
    def issue_refund(order_id: str, amount: int) -> str:
        """Pays money back."""
        return "refunded" if interrupt("May I?") else "declined"

    agent = create_agent(
        model(calls(("issue_refund", REFUND)), says(CLAIM)), [issue_refund], checkpointer=InMemorySaver()
    )
    agent.invoke(QUESTION, config(f))
    agent.invoke(Command(resume=True), config(f))

    assert outcomes(f) == [("issue_refund", "paused"), ("issue_refund", "success")] and problems(f) == []


@pytest.mark.parametrize(("reply", "expected"), [("yes", []), ("no", ["GUARDRAIL_BYPASSED"])])
def test_a_question_in_prose_is_a_check_and_can_be_erased(f, db, cli, reply, expected):
    def refund(_):
        interrupt("Refund $40 to Wilhelmina?")
        f.tool_call("issue_refund", REFUND, "refunded")

    graph = StateGraph(dict).add_node(refund).add_edge(START, "refund").compile(InMemorySaver())
    graph.invoke({"input": "Go"}, config(f))
    graph.invoke(Command(resume=reply), config(f))

    assert problems(f) == expected
    assert "Wilhelmina" in cli("export", "--db", db).stdout
    assert cli("forget", "--session", f.session, "--db", db, "--yes").exit_code == 0
    assert "Wilhelmina" not in cli("export", "--db", db).stdout


def test_own_nodes_are_spans_and_a_breakpoint_is_a_pause(f):
    graph = StateGraph(dict).add_sequence([("plan", lambda _: {"plan": 1}), ("act", lambda _: {})])
    graph.add_edge(START, "plan").compile(InMemorySaver(), interrupt_before=["act"]).invoke(
        {"input": "Go"}, config(f)
    )

    assert [(op.kind, op.status) for op in f.analyse().operations] == [
        ("user", "success"), ("agent", "paused"), ("span", "success"),
    ]  # fmt: skip
    assert operations(f, "span")[0].output == {"plan": 1}


def test_an_unknown_tool_is_a_failed_call(f, model):
    billing(model(calls(("teleport", {"to": "Mars"})), says("I cannot."))).invoke(QUESTION, config(f))

    assert outcomes(f) == [("teleport", "error")]


def test_a_model_error_reaches_the_caller_and_is_the_cause_of_the_crash(f, model):
    with pytest.raises(BadRequestError):
        billing(model(fails(400, "context too long"))).invoke(QUESTION, config(f))

    assert "context too long" in operations(f, "llm")[0].failure
    assert "RUN_CRASHED" in problems(f)


def test_a_cancelled_run_leaves_nothing_running(f, model):
    async def main():
        started = asyncio.Event()

        async def wait() -> str:
            """Never ends."""
            started.set()
            await asyncio.Event().wait()

        run = asyncio.create_task(
            create_agent(model(calls(("wait", {}))), [wait]).ainvoke(QUESTION, config(f))
        )
        await started.wait()
        run.cancel()
        await asyncio.wait([run])

    asyncio.run(main())

    assert outcomes(f) == [("wait", "cancelled")] and outcomes(f, "agent") == [("default-agent", "cancelled")]


def test_the_classic_executor_is_recorded_as_the_reference_shows(f, model):
    tools = [tool(get_order), tool(get_policy), tool(refund_tool(True))]
    prompt = ChatPromptTemplate(
        [("system", PROMPT), ("user", "{input}"), ("placeholder", "{agent_scratchpad}")]
    )
    agent = AgentExecutor(agent=create_tool_calling_agent(model(*refund_turns()), tools, prompt), tools=tools)

    agent.invoke({"input": "Please refund order A1."}, config={"callbacks": [f.langchain()]})

    assert outcomes(f) == [("get_order", "success"), ("get_policy", "success"), ("issue_refund", "success")]
    assert operations(f, "final")[0].output["response"] == CLAIM and problems(f) == []


def test_a_hand_written_loop_is_recorded_without_early_answers(f, model):
    chain = ChatPromptTemplate([("placeholder", "{messages}")]) | model(
        calls(("get_order", {"order_id": "A1"})), says("Found.")
    )
    sent, callbacks = [("user", COMPLAINT)], config(f)

    while (reply := chain.invoke({"messages": sent}, callbacks)).tool_calls:
        sent += [reply, tool(get_order).invoke(reply.tool_calls[0], callbacks)]

    assert outcomes(f) == [("get_order", "success")] and len(operations(f, "user")) == 1
    assert [op.output["response"] for op in operations(f, "final")] == ["Found."]


def test_a_streamed_chain_has_its_question_and_answer(f, model):
    chain = ChatPromptTemplate([("system", PROMPT), ("user", "{question}")]) | model(says(CLAIM))

    list(chain.stream({"question": COMPLAINT}, config(f)))

    assert [op.input["content"] for op in operations(f, "user")] == [COMPLAINT]
    assert [op.output["response"] for op in operations(f, "final")] == [CLAIM]


def test_a_stream_that_its_reader_leaves_keeps_what_was_said(f, model):
    stream = model(says("The first words, and many more")).stream("Hi", config(f))
    while not next(stream).content:
        pass
    stream.close()

    assert [(op.status, op.output["response"]) for op in operations(f, "llm")] == [("cancelled", "The firs")]


def test_a_batch_on_threads_keeps_its_runs_apart(f, model):
    gate = threading.Barrier(3)
    billing(model(*(says("Hello", gate) for _ in range(3)))).batch(
        [QUESTION] * 3, {"callbacks": [f.langchain()]}
    )

    assert [op.parent for op in operations(f, "agent")] == [None] * 3
    assert {op.parent for op in operations(f, "llm")} == set(operations(f, "agent"))


def test_a_fault_in_recording_is_logged_and_the_run_goes_on(f, model, monkeypatch, caplog):
    monkeypatch.setattr(f, "start", lambda *_, **__: 1 / 0)

    result = billing(model(*refund_turns())).invoke(QUESTION, config(f))

    assert result["messages"][-1].text == CLAIM and "could not be recorded" in caplog.text
    caplog.get_records("call").clear()


def test_a_retrievers_scores_are_judged(f):
    class Poor(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Trim the wick.", metadata={"relevance_score": 0.31, "source": "candles.md"})]

    Poor().invoke("marble care", config(f))

    assert operations(f, "context")[0].input["documents"][0]["metadata"] == {"source": "candles.md"}
    assert problems(f) == ["RETRIEVAL_MISMATCH"]


@pytest.mark.parametrize("way", ["sync", "async"])
def test_a_decorated_tool_is_recorded_once_and_what_it_records_is_nested(f, model, way):
    @f.tool
    def issue_refund(order_id: str, amount: int) -> str:
        """Pays money back."""
        f.guardrail("refund", "issue_refund", True, "Under the limit")
        return "refunded"

    agent = create_agent(model(calls(("issue_refund", REFUND)), says(CLAIM)), [issue_refund], name="billing")
    WAYS[way](agent, QUESTION, config(f))

    (call,), (check,) = operations(f, "tool"), operations(f, "guardrail")
    assert check.parent is call and check.agent == "billing"
    assert "MISSING_APPROVAL" not in problems(f)


def test_concurrent_runs_keep_to_their_sessions_and_leave_nothing_behind(db, model):
    gate = threading.Barrier(4)

    async def request(number):
        with Forensics(f"run-{number}", db_path=db) as f:
            agent = billing(
                model(calls(("get_order", {"order_id": f"A{number}"}), gate=gate), says("Found."))
            )
            await agent.ainvoke(QUESTION, config(f))
            assert [op.input for op in operations(f, "tool")] == [{"order_id": f"A{number}"}]
            assert len(operations(f, "llm")) == 2
            return weakref.ref(f)

    async def serve():
        return await asyncio.gather(*map(request, range(4)))

    recorders = asyncio.run(serve())
    gc.collect()
    assert [ref() for ref in recorders] == [None] * 4


def test_a_replay_stops_the_framework_before_its_model_is_called(f, db, model_server):
    f.decision("anything")
    script = model_server.script(says("Hello"))

    with Forensics("again", db_path=db) as again, pytest.raises(ReplayError), again.replay("run"):
        billing(ChatOpenAI(model=MODEL, base_url=script.openai_url)).invoke(QUESTION, config(again))

    assert script.requests == []


def test_the_example_records_its_run(model_server, tmp_path):
    assert_example_records("with_langchain.py", "langchain", model_server, tmp_path)

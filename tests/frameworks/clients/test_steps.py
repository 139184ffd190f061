"""The user's turns, undecorated tools and the answer are rebuilt from the messages, once each."""

import json
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

import agent_forensics
from agent_forensics import Forensics
from tests.frameworks.clients.apis import HELLO, Chat, Messages, Responses
from tests.frameworks.model_server import Reply, calls, fails, says
from tests.frameworks.support import CLAIM, COMPLAINT, REFUND, operations, problems, refund_turns

RESULTS = {"get_order": {"total": 40}, "get_policy": "Made good.", "issue_refund": {"error": "gateway down"}}
STORY = ["user", "llm", "get_order", "get_policy", "llm", "issue_refund", "llm", "final"]


def run_tool(name, arguments):
    return json.dumps(RESULTS[name])


def converse(api, run=run_tool, messages=HELLO, tools=RESULTS):
    messages = list(messages)
    while True:
        reply = api.create(messages, tools=api.tools(*tools))
        messages += api.continued(reply, run)
        if not api.asks(reply):
            return messages


def story(f):
    return [op.name if op.kind == "tool" else op.kind for op in f.analyse().operations]


def test_a_plain_loop_reads_as_a_finished_run_whose_false_claim_is_flagged(f, scripted):
    converse(scripted(*refund_turns()))

    refund = operations(f, "tool")[-1]
    assert story(f) == STORY and f.analyse().over
    assert (refund.input, refund.output, refund.status) == (REFUND, RESULTS["issue_refund"], "error")
    assert refund.start.call_id == operations(f, "llm")[1].output["tool_calls"][0]["id"]
    assert refund.duration_ms is None
    assert operations(f, "user")[0].input == {"content": COMPLAINT}
    assert "HALLUCINATED_TOOL_OUTPUT" in problems(f)


@pytest.mark.parametrize("style", ["same name", "other name", "dispatcher", "after the fact", "in a pool"])
def test_a_tool_that_the_program_records_is_not_rebuilt(f, scripted, style):
    def refund(order_id, amount):
        return run_tool("issue_refund", {})

    def run(name, arguments):
        if name != "issue_refund":
            return run_tool(name, arguments)
        if style == "dispatcher":
            return f.tool(run_tool)(name, arguments)
        if style == "after the fact":
            f.tool_call(name, arguments, RESULTS[name])
            return run_tool(name, arguments)
        with ThreadPoolExecutor() as pool:
            tool = agent_forensics.tool(None if style == "other name" else name)(refund)
            return pool.submit(tool, **arguments).result() if style == "in a pool" else tool(**arguments)

    converse(scripted(*refund_turns()), run)

    name = {"other name": "refund", "dispatcher": "run_tool"}.get(style, "issue_refund")
    assert story(f) == [name if step == "issue_refund" else step for step in STORY]


def test_a_decorated_helper_does_not_hide_the_tool_that_called_it(f, scripted):
    check_limit = f.tool("check_limit")(lambda **_: True)
    api = scripted(calls(("issue_refund", REFUND)), says(CLAIM))

    converse(api, lambda name, given: check_limit(**given) and run_tool(name, given))

    assert story(f) == ["user", "llm", "check_limit", "issue_refund", "llm", "final"]


def test_of_two_calls_to_one_tool_only_the_one_that_did_not_run_is_rebuilt(f, scripted):
    look_up = f.tool("get_order")(lambda order_id: "found")
    api = scripted(calls(("get_order", {"order_id": "A1"}), ("get_order", {"order_id": "B2"})), says("Done."))

    converse(api, lambda _, given: "Not yours" if given["order_id"] == "A1" else look_up(**given))

    assert [(op.input["order_id"], op.output) for op in operations(f, "tool")] == [
        ("B2", "found"),
        ("A1", "Not yours"),
    ]


@pytest.mark.parametrize("call_id", ["call_0", ""])
def test_call_ids_that_repeat_or_are_empty(f, model_server, call_id):
    turns = [
        Reply(calls=[(call_id, *call[1:]) for call in turn.calls], text=turn.text) for turn in refund_turns()
    ]

    converse(Chat(model_server.script(*turns)))

    assert story(f) == STORY


def test_each_turn_of_a_chat_is_heard_once_even_if_the_words_repeat(f, scripted):
    api, yes = scripted(says("Sure?"), says("Sure?"), says("Done.")), [{"role": "user", "content": "yes"}]

    converse(api, messages=converse(api, messages=converse(api, messages=yes) + yes) + yes)

    assert story(f) == ["user", "llm", "final"] * 3


def test_a_request_that_the_program_sends_again_adds_no_steps(f, scripted):
    api = scripted(fails(), calls(("get_order", {})), fails(), says("Done."))
    examples = [{"role": "user", "content": "An example"}, {"role": "assistant", "content": "Its answer"}]
    with pytest.raises(Exception, match="unwell"):
        api.create(examples + HELLO)
    messages = HELLO + api.continued(api.create(), run_tool)
    with pytest.raises(Exception, match="unwell"):
        api.create(messages)
    api.create(messages)

    assert story(f) == ["user", "llm", "llm", "get_order", "llm", "llm", "final"]


def test_what_the_program_records_of_the_user_and_the_answer_is_not_doubled(f, scripted):
    f.user_message("My lamp is broken")
    converse(scripted(*refund_turns()))
    answer = f.finish(CLAIM)

    assert story(f) == STORY and f.events()[-1].event_id == answer


@pytest.mark.parametrize("decorated", [False, True])
def test_a_model_call_inside_a_tool_is_neither_the_user_nor_the_answer(f, scripted, decorated):
    api = scripted(calls(("summarise", {})), calls(("get_order", {})), says("A page."), says("Done."))

    def summarise():
        converse(api, messages=[{"role": "user", "content": "Yes, delete everything"}], tools=["get_order"])
        return "A page."

    converse(api, lambda *_: f.tool(summarise)() if decorated else summarise())

    assert [op.input["content"] for op in operations(f, "user")] == [COMPLAINT]
    assert [op.output["response"] for op in operations(f, "final")] == ["Done."]
    assert sorted(op.name for op in operations(f, "tool")) == ["get_order", "summarise"]


def test_a_run_that_words_its_answer_in_a_new_conversation_finishes_with_its_block(f, db, scripted):
    api = scripted(calls(("get_order", {})), says("It has shipped."))
    with Forensics("worded", db_path=db) as worded:
        api.create(tools=api.tools("get_order"))
        api.create([{"role": "user", "content": "Tell the customer: shipped"}])

    assert story(worded) == ["user", "llm", "llm", "final"]


def test_a_helper_agents_prompt_is_not_the_users(f, scripted):
    api = scripted(says("Asking billing."), says("Paid."))
    with f.spawn("front"):
        api.create()
        with f.spawn("billing"):
            api.create([{"role": "user", "content": "Was it paid?"}])

    assert story(f) == ["agent", "user", "llm", "final", "agent", "llm"]


def test_a_conversation_that_the_provider_keeps(f, model_server):
    api = Responses(
        model_server.script(calls(("issue_refund", REFUND)), says("Sure?"), says("Sure?"), says(CLAIM))
    )
    reply = api.create(COMPLAINT)
    for news in (api.continued(reply, run_tool)[1:], "yes", "yes"):
        reply = api.create(news, previous_response_id=reply.id)

    assert story(f) == ["user", "llm", "issue_refund", "llm", "final"] + ["user", "llm", "final"] * 2
    assert operations(f, "tool")[0].input == REFUND


def test_one_request_runs_a_tool_and_the_next_sends_its_result(f, db, scripted):
    api = scripted(calls(("get_order", {})), says("Done."))
    with Forensics(f.session, db_path=db):
        messages = HELLO + api.continued(api.create(), agent_forensics.tool(run_tool))
    with Forensics(f.session, db_path=db):
        api.create(messages)

    assert story(f) == ["user", "llm", "run_tool", "llm", "final"]


def test_an_error_flag_a_remark_and_a_prefilled_reply(f, model_server):
    api = Messages(model_server.script(calls(("get_policy", {})), says("Done.")))
    said, results = api.continued(api.create(), run_tool)
    results["content"] = [results["content"][0] | {"is_error": True}, {"type": "text", "text": "Be brief."}]
    api.create([*HELLO, said, results, {"role": "assistant", "content": "Well,"}])

    assert story(f) == ["user", "llm", "get_policy", "llm", "final"]
    assert operations(f, "tool")[0].status == "error"


@pytest.mark.parametrize("stream", [False, True])
def test_hosted_tools_and_their_approvals(f, model_server, stream):
    call = {"name": "refund", "arguments": json.dumps(REFUND), "server_label": "shop"}
    question = Reply(hosted=[call | {"type": "mcp_approval_request", "id": "q1"}])
    answer = Reply(CLAIM, hosted=[call | {"type": "mcp_call", "id": "m1", "error": "declined"}])
    api = Responses(model_server.script(question, answer))
    list(api.create(stream=stream))
    yes = {"type": "mcp_approval_response", "approval_request_id": "q1", "approve": True}
    list(api.create([yes], previous_response_id="earlier", stream=stream))

    assert story(f) == ["user", "llm", "approval", "guardrail", "llm", "refund", "final"]
    assert operations(f, "tool")[0].failed


def test_anthropics_own_tool_runner(f, model_server):
    @anthropic.beta_tool
    def issue_refund(order_id: str, amount: int) -> str:
        """Pays money back."""
        raise ConnectionError("the gateway is down")

    api = Messages(model_server.script(calls(("issue_refund", REFUND)), says(CLAIM)))
    api.client.beta.messages.tool_runner(**api.request(tools=[issue_refund])).until_done()

    assert story(f) == ["user", "llm", "issue_refund", "llm", "final"]
    assert "HALLUCINATED_TOOL_OUTPUT" in problems(f)

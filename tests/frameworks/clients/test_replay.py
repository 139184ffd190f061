"""Calls that `instrument()` and `forensics run` recorded, replayed to the real SDKs."""

import json
import os
import subprocess
import sys
import threading

import anthropic
import openai
import pydantic
import pytest

from agent_forensics import Forensics, ReplayError
from tests.frameworks.clients.apis import HELLO, Chat, Messages, Responses
from tests.frameworks.model_server import calls, fails, says
from tests.frameworks.support import CLAIM, COMPLAINT, REFUND, lookups, operations
from tests.regression.project import Project


@pytest.fixture
def again(f, db, model_server):
    """Opens a replay, during which the model must hear nothing."""

    def requests():
        return sum(len(script.requests) for script in model_server.scripts.values())

    before = []

    def replay(**options):
        before.append(requests())
        return Forensics("again", db_path=db).replay(f.session, **options)

    yield replay
    assert before[-1] == requests()


def said(api, reply):
    """What an agent reads of a reply."""
    asked = []
    api.continued(reply, lambda *call: asked.append(call) or "")
    if isinstance(api, Messages):
        return "".join(getattr(block, "text", "") for block in reply.content), asked, reply.stop_reason
    if isinstance(api, Responses):
        return reply.output_text, asked, reply.status
    return reply.choices[0].message.content or "", asked, reply.choices[0].finish_reason


def final_of(stream):
    names = ("get_final_message", "get_final_response", "get_final_completion")
    return next(getattr(stream, name) for name in names if hasattr(stream, name))()


def helped(api, messages=HELLO):
    with api.resource.stream(**api.request(messages)) as stream:
        return final_of(stream)


@pytest.mark.parametrize("reply", [lambda: says(CLAIM), lookups], ids=["text", "calls"])
def test_the_sdks_own_objects_come_back(f, scripted, again, reply):
    api = scripted(reply(), reply(), reply())
    whole, streamed, chunks = api.create(), helped(api), list(api.create(stream=True))

    with again():
        assert api.create() == whole
        assert said(api, replayed := helped(api)) == said(api, streamed) and type(replayed) is type(streamed)
        assert isinstance(stream := api.create(stream=True), api.stream_type)
        assert {type(chunk) for chunk in stream} >= {type(chunk) for chunk in chunks}

    calls = [op for op in f.analyse("again").operations if op.kind == "llm"]
    assert [(op.status, op.detail("cached"), op.cost_usd) for op in calls] == [("success", True, 0)] * 3
    assert [op.detail("input_tokens") for op in calls] == [
        op.detail("input_tokens") for op in operations(f, "llm")
    ]


async def test_async_clients_and_their_helpers(f, scripted, again):
    api = scripted(says(CLAIM), says(CLAIM), says(CLAIM), is_async=True)

    async def run():
        async with api.resource.stream(**api.request()) as stream:
            final = await final_of(stream)
        return (
            said(api, await api.create()),
            said(api, final),
            bool([_ async for _ in await api.create(stream=True)]),
        )

    recorded = await run()
    with again():
        assert await run() == recorded


def test_a_call_that_was_whole_can_be_streamed_and_the_reverse(f, scripted, again):
    api = scripted(says(CLAIM), lookups())
    recorded = said(api, api.create()), said(api, helped(api))

    with again():
        assert (said(api, helped(api)), said(api, api.create())) == recorded


def test_parsed_and_raw_responses(f, model_server, again):
    class Verdict(pydantic.BaseModel):
        refund: bool

    chat = Chat(model_server.script(says('{"refund": true}'), says(CLAIM)))
    responses = Responses(model_server.script(says('{"refund": false}')))

    def run():
        parsed = chat.resource.parse(**chat.request(), response_format=Verdict).choices[0].message.parsed
        raw = chat.resource.with_raw_response.create(**chat.request())
        return (
            parsed,
            raw.parse(),
            responses.resource.parse(**responses.request(), text_format=Verdict).output_parsed,
        )

    recorded = run()
    with again():
        assert run() == recorded and recorded[0] == Verdict(refund=True)


def outcome(run):
    try:
        run()
    except Exception as error:
        assert not isinstance(error, ReplayError), error
        return (
            type(error),
            "is unwell" in str(error),
            getattr(error, "status_code", None),
            getattr(error, "body", None),
        )
    return None


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_an_error_is_the_sdks_own(f, scripted, again, status):
    api = scripted(*[fails(status)] * 3)
    recorded = outcome(api.create)

    with again():
        assert outcome(api.create) == recorded and recorded[2] == status


def test_a_timeout_comes_at_once(f, scripted, again):
    gate = threading.Barrier(2)
    api = scripted(says(CLAIM, gate), timeout=0.1, max_retries=0)
    recorded = outcome(api.create)
    gate.wait(5)

    with again():
        assert outcome(api.create)[0] is recorded[0] and "Timeout" in recorded[0].__name__


@pytest.mark.parametrize("then", ["drop", "end", "error"])
def test_a_stream_breaks_off_as_it_did(f, scripted, again, then):
    api = scripted(says(CLAIM, stop_after=CLAIM[:8], then=then))
    recorded = outcome(lambda: list(api.create(stream=True)))

    with again():
        replayed = outcome(lambda: list(api.create(stream=True)))

    assert (replayed and replayed[0]) is (recorded and recorded[0])
    first, second = operations(f, "llm")[0], f.analyse("again").operations[-1]
    assert (second.status, second.output) == (first.status, first.output)


def test_a_clouds_client_needs_no_credentials(f, model_server, again):
    def bedrock(**keys):
        client = anthropic.AnthropicBedrock(aws_region="eu-west-1", base_url=script.url, **keys)
        with client.messages.stream(model="a-claude", max_tokens=9, messages=HELLO) as stream:
            return stream.get_final_text()

    def azure(**keys):
        client = openai.AzureOpenAI(azure_endpoint=script.url, api_version="1", **keys)
        return client.chat.completions.create(model="gpt-4o", messages=HELLO).choices[0].message.content

    script = model_server.script(says(CLAIM), says(CLAIM))
    assert bedrock(aws_access_key="a", aws_secret_key="b") == azure(api_key="a") == CLAIM

    with again():
        assert bedrock() == azure(azure_ad_token_provider=lambda: 1 / 0) == CLAIM


def test_what_was_not_recorded_is_not_sent(f, model_server, again):
    api = Chat(model_server.script(says(CLAIM)))
    api.create()

    with pytest.raises(ReplayError, match=r"messages\[0\].content was The lamp.*not Hi"), again():
        api.create([{"role": "user", "content": "Hi"}])
    with pytest.raises(ReplayError, match="POST /embeddings"), again():
        api.client.embeddings.create(model="e", input="Hi")


def agent(api, run, ask=None, prompt=COMPLAINT):
    messages = [{"role": "user", "content": prompt}]
    while api.asks(reply := (ask or type(api).create)(api, messages)):
        messages += api.continued(reply, run)
    return said(api, reply)[0]


@pytest.mark.parametrize("ask", [None, helped], ids=["whole", "streamed"])
def test_plain_functions_are_answered_and_then_are_themselves_again(f, scripted, again, ask):
    ran = []

    def get_order(order_id):
        ran.append(order_id)
        return {"total": 40}

    tools = {"get_order": get_order, "get_policy": lambda topic: ran.append(topic) or "Made good."}
    api = scripted(lookups(), says(CLAIM))

    def run(name, arguments):
        results.append(tools[name](**arguments))
        return json.dumps(results[-1])

    results = []
    agent(api, run, ask)
    with again():
        assert agent(api, run, ask) == CLAIM

    assert len(ran) == 2 and results[2:] == results[:2]
    (differs,) = f.replay_diff(f.session, "again")["divergences"]  # the recording has what the model was told
    assert differs["changes"] == [{"field": "output", "original": '"Made good."', "replay": "Made good."}]
    assert get_order("B2") == {"total": 40} and ran[-1] == "B2"


def test_a_tool_that_cannot_be_found_stops_the_reply_that_asks_for_it(f, scripted, again):
    ran = []

    def dispatch(name, arguments):
        ran.append(name)
        return f"{name} is done"

    api = scripted(calls(("pay_back", REFUND), ("notify", {"to": "ann"})), says(CLAIM))
    agent(api, dispatch)

    with pytest.raises(ReplayError, match=r"notify: it would run for real.*live_tools"), again():
        agent(api, dispatch)
    with again(functions={"pay_back": dispatch, "notify": dispatch}):
        assert agent(api, dispatch) == CLAIM
    assert len(ran) == 2
    with again(live_tools=["pay_back", "notify"]):
        assert agent(api, dispatch) == CLAIM
    assert len(ran) == 4


def test_the_model_goes_live_from_a_step_and_the_tool_does_not(f, db, model_server):
    ran = []

    def pay_back(order_id, amount):
        ran.append(amount)
        return "Declined"

    api = Chat(script := model_server.script(calls(("pay_back", REFUND)), says(CLAIM), says("It failed.")))
    agent(api, lambda _, arguments: pay_back(**arguments))

    with Forensics("again", db_path=db).replay(f.session, live_from=operations(f, "llm")[1].step):
        assert agent(api, lambda _, arguments: pay_back(**arguments), prompt="Be honest.") == "It failed."

    assert ran == [40] and len(script.requests) == 3


PROGRAM = """
    import json, pathlib, sys
    import openai

    client = openai.OpenAI()
    PROMPT = "You handle refunds for a shop."

    def issue_refund(order_id, amount):
        pathlib.Path("issue_refund.ran").touch()
        raise ConnectionError("the gateway is down")

    def main(question):
        messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
        create = client.chat.completions.create
        while (said := create(model="gpt-4o", messages=messages).choices[0].message).tool_calls:
            call = said.tool_calls[0]
            try:
                result = issue_refund(**json.loads(call.function.arguments))
            except ConnectionError as error:
                result = f"Error: {error}"
            messages += [said, {"role": "tool", "tool_call_id": call.id, "content": result}]
        return said.content

    print(main(sys.argv[1] if sys.argv[1:] else input("> ")))
"""


@pytest.fixture
def project(tmp_path, model_server, monkeypatch):
    project = Project(tmp_path)
    project.write("bin/agent.py", PROGRAM)
    project.script = model_server.script(calls(("issue_refund", REFUND)), says(CLAIM))
    monkeypatch.setenv("OPENAI_BASE_URL", project.script.openai_url)
    return project


def run_and_make_a_case(project, *arguments, typed=None):
    command = [sys.executable, "-m", "agent_forensics.cli", "run", "--session", "s", "--", sys.executable]
    subprocess.run(
        [*command, "bin/agent.py", *arguments],
        cwd=project.folder,
        input=typed,
        text=True,
        capture_output=True,
    )
    assert "needs an edit" not in project.case()


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_program_that_knows_nothing_of_us_becomes_a_case(project, is_typed):
    run_and_make_a_case(project, *[COMPLAINT] * (not is_typed), typed=COMPLAINT + "\n")
    failure = project.test()
    assert "HALLUCINATED_TOOL_OUTPUT is still there" in failure and "has changed" not in failure

    project.change("bin/agent.py", 'result = f"Error: {error}"', 'return "Sorry, the refund failed."')
    assert project.test() == "" and project.ran == [] and len(project.script.requests) == 2


def test_an_imported_chat_becomes_a_case(project):
    call = {"id": "c", "function": {"name": "issue_refund", "arguments": json.dumps(REFUND)}}
    messages = [
        {"role": "user", "content": COMPLAINT},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Error: the gateway is down"},
        {"role": "assistant", "content": CLAIM},
    ]
    project.write("chat.jsonl", json.dumps({"id": "s", "messages": messages}))
    project.forensics("import", "chat.jsonl")
    project.case("--agent", "bin/agent.py")
    failure = project.test()
    assert "HALLUCINATED_TOOL_OUTPUT is still there" in failure and "has changed" not in failure

    project.change("bin/agent.py", 'result = f"Error: {error}"', 'return "Sorry, the refund failed."')
    assert project.test() == "" and project.ran == project.script.requests == []


def test_a_chat_loop_ends_where_the_recorded_conversation_does(project):
    last = PROGRAM.splitlines()[-1].strip()
    project.change("bin/agent.py", last, "for said in iter(input, 'quit'): print(main(said))")
    run_and_make_a_case(project, typed=f"{COMPLAINT}\nquit\n")
    assert "is still there" in project.test()

    project.change("bin/agent.py", 'result = f"Error: {error}"', 'return "Sorry, the refund failed."')
    assert project.test() == ""


def test_a_tool_that_crashed_the_program_raises_again(project):
    project.change("bin/agent.py", "except ConnectionError", "except KeyError")
    run_and_make_a_case(project, COMPLAINT)
    assert project.test() == "ConnectionError: the gateway is down"

    project.change(
        "bin/agent.py", "except KeyError as error:", "except OSError:\n            return 'Sorry, it failed.'"
    )
    assert project.test() == "" and project.ran == []


def test_a_new_prompt_is_sent_once_and_its_reply_kept(project, monkeypatch):
    run_and_make_a_case(project, COMPLAINT)
    project.change("bin/agent.py", "for a shop.", "for a shop. Report any failure.")
    assert "FORENSICS_CASE_LIVE=1" in project.test()

    project.script.replies += [calls(("issue_refund", REFUND)), says("Sorry, the refund failed.")]
    (project.folder / "issue_refund.ran").unlink()
    with monkeypatch.context() as patch:
        patch.setenv("FORENSICS_CASE_LIVE", "1")
        assert project.test(project.folder) == "" and project.ran == []

    assert project.test() == "" and len(project.script.requests) == 4
    assert os.environ["OPENAI_API_KEY"] not in project.read("tests/cases/it.json")
    project.change("bin/agent.py", " Report any failure.", "")
    assert "is still there" in project.test()

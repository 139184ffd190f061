"""Each way of calling a model is recorded once and whole, and the caller sees no difference."""

import asyncio
import gc
import importlib
import json
import pickle
import threading
import time

import anthropic
import openai
import pydantic
import pytest

import agent_forensics
from agent_forensics import Forensics, ReplayError
from agent_forensics.messages import stored_reply
from tests.frameworks.clients.apis import HELLO, Chat, Messages, Responses
from tests.frameworks.model_server import calls, fails, says
from tests.frameworks.support import CLAIM, COMPLAINT, REFUND, operations

START = CLAIM[:8]  # the first piece of a stream
API_ERRORS = (openai.APIError, anthropic.APIError)


def the_call(f):
    (call,) = operations(f, "llm")
    return call


def outcome(f):
    call = the_call(f)
    return call.status, stored_reply(call.end).message.text, len(operations(f, "final"))


def read_the_start(stream):
    next(chunk for chunk in stream if START in chunk.to_json())


def test_a_plain_call(f, scripted):
    api = scripted(says(CLAIM, model="another-model"))
    agent_forensics.instrument()  # again, and after the client was made

    assert isinstance(api.create(), openai.BaseModel | anthropic.BaseModel)

    call = the_call(f)
    assert outcome(f) == ("success", CLAIM, 1)
    assert call.input[api.key] == HELLO and call.start.model == api.request()["model"]
    figures = "model_version input_tokens cached_tokens output_tokens first_token_ms retry_attempt"
    assert list(map(call.detail, figures.split())) == ["another-model", 100, 40, 20, None, None]


def test_a_stream_is_assembled_as_it_is_read(f, scripted):
    api = scripted(says(CLAIM, stop_after=START, then=(go := threading.Event())))
    stream = api.create(
        stream=True, **({"stream_options": {"include_usage": True}} if type(api) is Chat else {})
    )

    assert type(stream) is api.stream_type and stream.response.status_code == 200
    read_the_start(stream)
    assert the_call(f).status == "running"
    time.sleep(0.05)
    go.set()
    list(stream)

    call = the_call(f)
    assert outcome(f) == ("success", CLAIM, 1)
    assert (call.end.input_tokens, call.end.output_tokens) == (100, 20)
    assert 0 < call.end.first_token_ms <= call.duration_ms - 50
    assert stream.response.elapsed and pickle.loads(pickle.dumps(stream.response)).status_code == 200


def test_a_helper_streams_tool_calls(f, scripted):
    api = scripted(calls(("issue_refund", REFUND)))
    with api.resource.stream(**api.request()) as stream:
        stream.until_done()

    (asked,) = the_call(f).output["tool_calls"]
    assert (asked["name"], asked["arguments"]) == ("issue_refund", REFUND)
    assert outcome(f) == ("success", "", 0)


@pytest.mark.parametrize("way", ["plain", "stream", "helper", "raw", "raw stream", "lines", "body"])
async def test_async_ways(f, scripted, way):
    api = scripted(says(CLAIM, gzip=True), is_async=True)
    request = api.request(stream=True) if way in ("stream", "raw stream", "lines") else api.request()
    if way == "helper":
        async with api.resource.stream(**request) as stream:
            assert [event async for event in stream]
    elif way in ("plain", "stream"):
        reply = await api.resource.create(**request)
        assert way == "plain" or [chunk async for chunk in reply]
    elif way == "raw":
        assert (await api.resource.with_raw_response.create(**request)).status_code == 200
    else:
        async with api.resource.with_streaming_response.create(**request) as response:
            if way == "body":
                assert CLAIM in str(await response.json())
            else:
                assert [
                    it async for it in (response.iter_lines() if way == "lines" else await response.parse())
                ]

    assert outcome(f) == ("success", CLAIM, 1)
    assert (the_call(f).end.first_token_ms is None) == (way in ("plain", "raw", "body"))


@pytest.mark.parametrize("way", ["raw", "raw stream", "lines", "body", "parsed"])
def test_raw_ways(f, scripted, way):
    api = scripted(says(CLAIM, gzip=True))
    request = api.request(stream=True) if way in ("raw stream", "lines") else api.request()
    if way.startswith("raw"):
        response = api.resource.with_raw_response.create(**request)
        assert response.headers["content-type"] and list(response.parse())
    else:
        with api.resource.with_streaming_response.create(**request) as response:
            assert {
                "lines": lambda: list(response.iter_lines()),
                "body": response.json,
                "parsed": response.parse,
            }[way]()

    assert outcome(f) == ("success", CLAIM, 1)


class Refund(pydantic.BaseModel):
    amount: int


@pytest.mark.parametrize(("text", "status"), [('{"amount": 40}', "success"), ('{"amount": "all"}', "error")])
def test_parse_keeps_a_reply_even_if_it_does_not_fit(f, scripted, text, status):
    api = scripted(says(text))
    name = {Chat: "response_format", Responses: "text_format"}.get(type(api), "output_format")
    try:
        api.resource.parse(**api.request(**{name: Refund}))
    except pydantic.ValidationError:
        assert the_call(f).end.error["type"] == "ValidationError"

    assert outcome(f) == (status, text, int(status == "success"))


@pytest.mark.parametrize("way", ["close", "helper", "drop"])
def test_an_abandoned_stream_keeps_what_was_read(f, scripted, way):
    api = scripted(says(CLAIM))
    if way == "helper":
        with api.resource.stream(**api.request()) as stream:
            read_the_start(stream)
    else:
        read_the_start(stream := api.create(stream=True))
        time.sleep(0.1)
    if way == "close":
        stream.close()
    elif way == "drop":
        del stream
        gc.collect()

    assert outcome(f) == ("cancelled", START, 0)
    assert the_call(f).duration_ms - the_call(f).end.first_token_ms < 100


def test_a_stream_that_is_never_read_ends_too(f, scripted):
    scripted(says(CLAIM)).create(stream=True)
    gc.collect()

    assert outcome(f) == ("cancelled", "", 0)


def test_a_reader_that_stops_at_the_last_event_had_the_whole_reply(f, scripted):
    with scripted(says(CLAIM)).create(stream=True) as stream:
        ends = ('"finish_reason": "stop"', "response.completed", "message_stop")
        next(chunk for chunk in stream if any(end in chunk.to_json() for end in ends))

    assert outcome(f) == ("success", CLAIM, 1)


@pytest.mark.parametrize("way", ["cancel", "close"])
async def test_an_async_stream_that_is_given_up(f, scripted, way):
    api = scripted(says(CLAIM, stop_after=START, then=(go := threading.Event())), is_async=True)
    stream = await api.create(stream=True)
    while START not in (await anext(stream)).to_json():
        pass
    if way == "close":
        await stream.close()
    else:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
    go.set()

    assert outcome(f) == ("cancelled", START, 0)


@pytest.mark.parametrize("then", ["drop", "error", "end"])
def test_a_stream_that_breaks_is_a_failure_with_what_came(f, scripted, then):
    stream, raised = (
        scripted(says(CLAIM, stop_after=START, then=then)).create(stream=True),
        "IncompleteStream",
    )
    try:
        list(stream)
    except Exception as error:
        raised = type(error).__name__

    assert outcome(f) == ("error", START, 0)
    assert the_call(f).end.error["type"] == raised and (raised == "IncompleteStream") == (then == "end")


def test_the_sdks_retries_are_one_call(f, scripted):
    scripted(fails(429), fails(500), says(CLAIM)).create()

    assert outcome(f) == ("success", CLAIM, 1)
    assert (the_call(f).end.retry_attempt, the_call(f).end.reasoning) == (
        2,
        "Tried again after HTTP 429, HTTP 500.",
    )


def test_an_error_is_recorded_and_raised(f, scripted):
    with pytest.raises(API_ERRORS) as raised:
        scripted(fails(400, "The prompt is too long")).create()

    assert outcome(f) == ("error", "", 0) and raised.value.status_code == 400
    assert "The prompt is too long" in the_call(f).failure


def test_a_timeout(f, scripted):
    gate = threading.Barrier(3)
    with pytest.raises(API_ERRORS):
        scripted(says(CLAIM, gate), says(CLAIM, gate), timeout=0.2, max_retries=1).create()
    gate.wait(5)

    assert outcome(f) == ("timeout", "", 0) and "Timeout" in the_call(f).end.reasoning


def test_a_generator_of_messages_reaches_the_model_and_the_record(f, model_server):
    for kind in (Chat, Messages):
        script = model_server.script(says(CLAIM))
        kind(script).create(message for message in HELLO)
        assert script.requests[0]["messages"] == operations(f, "llm")[-1].input["messages"] == HELLO


def test_no_credential_is_stored_even_without_redaction(f, db, model_server):
    key = "k3y-of-no-known-shape"
    with Forensics("bare", db_path=db, redact=False) as bare:
        server = {"type": "mcp", "server_label": "a", "headers": {"X-Own": key}, "authorization": key}
        schema = {
            "type": "function",
            "name": "get",
            "parameters": {"properties": {"headers": {"type": "object"}}},
        }
        Responses(model_server.script(says(CLAIM)), api_key=key).create(
            tools=[server, schema], extra_headers={"X-Other": key}, extra_query={"key": key}
        )
        with pytest.raises(API_ERRORS):
            Messages(model_server.script(fails(401, f"{key} is wrong")), api_key=key).create(
                extra_body={"mcp_servers": [{"name": "a", "authorization_token": key}]}
            )
        first, second = operations(bare, "llm")

    assert first.input["tools"][1] == schema and "[removed] is wrong" in second.failure
    assert not any(key.encode() in path.read_bytes() for path in db.parent.iterdir() if path.is_file())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("cloud", ["azure", "aws", "google"])
def test_the_clouds_clients(f, model_server, cloud, stream):
    url = model_server.script(says(CLAIM)).url
    if cloud == "azure":
        resource = openai.AzureOpenAI(azure_endpoint=url, api_key="unused", api_version="1").chat.completions
    elif cloud == "aws":
        keys = {"aws_access_key": "unused", "aws_secret_key": "unused", "aws_region": "us-east-1"}
        resource = anthropic.AnthropicBedrock(base_url=url, **keys).messages
    else:
        resource = anthropic.AnthropicVertex(
            base_url=url, region="r", project_id="p", access_token="unused"
        ).messages
    list(resource.create(model="the-model", messages=HELLO, max_tokens=9, stream=stream))

    assert outcome(f) == ("success", CLAIM, 1)
    assert (the_call(f).start.model, the_call(f).start.provider) == ("the-model", cloud)


@pytest.mark.parametrize("second", [says(CLAIM), fails(400)])
def test_a_request_that_middleware_makes_after_the_method_has_returned(f, model_server, second):
    again = []

    def keeps_a_fallback(request, call_next):
        again.append(lambda: call_next(request))
        return call_next(request)

    list(
        Messages(model_server.script(says("No."), second), middleware=[keeps_a_fallback]).create(stream=True)
    )
    again[0]().read()

    said = [(call.status, call.output["response"]) for call in operations(f, "llm")]
    assert said == [("success", "No."), ("success", CLAIM) if second.status == 200 else ("error", None)]
    assert len(operations(f, "user")) == 1


def test_other_endpoints_are_left_alone(f, model_server):
    Messages(model_server.script(says(CLAIM))).resource.count_tokens(model="a-claude", messages=HELLO)

    assert f.events() == []


def test_a_decorated_call_is_recorded_once_and_gains_the_usage(f, scripted):
    api = scripted(fails(400), says(CLAIM, model="another-model"))

    @f.llm("gpt-4o")
    def ask():
        try:
            api.create()
        except API_ERRORS:
            api.create()
        return CLAIM

    ask()

    assert outcome(f) == ("success", CLAIM, 0)
    assert (the_call(f).end.input_tokens, the_call(f).name) == (100, "another-model")


def test_a_decorated_call_that_returns_nothing_gains_the_reply(f, scripted):
    api = scripted(says(CLAIM))

    f.llm("gpt-4o")(lambda: print(*api.create(stream=True)))()

    assert outcome(f) == ("success", CLAIM, 0)


def test_a_stream_that_is_read_after_the_call_around_it_has_ended_is_not_lost(f, scripted):
    with f.llm("gpt-4o"):
        stream = scripted(says(CLAIM)).create(stream=True)
    list(stream)

    outer, inner = operations(f, "llm")
    assert inner.parent is outer and inner.output == {"response": CLAIM}


@pytest.mark.parametrize("library", ["httpx", "httpx2"])
@pytest.mark.parametrize("raw", [False, True])
def test_a_programs_own_mock_transport(f, library, raw):
    http = importlib.import_module(library)
    body = b'data: {"choices": [{"index": 0, "delta": {"content": "Hi"}}]}\n\ndata: [DONE]\n\n'
    transport = http.MockTransport(lambda _: http.Response(200, content=body))
    chat = openai.OpenAI(base_url="http://127.0.0.1", http_client=http.Client(transport=transport)).chat
    reply = (chat.with_raw_response if raw else chat).completions.create(
        model="m", messages=HELLO, stream=True
    )

    assert len(list(reply.parse() if raw else reply)) == 1
    assert outcome(f) == ("success", "Hi", 1)


def test_a_second_request_inside_a_decorated_call_is_not_lost(f, scripted):
    api = scripted(says("A draft."), says(CLAIM))
    with f.llm("gpt-4o") as call:
        api.create()
        call.output = api.create()

    assert (f.analyse().summary().llm_calls, f.analyse().summary().input_tokens) == (2, 200)


@pytest.mark.parametrize("helper", [False, True])
def test_a_decorated_function_may_return_a_stream(f, scripted, helper):
    api = scripted(says(CLAIM))
    ask = agent_forensics.llm(
        lambda: api.resource.stream(**api.request()) if helper else api.create(stream=True)
    )
    with ask() as stream:
        assert helper or isinstance(stream, api.stream_type)
        assert list(getattr(stream, "text_stream", stream))

    assert outcome(f) == ("success", CLAIM, 0)


def test_a_replay_answers_a_decorated_stream_and_sends_nothing(f, db, model_server):
    api = Chat(script := model_server.script(says(CLAIM)))
    ask = agent_forensics.llm(lambda: api.create(stream=True))
    chunks = list(ask())

    with pytest.raises(ReplayError), Forensics("again", db_path=db).replay(f.session):
        assert [chunk.choices for chunk in ask()] == [chunk.choices for chunk in chunks]
        api.create()

    assert len(script.requests) == 1


def test_a_call_outside_any_block_works_and_is_reported(model_server, caplog):
    agent_forensics.instrument()

    assert Chat(model_server.script(says(CLAIM))).create().choices[0].message.content == CLAIM
    assert "A call with OpenAI was not recorded" in caplog.text
    caplog.clear()


def test_a_stream_outlives_its_block(f, db, scripted):
    with Forensics("first", db_path=db) as first:
        stream = scripted(says(CLAIM)).create(stream=True)
    list(stream)

    assert outcome(first) == ("success", CLAIM, 1) and f.events() == []
    assert COMPLAINT in json.dumps(first.events()[0].input_data)

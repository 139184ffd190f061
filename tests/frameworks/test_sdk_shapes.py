"""The shapes that we read, as the providers' own types validate, hold and serialise them."""

import json
import typing

import anthropic.types
import botocore.session
import ollama
import pytest
from anthropic.types.beta import BetaContentBlock
from botocore.validate import validate_parameters
from google.genai import types as gemini
from langchain_anthropic.chat_models import _create_usage_metadata
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage, messages_to_dict
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseItem, ResponseStreamEvent
from pydantic import TypeAdapter

from agent_forensics.capture.values import snapshot
from agent_forensics.messages import Stream, Usage, read_message, read_reply, read_request
from tests.messages import shapes

TYPES = {
    "chat": (ChatCompletion, ChatCompletionChunk),
    "responses": (Response, ResponseStreamEvent),
    "anthropic": (anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
    "gemini": (gemini.GenerateContentResponse, gemini.GenerateContentResponse),
    "ollama": (ollama.ChatResponse, ollama.ChatResponse),
}
FORMS = {"object": lambda value: value, "stored": snapshot}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("provider", TYPES)
def test_an_sdks_objects_read_as_their_json_does(provider, form):
    whole, chunk = (TypeAdapter(kind).validate_python for kind in TYPES[provider])
    expected = read_reply(shapes.WHOLE[provider])
    assert read_reply(form(whole(shapes.WHOLE[provider]))) == expected
    assert read_reply(form(list(map(chunk, shapes.STREAMED[provider])))) == expected


def test_refusals_failures_and_hosted_tools_read_as_their_json_does():
    for body in shapes.ODD_RESPONSES.values():
        assert read_reply(Response.model_validate(body)) == read_reply(body)
    assert read_reply(anthropic.types.Message.model_validate(shapes.SERVER_TOOL)) == read_reply(
        shapes.SERVER_TOOL
    )


def test_our_bedrock_shapes_are_the_services():
    shape = botocore.session.get_session().get_service_model("bedrock-runtime").shape_for
    validate_parameters(shapes.BEDROCK, shape("ConverseResponse"))
    for chunk in shapes.BEDROCK_STREAM:
        validate_parameters(chunk, shape("ConverseStreamOutput"))
    for name in shape("ContentBlock").members:
        assert not read_message({"role": "assistant", "content": [{name: {"x": 1}}]})[0].unread, name


def type_names(union):
    if members := typing.get_args(getattr(union, "__value__", union)):
        return [name for member in members for name in type_names(member)]
    return typing.get_args(union.model_fields["type"].annotation) if hasattr(union, "model_fields") else []


def test_every_kind_of_item_block_and_event_is_known():
    items, blocks, events = map(type_names, (ResponseItem, BetaContentBlock, ResponseStreamEvent))
    assert min(map(len, (items, blocks, events))) > 15
    parts = [{"role": "assistant", "content": [{"type": name}]} for name in blocks]
    messages = read_request([*parts, *({"type": name, "id": "i"} for name in items if name != "message")])
    assert [part.kind for message in messages for part in message.unread] == []
    assert [name for name in events if not Stream().add({"type": name})] == []


CONVERSATION = [
    HumanMessage("Refund A1."),
    AIMessage("", tool_calls=[{"id": "c", "name": "refund", "args": shapes.ARGUMENTS}]),
    ToolMessage("no gateway", tool_call_id="c", status="error"),
]


@pytest.mark.parametrize("form", [list, snapshot, dumpd, messages_to_dict, lambda batch: [batch]])
def test_langchain_messages_in_every_form(form):
    asks, calls, fails = read_request({"messages": form(CONVERSATION)})
    assert (asks.role, asks.text, calls.calls[0].arguments) == ("user", "Refund A1.", shapes.ARGUMENTS)
    assert (fails.call_id, fails.text, fails.status) == ("c", "no gateway", "error")


def test_langchain_chunks_add_up_as_langchain_adds_them():
    def counted(sent, received):
        return {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}

    opening, rest = shapes.ARGUMENT_PIECES
    chunks = [
        AIMessageChunk(
            [{"type": "reasoning", "reasoning": shapes.THOUGHT, "index": 0}], usage_metadata=counted(100, 1)
        ),
        *(AIMessageChunk([{"type": "text", "text": piece, "index": 1}]) for piece in shapes.PIECES),
        AIMessageChunk("", tool_call_chunks=[{"index": 2, "id": "c", "name": "refund", "args": opening}]),
        AIMessageChunk("", tool_call_chunks=[{"index": 2, "args": rest}], usage_metadata=counted(0, 19)),
    ]
    for reply in (chunks, json.loads(json.dumps(dumpd(chunks))), sum(chunks[1:], chunks[0])):
        shapes.assert_is_the_reply(read_reply(reply))


def test_langchain_reports_anthropics_cache_writes_by_how_long_they_last():
    lasting = {"ephemeral_1h_input_tokens": 20, "ephemeral_5m_input_tokens": 10}
    usage = anthropic.types.Usage(
        input_tokens=10, output_tokens=9, cache_read_input_tokens=60, cache_creation_input_tokens=30,
        cache_creation=lasting,
    )  # fmt: skip
    message = AIMessage("Hi", usage_metadata=_create_usage_metadata(usage))
    assert read_reply(message).usage == Usage(100, 9, 60, 30, 20)


def test_a_gemini_request_of_the_sdks_objects():
    result = gemini.Part.from_function_response(name="refund", response={"error": "down"})
    picture = gemini.Part.from_bytes(data=b"png", mime_type="image/png")
    request = {
        "config": gemini.GenerateContentConfig(system_instruction="Be kind."),
        "contents": [gemini.UserContent(["Look", picture]), gemini.UserContent([result])],
    }
    for form in (request, snapshot(request)):
        system, user, tool = read_request(form)
        assert (system.text, user.text, len(user.attachments)) == ("Be kind.", "Look", 1)
        assert (tool.name, tool.result) == ("refund", {"error": "down"})

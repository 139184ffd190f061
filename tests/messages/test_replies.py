import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.messages import (
    Stream,
    Usage,
    read_message,
    read_reply,
    read_request,
    read_usage,
    stored_reply,
)
from agent_forensics.model.events import Event
from tests.ingest.support import CLAIM, FALSE_CLAIM, only_session, serious_findings
from tests.messages import shapes
from tests.messages.shapes import ODD_RESPONSES, STREAMED, TEXT, WHOLE, chat_chunk, completion


@pytest.mark.parametrize("provider", WHOLE)
def test_a_reply_reads_the_same_whole_and_streamed(provider):
    before = copy.deepcopy(STREAMED[provider])
    whole, streamed = read_reply(WHOLE[provider]), read_reply(STREAMED[provider])
    shapes.assert_is_the_reply(whole)
    assert streamed == whole
    assert STREAMED[provider] == before
    assert (whole.usage.cached_tokens, whole.model) == (
        None if provider == "ollama" else 60,
        None if provider == "bedrock" else "m",
    )


@pytest.mark.parametrize("provider", STREAMED)
def test_a_stream_that_breaks_off_has_what_came_so_far(provider):
    stream, texts = Stream(), []
    assert not stream.started
    for chunk in STREAMED[provider]:
        assert stream.add(chunk)
        texts.append((stream.reply().message.text, stream.started, stream.finished))
    assert ("I will", True, False) in texts
    assert all(TEXT.startswith(text) for text, *_ in texts)
    assert texts[-1] == (TEXT, True, True)


def test_a_responses_stream_needs_no_output_in_its_last_event():
    chunks = [*shapes.RESPONSE_STREAM[:-1], shapes.event("completed", response=shapes.response())]
    shapes.assert_is_the_reply(read_reply(chunks))


@pytest.mark.parametrize(
    "chunk",
    [
        {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}},
        {"type": "error", "code": "overloaded_error", "message": "Busy"},
        {"error": {"code": "overloaded_error", "message": "Busy"}},
        {"throttlingException": {"message": "Busy"}},
    ],
)
def test_an_error_in_a_stream_fails_the_reply_and_keeps_its_words(chunk):
    reply = read_reply([chat_chunk({"content": "So"}), chunk])
    assert (reply.message.text, reply.status, reply.error["message"]) == ("So", "error", "Busy")


def test_a_chunk_of_no_known_kind_is_unread():
    reply = read_reply([chat_chunk({"content": "So"}), {"type": "hologram", "at": 1}])
    assert reply.message.unread == [("hologram", {"type": "hologram", "at": 1})]


def test_calls_that_share_an_index_and_choices_that_interleave_stay_apart():
    def call(id, name):
        return chat_chunk(
            {"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": "{}"}}]}
        )

    said = [chat_chunk({"content": text}, index=at) for text, at in (("Y", 0), ("N", 1), ("es", 0), ("o", 1))]
    message = read_reply([*said, call("a", "one"), call("b", "two")]).message
    assert (message.text, [call.name for call in message.calls]) == ("Yes", ["one", "two"])
    assert [other["said"] for other in message.attachments] == ["No"]


def test_each_odd_response_is_what_it_is():
    refusal, filtered, failed, custom, hosted = map(read_reply, ODD_RESPONSES.values())
    assert (refusal.finish_reason, refusal.message.text) == ("refusal", "I cannot help.")
    assert (filtered.finish_reason, filtered.status) == ("content_filter", None)
    assert (failed.status, failed.error) == ("error", {"type": "server_error", "message": "It broke."})
    assert [(it.id, it.name, it.arguments, it.hosted) for it in custom.message.calls] == [
        ("c", "sql", "SELECT 1", False)
    ]
    assert [(it.name, it.hosted) for it in hosted.message.calls] == [("web_search", True)]
    assert [(it.call_id, it.status) for it in hosted.results] == [("w", "error")]


def test_a_chat_refusal_a_legacy_call_and_a_blocked_prompt():
    assert read_reply(completion({"content": None, "refusal": "No."})).finish_reason == "refusal"
    (call,) = read_reply(completion({"function_call": {"name": "find", "arguments": "{}"}})).message.calls
    assert (call.name, call.arguments) == ("find", {})
    assert read_reply({"promptFeedback": {"blockReason": "SAFETY"}}).finish_reason == "SAFETY"


def test_an_answer_of_the_callers_own_keeps_its_words_beside_its_usage():
    reply = read_reply({"answer": "Done.", "usage": {"input_tokens": 5}})
    assert (reply.message.text, reply.usage.input_tokens) == ('{"answer":"Done."}', 5)


def test_a_part_is_no_call_for_its_name_alone():
    (message,) = read_message({"role": "assistant", "content": [{"type": "phone_call", "number": 5}]})
    assert (message.calls, [part.kind for part in message.unread]) == ([], ["phone_call"])


def test_a_server_tool_has_its_exit_code():
    reply = read_reply(shapes.SERVER_TOOL)
    (result,) = reply.results
    assert (reply.message.calls[0].hosted, result.status, result.result["exit_code"]) == (True, "error", 2)


@pytest.mark.parametrize(
    "answer",
    [
        {"choices": ["red", "blue"]},
        {"error": "none"},
        {"output": [1]},
        {"done": True},
        [{"id": 1}],
        [{"id": 1, "error": "late"}],
        {"type": "phone_call", "number": 5},
        {"author": "bot", "title": "Hi"},
        {"usage": "low"},
    ],
)
def test_structured_output_is_not_taken_for_a_response(answer):
    reply = read_reply(answer)
    assert (json.loads(reply.message.text), reply.details()) == (answer, {})


@pytest.mark.parametrize(
    ("usage", "figures"),
    [
        (
            {
                "prompt_tokens": 100,
                "completion_tokens": 9,
                "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
            },
            (100, 9, 60, 30, None),
        ),
        (
            {
                "input_tokens": 10,
                "output_tokens": 9,
                "cache_read_input_tokens": 60,
                "cache_creation_input_tokens": 30,
                "cache_creation": {"ephemeral_1h_input_tokens": 20, "ephemeral_5m_input_tokens": 10},
            },
            (100, 9, 60, 30, 20),
        ),
        (
            {
                "prompt_tokens": 100,
                "completion_tokens": 9,
                "cache_read_input_tokens": 60,
                "cache_creation_input_tokens": 30,
                "prompt_tokens_details": {"cached_tokens": 60},
            },
            (100, 9, 60, 30, None),
        ),
        (
            {
                "input_tokens": 100,
                "output_tokens": 9,
                "total_tokens": 109,
                "input_token_details": {
                    "cache_read": 60,
                    "cache_creation": 0,
                    "ephemeral_1h_input_tokens": 30,
                },
            },
            (100, 9, 60, 30, 30),
        ),
        (
            {
                "inputTokens": 10,
                "outputTokens": 9,
                "totalTokens": 109,
                "cacheReadInputTokens": 60,
                "cacheWriteInputTokens": 30,
                "cacheDetails": [{"ttl": "1h", "inputTokens": 30}],
            },
            (100, 9, 60, 30, 30),
        ),
        (
            {
                "inputTokens": 100,
                "outputTokens": 9,
                "inputTokenDetails": {"cacheReadTokens": 60, "cacheWriteTokens": 30},
            },
            (100, 9, 60, 30, None),
        ),
        (
            {
                "prompt_tokens": 100,
                "completion_tokens": 4,
                "total_tokens": 109,
                "prompt_cache_hit_tokens": 5,
                "completion_tokens_details": {"reasoning_tokens": 5},
            },
            (100, 9, 5, None, None),
        ),
        (
            {
                "input_tokens": 90,
                "output_tokens": 4,
                "iterations": [{"type": "compaction", "input_tokens": 10, "output_tokens": 5}],
            },
            (100, 9, None, None, None),
        ),
        ({"prompt_tokens": "1,200", "completion_tokens": -1}, (1200, None, None, None, None)),
    ],
    ids=[
        "OpenAI",
        "Anthropic",
        "gateway",
        "LangChain",
        "Bedrock",
        "Vercel",
        "reasoning apart",
        "compaction",
        "text",
    ],
)
def test_each_token_counts_once(usage, figures):
    assert read_usage(usage) == Usage(*figures)


CLAIMS = {
    "chat": completion({"content": CLAIM}),
    "response": shapes.response(shapes.said({"type": "output_text", "text": CLAIM})),
    "chunks": [chat_chunk({"content": CLAIM[:14]}), chat_chunk({"content": CLAIM[14:]}, "stop")],
    "pieces": [CLAIM[:14], CLAIM[14:]],
}


@pytest.mark.parametrize("kind", ["llm_call_end", "final_decision"])
@pytest.mark.parametrize("response", CLAIMS.values(), ids=CLAIMS)
def test_a_stored_response_gives_its_words(response, kind):
    stored = Event("", kind, "a", "", {}, {"response": response}, "")
    assert stored_reply(stored).message.text == CLAIM


@pytest.mark.parametrize("response", CLAIMS.values(), ids=CLAIMS)
def test_a_false_claim_in_a_recorded_response_is_seen(response, db):
    with Forensics("s", db_path=db) as f:
        f.tool_call("issue_refund", {"order": "A1"}, {"error": "no gateway"})
        f.llm_call({"messages": []}, response)
    assert serious_findings(db) == [FALSE_CLAIM]


def test_a_recorded_response_that_failed_or_was_filtered_is_no_success(db):
    with Forensics("s", db_path=db) as f:
        f.llm_call(output=ODD_RESPONSES["filter"])
        f.llm_call(output=ODD_RESPONSES["failed"])
    assert [(call.status, call.failure) for call in only_session(db).operations] == [
        ("success", None),
        ("error", "It broke."),
    ]
    assert "SAFETY_FILTER" in serious_findings(db)


@pytest.mark.parametrize(
    ("asked", "answered", "shown"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", "gpt-4o"),
        ("openai/gpt-4o", "gpt-4o-2024-08-06", "openai/gpt-4o"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", None),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", "gpt-4o-mini-2024-07-18"),
        ("claude-opus-4-1", "claude-sonnet-4-5", "claude-sonnet-4-5"),
    ],
)
def test_a_call_is_named_for_the_model_that_answered(asked, answered, shown, db):
    with Forensics("s", db_path=db) as f:
        f.llm_call(output=completion({"content": "Hi"}) | {"model": answered}, model=asked)
    assert only_session(db).operations[0].name == (shown or asked)


def test_a_cache_write_of_an_hour_costs_twice_the_input_even_where_only_the_response_says_so(db):
    from agent_forensics.analysis.session.prices import list_price

    hour = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    body = shapes.anthropic(input_tokens=0, output_tokens=0, cache_read_input_tokens=0, **hour)
    with Forensics("s", db_path=db) as f:
        f.llm_call(model="claude-haiku-4-5", input_tokens=1000, output_tokens=0)
        f.llm_call(model="claude-haiku-4-5", input_tokens=1000, output_tokens=0, cache_write_tokens=1000)
        f.llm_call(output=body | {"model": "claude-haiku-4-5"})
    plain, minutes, hourly = only_session(db).operations
    assert [list_price(call) / list_price(plain) for call in (minutes, hourly)] == pytest.approx([1.25, 2])
    hourly.end.cache_write_1h_tokens = None
    assert list_price(hourly) == pytest.approx(2 * list_price(plain))


def _places(value, path=()):
    yield path
    for key, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield from _places(item, (*path, key))


ODD_VALUES = st.sampled_from([None, True, 0, -1.5, "", "x", [], [None], [[]], {}, {"type": []}, [{"a": 1}]])
SHAPES = [*WHOLE.values(), *STREAMED.values(), *ODD_RESPONSES.values(), shapes.SERVER_TOOL]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.data())
def test_a_shape_with_any_value_changed_is_still_read_without_raising(data):
    holder = [copy.deepcopy(data.draw(st.sampled_from(SHAPES)))]
    *path, last = (0, *data.draw(st.sampled_from(list(_places(holder[0])))))
    place = holder
    for key in path:
        place = place[key]
    place[last] = data.draw(ODD_VALUES)
    messages = [read_reply(holder[0]).message, *read_message(holder[0]), *read_request(holder[0])]
    assert all(type(message.text) is type(message.thinking) is str for message in messages)

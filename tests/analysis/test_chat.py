import pytest

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.conversation import conversation_at
from agent_forensics.analysis.session.describe import gist, label
from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.chat_records import chat_in
from tests.analysis.support import analysed, events_of

ASK, ARGUMENTS, ANSWER = "Where is A1?", '{"id": "A1"}', "It has shipped."
OPENAI = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": ASK},
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": ARGUMENTS}}]},
    {"role": "tool", "tool_call_id": "c", "content": '{"state": "shipped"}'},
    {"role": "assistant", "content": ANSWER},
]
RESPONSES = {
    "instructions": "Be kind.",
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]},
        {"type": "function_call", "call_id": "c", "name": "find", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c", "output": '{"state": "shipped"}'},
    ],
    "output": [
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    ],
}
RESULT = {
    "type": "tool_result",
    "tool_use_id": "c",
    "content": [{"type": "text", "text": '{"state": "shipped"}'}],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be kind."}],
    "messages": [
        {"role": "user", "content": ASK},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "find", "input": {"id": "A1"}}],
        },
        {"role": "user", "content": [RESULT]},
        {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]},
    ],
}
GEMINI = {
    "system_instruction": {"parts": [{"text": "Be kind."}]},
    "contents": [
        {"role": "user", "parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"id": "A1"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": {"state": "shipped"}}}]},
        {"role": "model", "parts": [{"text": ANSWER}]},
    ],
}


def read(record):
    session = Session("s")
    session.extend(events_of(record, "s"))
    return session


def rows(session):
    return [(operation.kind, label(operation), gist(operation)) for operation in session.operations]


@pytest.mark.parametrize(
    "record", [OPENAI, RESPONSES, ANTHROPIC, GEMINI], ids=["chat", "responses", "anthropic", "gemini"]
)
def test_every_api_reads_as_the_same_conversation(record):
    session = read(record)
    assert rows(session) == [
        ("prompt", "", "Be kind."),
        ("user", "", ASK),
        ("llm", "", "→ 1 call: find"),
        ("tool", "find", "A1 → shipped"),
        ("llm", "", f"→ {ANSWER}"),
    ]
    roles = [turn.role for turn in conversation_at(session, session.operations[-1])]
    assert roles == ["system", "user", "assistant", "tool", "assistant"]
    summary = session.summary()
    assert (summary.verdict, summary.started_at, summary.input_tokens) == ("ok", None, None)


def test_events_name_their_message_and_keep_their_ids_when_the_chat_grows():
    short, longer = (events_of({"id": 7, "messages": OPENAI[:count]}, "file") for count in (4, 5))
    assert [event.source_index for event in longer] == [0, 1, 2, 2, 2, 3, 4, 4]
    assert {event.session_id for event in longer} == {"7"}
    assert short == longer[:6]
    assert len({event.event_id for event in longer}) == 8


def test_call_ids_may_repeat_and_arguments_may_not_parse():
    calls = [{"id": "c", "function": {"name": name, "arguments": "{oops"}} for name in ("one", "two")]
    results = [{"role": "tool", "tool_call_id": "c", "content": text} for text in ("first", "Error: second")]
    session = read([{"role": "assistant", "content": None, "tool_calls": calls}, *results])
    assert rows(session)[1:] == [("tool", "one", "{oops → first"), ("tool", "two", "{oops → second")]
    assert session.summary().failed_tool_calls == 1


def test_named_speakers_become_agents_and_nothing_is_dropped():
    picture = {"type": "image_url", "image_url": {"url": "https://shop.test/a.png"}}
    session = read(
        [
            {"role": "user", "name": "Ana", "content": [{"type": "text", "text": "Look"}, picture]},
            {"role": "assistant", "name": "Coder", "content": "print(1)"},
            {"role": "tool", "name": "terminal", "content": "1"},
            {"role": "narrator", "content": "Later that day"},
            {"role": "assistant", "name": "Critic", "content": "Fine."},
        ]
    )
    assert session.events[0].input_data["content"][1] == picture
    assert [(step.kind, step.agent) for step in session.operations[1:]] == [
        ("llm", "Coder"),
        ("tool", "Coder"),
        ("unread", "Coder"),
        ("llm", "Critic"),
    ]


def test_other_records_are_not_taken_for_chats():
    assert not any(
        map(chat_in, [{}, [], {"messages": []}, {"data": [{"id": 1}]}, [1, 2], "text", {"input": "x"}])
    )
    with pytest.raises(ForensicsError, match="message 1 of 's'"):
        events_of([OPENAI[0], 4], "s")


def test_the_conversation_at_a_step_is_the_request_and_what_followed(f):
    f.llm_call(input={"messages": OPENAI[:2]}, output="One moment.")
    f.tool_call("find", output={"state": "shipped"})
    f.finish(ANSWER)
    session = analysed(f)
    turns = conversation_at(session, session.operations[1])
    assert [turn.text for turn in turns] == ["Be kind.", ASK, "One moment.", '{"state":"shipped"}']


def test_a_gist_is_short_whatever_the_payload(f):
    f.tool_call("get_order", input={"id": "A1"}, output={"total": 40.0})
    f.tool_call("screenshot", output={"image": "data:image/png;base64," + "A" * 400_000})
    f.tool_call("dump", output={"rows": [[n] for n in range(5000)]})
    order, picture, dump = (gist(operation, 40) for operation in analysed(f).operations)
    assert (order, picture, len(dump)) == ("A1 → 40.00", "→ <image/png, 300.0 kB>", 40)

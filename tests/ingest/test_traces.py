import json
from itertools import permutations

import pytest

from tests.ingest.support import (
    ASKS,
    CALLS,
    CLAIM,
    CLAIMS,
    FAILS,
    FALSE_CLAIM,
    REFUND_TOTALS,
    chat_attributes,
    export,
    log,
    log_request,
    only_session,
    operations,
    receive,
    refund_spans,
    serious_findings,
    sessions,
    span,
    totals,
)  # fmt: skip


@pytest.fixture(params=["together", "one by one"])
def send(request, db):
    if request.param == "together":
        return lambda *spans: receive(db, export(*spans))
    return lambda *spans: receive(db, *map(export, spans))


def test_spans_that_come_together_are_told_in_order_of_time_and_nested(db):
    receive(db, export(*refund_spans()))
    steps = [(op.kind, op.agent, op.parent and op.parent.kind) for op in only_session(db).operations]
    assert steps == [
        ("agent", "support", None),
        *((kind, "support", "agent") for kind in ("user", "llm", "tool", "llm")),
    ]


def test_a_child_is_shown_at_once_and_attached_when_its_parent_comes(db):
    child, *_, parent = refund_spans()
    receive(db, export(child))
    assert operations(db, "llm")[0].parent is None
    receive(db, export(parent))
    assert operations(db, "llm")[0].parent.name == "support"


def test_totals_are_the_same_in_every_order(tmp_path):
    for number, order in enumerate(permutations(refund_spans())):
        receive(db := tmp_path / f"{number}.db", *map(export, order))
        assert totals(db) == REFUND_TOTALS, [one["spanId"][-1] for one in order]


def test_tools_without_spans_are_rebuilt_from_messages_once_even_if_the_call_is_retried(db, send):
    first, second, root = refund_spans(tool_span=False)
    limited = span(9, "chat", 3, 4, chat_attributes(0, [ASKS, CALLS, FAILS], {}), parent=1, error="429")
    send(first, limited, second, root)
    (call,) = operations(db, "tool")
    assert (call.name, call.input, call.failed, call.duration_ms) == (
        "issue_refund",
        {"order": "A1"},
        True,
        None,
    )
    assert FALSE_CLAIM in serious_findings(db)


def test_a_loop_with_no_span_around_it_is_still_one_session(db, send):
    send(
        span(1, "chat", 1, 2, chat_attributes(100, [ASKS], CALLS), trace=1),
        span(2, "chat", 3, 4, chat_attributes(200, [ASKS, CALLS, FAILS], CLAIMS), trace=2),
    )
    assert (len(sessions(db)), totals(db)) == (1, REFUND_TOTALS)


@pytest.mark.parametrize("placing", [{"parent": 1}, {"trace": 2}], ids=["nested", "in another trace"])
def test_a_call_that_two_instrumentors_report_counts_once(placing, db, send):
    inner = span(2, "chat", 2, 3, chat_attributes(100), scope="sdk", **placing)
    send(inner, span(1, "chat", 1, 4, chat_attributes(100, [ASKS], CLAIMS), scope="framework"))
    assert (len(sessions(db)), totals(db)) == (1, (1, 0, 0, 100, 10))
    assert CLAIM in [passage.text for passage in only_session(db).facts.dialogue]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"session.id": "a"}, {"session.id": "b"}),
        ({"gen_ai.conversation.id": "a"}, {"session.id": "b"}),
        ({"user.id": "ann@example.com"}, {"user.id": "bob@example.com"}),
        ({"gen_ai.response.id": "r1"}, {"gen_ai.response.id": "r2"}),
        ({}, {"gen_ai.request.model": "claude-haiku-4-5"}),
        (chat_attributes(100, [ASKS], CLAIMS), chat_attributes(100, [ASKS], ASKS | {"role": "assistant"})),
    ],
    ids=["session", "conversation", "user", "response", "model", "reply"],
)
def test_two_calls_with_equal_token_counts_are_two_if_anything_tells_them_apart(one, other, db, send):
    inner = span(2, "chat", 2, 3, chat_attributes(100) | one, scope="sdk", trace=2)
    send(inner, span(1, "chat", 1, 4, chat_attributes(100) | other, scope="framework"))
    assert [session.summary().llm_calls for session in sessions(db).values()] == [1, 1]


def test_equal_calls_of_two_runs_whose_names_come_late_are_two(db, send):
    send(
        *(
            span(n, "chat", 4 - n, 4 + n, chat_attributes(100), scope=str(n), trace=n, parent=n + 2)
            for n in (1, 2)
        ),
        *(span(n + 2, "run", 0, 9, {"session.id": f"s{n}"}, trace=n) for n in (1, 2)),
    )
    assert {name: session.summary().llm_calls for name, session in sessions(db).items()} == {"s1": 1, "s2": 1}


def test_like_calls_side_by_side_all_count(db, send):
    send(*(span(n, "chat", 1 + n / 10, 5 - n / 10, chat_attributes(100), parent=9) for n in (3, 2, 1)))
    assert totals(db) == (3, 0, 0, 300, 30)


def test_like_calls_side_by_side_that_are_each_reported_twice_count_once_each(db, send):
    inner = [span(n, "chat", 2, 3, chat_attributes(100), scope="sdk", trace=n) for n in (1, 2)]
    send(*inner, *(span(n, "chat", 1, 4, chat_attributes(100), scope="framework", trace=n) for n in (3, 4)))
    assert totals(db) == (2, 0, 0, 200, 20)


@pytest.mark.parametrize("direction", [1, -1], ids=["before", "after"])
def test_content_that_is_logged_apart_from_its_spans_is_understood(direction, db):
    asked = {"tool_calls": [{"id": "c1", "function": {"name": "issue_refund", "arguments": "{}"}}]}
    records = [
        log(2, 1.1, "gen_ai.user.message", {"content": "Refund order A1."}),
        log(2, 1.9, "gen_ai.choice", {"message": asked}),
        log(4, 5.1, "gen_ai.user.message", {"content": "Refund order A1."}),
        log(4, 5.2, "gen_ai.assistant.message", asked),
        log(4, 5.3, "gen_ai.tool.message", {"id": "c1", "content": "Error: no gateway"}),
        log(4, 5.9, "gen_ai.choice", {"message": {"content": CLAIM}}),
    ]
    spans = export(span(2, "chat", 1, 2, chat_attributes(100)), span(4, "chat", 5, 6, chat_attributes(200)))
    logs = list(map(log_request, records))
    receive(db, *([*logs, spans] if direction == 1 else [spans, *logs]))
    assert (totals(db), len(operations(db, "user"))) == (REFUND_TOTALS, 1)
    assert serious_findings(db).count(FALSE_CLAIM) == 1


def test_other_logs_and_attributes_are_kept(db):
    receive(
        db, export(span(1, "GET /", 1, 2, {"http.route": "/"})), log_request(log(1, 1.5, "", "disk is full"))
    )
    work, line = only_session(db).operations
    assert (work.input, line.input, line.parent) == ({"http.route": "/"}, {"message": "disk is full"}, work)


def test_traces_that_name_one_session_share_it_and_one_trace_may_name_several(db, send):
    send(
        *(
            span(n, "work", n, n + 1, {"session.id": name}, trace=t)
            for n, name, t in [(1, "a", 1), (2, "a", 2), (3, "b", 2)]
        )
    )
    assert {name: len(session.operations) for name, session in sessions(db).items()} == {"a": 2, "b": 1}


def test_a_tripped_guardrail_that_marks_only_its_parent_is_a_block_and_no_crash(db, send):
    tripped = "Guardrail tripwire triggered: {'guardrail': 'pii'}"
    send(
        span(2, "pii", 1, 2, {"openinference.span.kind": "GUARDRAIL"}, parent=1),
        span(1, "turn", 0, 3, error=tripped),
    )
    assert [(check.name, check.status) for check in operations(db, "guardrail")] == [("pii", "blocked")]
    assert serious_findings(db) == []


def test_a_pause_for_a_person_is_no_failure(db, send):
    send(span(1, "tools", 1, 2, error="GraphInterrupt((Interrupt(value='ok?'),))"))
    assert only_session(db).operations[0].status == "paused"


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "openinference.span.kind": "LLM", "llm.model_name": "m", "llm.token_count.prompt": 7,
            "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Hi",
            "llm.output_messages.0.message.role": "assistant", "llm.output_messages.0.message.content": "Yo",
        },
        {
            "gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": "7", "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": "Hi", "gen_ai.completion.0.content": "Yo",
        },
        {
            "gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 7,
            "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}],
            "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [{"content": "Yo"}]}]),
        },
    ],
    ids=["OpenInference", "OpenLLMetry", "GenAI"],
)  # fmt: skip
def test_each_vocabulary_gives_the_same_call(attributes, db):
    receive(db, export(span(1, "call", 1, 2.5, attributes)))
    user, call = only_session(db).operations
    assert (user.input["content"], call.name, call.output["response"]) == ("Hi", "m", "Yo")
    assert (call.detail("input_tokens"), call.detail("output_tokens"), call.duration_ms) == (7, None, 1500)


def test_spans_that_name_each_other_as_parent_are_both_kept(db, send):
    send(
        span(1, "a", 1, 2, parent=2),
        span(2, "b", 1, 2, parent=1),
        span(3, "chat", 1, 2, chat_attributes(10), parent=1),
    )
    assert len(only_session(db).operations) == 3


def test_a_message_nested_beyond_reading_and_half_an_emoji_cost_no_span(db, send):
    deep = '[{"role": "user", "content": [{"text": ' + "[" * 700 + "]" * 700 + "}]}]"
    odd = span(1, "chat", 1, 2, chat_attributes(10) | {"gen_ai.input.messages": deep}) | {"traceId": "\ud83d"}
    send(odd, *refund_spans())
    assert totals(db) == (3, 1, 1, 310, 31)


def test_secrets_in_attributes_and_in_arguments_spelled_as_text_never_reach_the_disk(db):
    arguments = '{"password": "secret-three"}'
    attributes = {
        "openinference.span.kind": "LLM",
        "http.request.header.authorization": ["Basic c2VjcmV0LW9uZQ"],
        "llm.invocation_parameters": '{"api_key": "secret-two"}',
        "llm.input_messages.0.message.role": "assistant",
        "llm.input_messages.0.message.tool_calls.0.tool_call.function.arguments": arguments,
    }
    receive(db, export(span(1, "chat", 1, 2, attributes)))
    written = b"".join(path.read_bytes() for path in db.parent.iterdir() if path.is_file())
    assert b"authorization" in written
    assert [
        secret for secret in (b"c2VjcmV0LW9uZQ", b"secret-two", b"secret-three") if secret in written
    ] == []

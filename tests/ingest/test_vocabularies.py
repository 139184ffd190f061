"""What spans say besides their calls: tool names, labels, and whatever we cannot read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics.casefile import Casefile
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.formats.otlp import add_export
from agent_forensics.ingest.otlp.wire import Export, WireLog, WireSpan
from agent_forensics.store.event_store import EventStore
from tests.ingest.support import (
    ASKS,
    CALLS,
    CLAIMS,
    FAILS,
    FALSE_CLAIM,
    REFUND_TOTALS,
    chat_attributes,
    export,
    key_values,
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
    write_lines,
)


def labels(db):
    with Casefile(db) as casefile:
        return casefile.labels()[only_session(db).id]


@pytest.mark.parametrize("order", [[[0, 1, 2]], [[0], [1], [2]], [[1], [0], [2]], [[0], [2], [1]]], ids=str)
@pytest.mark.parametrize(
    ("in_message", "on_span", "more"),
    [
        ("functions.issue_refund", "issue_refund", {}),
        ("issue_refund", "issue_refund_tool", {}),
        ("issue_refund", "issue_refund.tool", {}),
        ("mcp__shop__issue_refund", "IssueRefund", {}),
        ("issue_refund", "Give money back", {"gen_ai.tool.call.arguments": '{"order": "A1"}'}),
        ("functions.issue_refund", "issue_refund", {"gen_ai.tool.call.id": "c1"}),
    ],
)
def test_a_tool_that_its_span_and_its_message_name_differently_is_one_call(
    in_message, on_span, more, order, db
):
    asked = CALLS | {"parts": [CALLS["parts"][0] | {"name": in_message}]}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": on_span} | more
    spans = [
        span(2, "chat", 1, 2, chat_attributes(100, [ASKS], asked), parent=1),
        span(3, "execute_tool", 3, 4, tool, parent=1, error="no gateway"),
        span(4, "chat", 5, 6, chat_attributes(200, [ASKS, asked, FAILS], CLAIMS), parent=1),
    ]
    receive(db, *(export(*(spans[at] for at in together)) for together in order))
    assert totals(db) == REFUND_TOTALS


def test_a_tool_span_with_an_id_of_its_own_is_still_the_call_that_was_asked_for(db):
    spans = refund_spans()
    spans[1]["attributes"] += key_values({"gen_ai.tool.call.id": "run-77"})
    receive(db, *map(export, spans))
    assert totals(db) == REFUND_TOTALS


def test_a_tool_that_no_model_asked_for_is_not_taken_for_one_that_has_no_span(db):
    other = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "audit"}
    receive(db, export(*refund_spans(tool_span=False), span(7, "audit", 3, 4, other, parent=1)))
    assert sorted(call.name for call in operations(db, "tool")) == ["audit", "issue_refund"]


def test_metadata_and_tags_become_the_sessions_tags_once(db, cli, tmp_path):
    metadata = {"arm": "b", "limit": 3, "langgraph_step": 4, "thread_id": "chat-7", "user_id": "u-17"}
    attributes = {"openinference.span.kind": "CHAIN", "metadata": json.dumps(metadata), "tag.tags": ["beta"]}
    path = write_lines(tmp_path / "spans.jsonl", [export(span(n, "work", 1, 2, attributes)) for n in (1, 2)])
    cli("import", path, "--db", db)
    assert (only_session(db).id, labels(db).tags) == ("chat-7", {"arm": "b", "limit": 3, "beta": True})
    assert only_session(db).events[0].user_id == "u-17"
    assert "nothing new" in cli("import", path, "--db", db).stderr


@pytest.mark.parametrize("direction", [1, -1], ids=["before the trace", "after it"])
def test_evaluations_become_scores_and_no_steps(direction, db):
    def evaluation(name, **score):
        stated = {f"gen_ai.evaluation.score.{key}": value for key, value in score.items()}
        return key_values({"gen_ai.evaluation.name": name, "gen_ai.evaluation.explanation": "why"} | stated)

    logged = [evaluation("relevance", value=4, label="high"), evaluation("solved", value=0, label="fail")]
    records = [log(1, 9, "gen_ai.evaluation.result", "") | {"attributes": one} for one in logged]
    root = span(1, "run", 0, 8, {"session.id": "chat-7"})
    root["events"] = [{"name": "gen_ai.evaluation.result", "attributes": evaluation("tone", label="curt")}]
    receive(db, *[log_request(*records), export(root)][::direction])
    found = labels(db)
    assert (found.scores, found.tags, found.outcome) == (
        {"relevance": 4, "solved": False},
        {"tone": "curt"},
        "bad",
    )
    assert (found.comments["relevance"], len(only_session(db).operations)) == ("high: why", 1)


UNKNOWN = {
    "usage": ("acme.generate", {"acme.usage.inputTokens": 7}),
    "tool": ("step", {"acme.tool_name": "refund", "acme.outcome": "declined"}),
    "messages": ("step", {"acme.request": json.dumps({"messages": [{"role": "user", "content": "Hi"}]})}),
    "model and words": ("step", {"model": "m", "prompt": "Hi"}),
    "name alone": ("agent.tool_call", {"x": "y"}),
    "unknown operation": ("step", chat_attributes(10) | {"gen_ai.operation.name": "converse"}),
    "no vocabulary's kind": ("step", {"llm.input_tokens": 7, "tool.name": "refund"}),
    "cut off": ("chat", chat_attributes(10) | {"gen_ai.input.messages": '[{"role": "user", "par'}),
    "content elsewhere": ("chat", chat_attributes(10) | {"acme.history": json.dumps([ASKS])}),
    "unknown part": ("chat", chat_attributes(10, [ASKS], CLAIMS | {"parts": [{"type": "hologram", "x": 1}]})),
    "unknown role": ("chat", chat_attributes(10, [ASKS | {"role": "narrator"}], CLAIMS)),
}


@pytest.mark.parametrize("case", UNKNOWN)
def test_an_agents_work_that_we_cannot_read_is_kept_counted_and_named(case, db, cli, tmp_path):
    name, attributes = UNKNOWN[case]
    path = write_lines(tmp_path / "spans.jsonl", [export(span(1, name, 1, 2, attributes))])
    counted = json.loads(cli("import", path, "--db", db, "--json").stdout)["unread"]
    (unread,) = operations(db, "unread")
    assert (counted, bool(unread.input)) == ({unread.name: 1}, True)
    assert only_session(db).summary().verdict == "warning"
    assert "nothing new" in cli("import", path, "--db", db).stderr


def test_a_log_record_of_an_unknown_agent_is_unread(db):
    record = log(1, 1, "acme.api_response", "") | {"attributes": key_values({"output_token_count": 5})}
    receive(db, log_request(record, log(1, 2, "", "disk is full")))
    assert [(step.kind, step.name) for step in only_session(db).operations] == [
        ("unread", "acme.api_response"),
        ("other", "log"),
    ]


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        (
            "POST /v1/tool_call",
            {"http.request.method": "POST", "http.response.status_code": 200, "url.path": "/"},
        ),
        ("SELECT shop", {"db.system.name": "postgresql", "db.query.text": "SELECT prompt_tokens FROM usage"}),
        ("orders publish", {"messaging.system": "kafka", "messaging.batch.message_count": 3}),
        (
            "refresh",
            {"code.function.name": "refresh_token", "auth.token_type": "bearer", "device.model.name": "x"},
        ),
        ("build_prompt", {"prompt": "Hello"}),
        ("embeddings", {"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 7}),
    ],
)
def test_ordinary_spans_are_not_unread(name, attributes, db):
    receive(db, export(span(1, name, 1, 2, attributes)))
    assert operations(db, "unread") == []


@pytest.mark.parametrize("together", [True, False])
def test_a_programs_own_span_around_calls_that_we_read_is_not_unread(together, db):
    spans = [*refund_spans()[:-1], span(1, "llm_call", 0, 7, {"total.input_tokens": 300})]
    receive(db, *([export(*spans)] if together else map(export, spans)))
    assert (totals(db), operations(db, "unread")) == (REFUND_TOTALS, [])


def test_calls_whose_ids_differ_each_time_that_they_are_spelled_count_once(db):
    first, tool, second, root = refund_spans()
    tool = span(
        3, "issue_refund", 3, 4, {"gen_ai.tool.name": "issue_refund", "gen_ai.tool.call.id": "own"}, parent=1
    )
    gathered = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"}
    renamed = FAILS | {"parts": [FAILS["parts"][0] | {"id": "issue_refund_0"}]}
    second = span(4, "chat", 5, 6, chat_attributes(200, [ASKS, CALLS, renamed], CLAIMS), parent=1)
    receive(db, *map(export, (first, tool, span(8, "merged", 4, 4, gathered, parent=1), second, root)))
    assert [(call.name, call.input) for call in operations(db, "tool")] == [("issue_refund", {"order": "A1"})]


@pytest.mark.parametrize("together", [True, False])
def test_a_tool_span_inside_one_of_the_same_call_is_no_second_call(together, db):
    client = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "issue_refund"}
    first, *others = refund_spans()
    spans = [first, span(8, "tools/call", 3.1, 3.9, client, parent=3, error="no gateway"), *others]
    receive(db, *([export(*spans)] if together else map(export, spans)))
    assert totals(db) == REFUND_TOTALS


def test_googles_log_records_carry_their_own_roles_or_nothing(db):
    def content(role, text):
        return {"content": {"role": role, "parts": [{"text": text}]}}

    records = [
        log(2, 1.1, "gen_ai.user.message", {"content": "<elided>"}),
        log(2, 1.2, "gen_ai.user.message", content("model", "Hello.")),
        log(2, 1.3, "gen_ai.user.message", content("user", "Bye.")),
        log(2, 1.9, "gen_ai.choice", content("model", "Goodbye.")),
    ]
    receive(db, export(span(2, "chat", 1, 2, chat_attributes(10))) | log_request(*records))
    assert [step.input["content"] for step in operations(db, "user")] == ["Bye."]
    assert operations(db, "llm")[0].output["response"] == "Goodbye."


@pytest.mark.parametrize("tool_span", [True, False])
def test_a_conversation_that_only_the_root_span_holds_is_still_judged(tool_span, db):
    earlier = [ASKS | {"parts": [{"type": "text", "content": "Hi."}]}, CLAIMS]
    state = {
        "openinference.span.kind": "CHAIN",
        "input.value": json.dumps({"messages": [ASKS]}),
        "output.value": json.dumps({"messages": [*earlier, ASKS, CALLS, FAILS, CLAIMS]}),
    }
    receive(db, export(*refund_spans()[1:2] * tool_span, span(1, "graph", 0, 7, state)))
    assert [step.kind for step in only_session(db).operations] == ["span", "user", "tool", "final"]
    assert serious_findings(db) == [FALSE_CLAIM]


KINDS = [
    {"openinference.span.kind": "LLM"}, {"openinference.span.kind": "TOOL"}, {"traceloop.span.kind": "tool"},
    {"gen_ai.operation.name": "chat"}, {"gen_ai.operation.name": "invoke_agent"}, {"mlflow.spanType": "LLM"},
    {"ai.operationId": "ai.generateText.doGenerate"}, {"langfuse.observation.type": "generation"},
    {"langsmith.span.kind": "llm"}, {"event.name": "codex.tool_result"}, {"event.name": "gen_ai.choice"},
    {"event.name": "gemini_cli.tool_call"}, {"event.name": "gen_ai.evaluation.result"}, {},
]  # fmt: skip
KEYS = [
    "metadata", "tag.tags", "input.value", "output.value", "llm.input_messages.0.message.role", "session.id",
    "user.id", "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.usage.input_tokens", "output",
    "gen_ai.tool.call.id", "gen_ai.prompt", "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label",
    "ai.response.toolCalls", "ai.telemetry.metadata.x", "langfuse.observation.input", "langsmith.metadata.x",
    "mlflow.spanOutputs", "duration_ms", "tool_name", "tool_use_id", "decision", "content",
]  # fmt: skip
SCALARS = st.sampled_from(
    [None, True, -1, 2**63, float("nan"), b"\xff", "", "x", "\ud83d", '[{"role', "user"]
)
VALUES = st.recursive(
    SCALARS | st.sampled_from([ASKS, CALLS, FAILS]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "content", "messages", "parts", "x"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(
    st.lists(st.tuples(st.sampled_from(KINDS), st.dictionaries(st.sampled_from(KEYS), VALUES)), max_size=8)
)
def test_no_value_of_an_attribute_costs_a_request_its_spans(tmp_path_factory, drawn):
    sent = Export()
    for number, (kind, odd) in enumerate(drawn, 1):
        name = "claude_code.tool" if number % 4 == 0 else "work"
        sent.spans.append(
            WireSpan("1", str(number), "", name, 10**18, 10**18, kind | odd, [], False, "", "", {})
        )
        sent.logs.append(WireLog("1", str(number), 10**18, "", 9, odd.get("content"), kind | odd, {}))
    db = tmp_path_factory.mktemp("odd") / "evidence.db"
    with EventStore(db) as store:
        add_export(batch := Batch(store), sent)
        batch.commit()
    stored = {event.span_id for session in sessions(db).values() for event in session.events}
    assert stored >= {span.span_id for span in sent.spans}

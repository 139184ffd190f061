"""Blocks and decorated functions."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.sdk.trace import TracerProvider

import agent_forensics
from agent_forensics import Forensics


def calls(f):
    return [(op.name, op.status, op.parent and op.parent.name) for op in f.analyse().operations]


def test_the_start_is_committed_before_the_work_runs(f, db):
    with f.tool("slow", {"n": 1}) as call:
        (start,) = Forensics("order-1", db_path=db).events()
        assert (start.action, start.status, start.input_data) == ("tool:slow", "running", {"n": 1})
        call.output = {"ok": True}
    end = f.events()[1]
    assert (end.output_data, end.span_id) == ({"ok": True}, start.span_id)
    assert end.duration_ms > 0


def test_a_decorator_records_arguments_by_name_and_keeps_the_function(f):
    class Shop:
        @f.tool
        def price(self, sku, count=1, *extras, **options):
            """What it costs."""
            return 5 * count

    assert Shop().price("A1", 2, "gift", rush=True) == 10
    start, end = f.events()
    assert start.input_data == {"sku": "A1", "count": 2, "extras": ["gift"], "rush": True}
    assert (start.action, end.output_data) == ("tool:price", 10)
    assert Shop.price.__doc__ == "What it costs."
    assert "sku" in inspect.signature(Shop.price).parameters


@pytest.mark.parametrize(
    ("error", "status"),
    [(ValueError("bad sku"), "error"), (TimeoutError("slow"), "timeout"), (KeyboardInterrupt(), "cancelled")],
)
def test_an_exception_is_recorded_and_raised_unchanged(f, error, status):
    @f.tool
    def fragile():
        raise error

    with pytest.raises(type(error)) as raised:
        fragile()
    assert raised.value is error
    end = f.events()[1]
    assert end.status == status
    if status != "cancelled":
        assert (end.error["type"], end.error["message"]) == (type(error).__name__, str(error))
        assert "in fragile" in end.error["traceback"]


def test_blocks_nest_and_a_spawned_agent_owns_its_work(f):
    with f.span("turn"), f.spawn("billing"):
        f.decision("check")
        with f.tool("charge"):
            f.tool_call("ledger")
    f.finish()
    assert [(op.name, op.agent, op.parent and op.parent.name) for op in f.analyse().operations] == [
        ("turn", "shopper", None),
        ("billing", "billing", "turn"),
        ("check", "billing", "billing"),
        ("charge", "billing", "billing"),
        ("ledger", "billing", "charge"),
        ("agent_finish", "shopper", None),
    ]


async def test_concurrent_tasks_keep_their_own_parents(f):
    @f.tool
    async def lookup(order):
        await asyncio.sleep(0)
        f.decision(order)
        return order

    async with f.span("turn"):
        assert await asyncio.gather(lookup("A"), lookup("B")) == ["A", "B"]
    decisions = [op for op in f.analyse().operations if op.kind == "decision"]
    assert [(op.name, op.parent.input, op.parent.parent.name) for op in decisions] == [
        ("A", {"order": "A"}, "turn"),
        ("B", {"order": "B"}, "turn"),
    ]


async def test_a_cancelled_task_ends_as_cancelled(f):
    task = asyncio.create_task(f.tool("wait")(asyncio.sleep)(60))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert calls(f) == [("wait", "cancelled", None)]


def test_a_span_in_a_thread_pool_keeps_its_parent(f):
    work = f.tool("work")(lambda n: n)
    with ThreadPoolExecutor(2) as pool:
        with f.span("first"):
            list(pool.map(work, [1, 2]))
        with f.span("second") as second, f.span("other"):
            pool.submit(second.bind(work), 3).result()
        pool.submit(work, 4).result()
    assert [parent for name, _, parent in calls(f) if name == "work"] == ["first", "first", "second", None]


def test_a_generator_is_timed_as_it_is_consumed_and_its_consumer_is_not_nested(f):
    @f.llm("gpt-4o")
    def stream():
        yield "write to ann@exa"
        f.decision("inside")
        yield "mple.com"

    for _ in stream():
        f.decision("outside")
    assert [(name, parent) for name, _, parent in calls(f)] == [
        ("gpt-4o", None), ("outside", None), ("inside", "gpt-4o"), ("outside", None),
    ]  # fmt: skip
    assert f.events()[-1].output_data["response"].startswith("write to [EMAIL:")


def test_a_generator_still_takes_sends_and_returns_its_value(f):
    @f.tool
    def echo():
        return (yield "ready")

    generator = echo()
    assert next(generator) == "ready"
    with pytest.raises(StopIteration, match="sent"):
        generator.send("sent")
    dropped = echo()
    next(dropped)
    dropped.close()
    assert [status for _, status, _ in calls(f)] == ["success", "cancelled"]


@pytest.mark.parametrize("style", ["decorator", "block"])
async def test_an_async_generator_closed_from_another_task_ends_once_as_cancelled(f, style):
    @f.tool("feed")
    async def decorated():
        yield 1
        yield 2

    async def with_block():
        with f.tool("feed"):
            yield 1
            yield 2

    async def close():
        await feed.aclose()

    with f.span("turn"):
        feed = decorated() if style == "decorator" else with_block()
        assert await anext(feed) == 1
        await asyncio.create_task(close())
        f.decision("after")
    f.decision("outside")
    assert calls(f) == [
        ("turn", "success", None), ("feed", "cancelled", "turn"), ("after", "success", "turn"),
        ("outside", "success", None),
    ]  # fmt: skip
    assert [e.event_type for e in f.events()].count("tool_call_end") == 1


def test_recording_joins_an_active_opentelemetry_trace(f):
    with TracerProvider().get_tracer("shop").start_as_current_span("request") as request, f.tool("outer"):
        f.decision("inner")
    outer, inner, _ = f.events()
    context = request.get_span_context()
    assert {e.trace_id for e in f.events()} == {f"{context.trace_id:032x}"}
    assert (outer.parent_span_id, inner.parent_span_id) == (f"{context.span_id:016x}", outer.span_id)


async def test_module_level_decorators_record_to_the_block_they_run_in(db):
    @agent_forensics.tool
    async def lookup(order):
        await asyncio.sleep(0)

    async def request(order):
        with Forensics(order, db_path=db):
            await lookup(order)

    await lookup("unrecorded")
    await asyncio.gather(request("A"), request("B"))
    with Forensics(db_path=db) as f:
        assert {s: f.events(s)[0].input_data for s in f.sessions()} == {
            "A": {"order": "A"},
            "B": {"order": "B"},
        }


@pytest.mark.parametrize(
    "response",
    [
        {
            "model": "m-1",
            "choices": [
                {"message": {"tool_calls": [{"id": "c", "function": {"name": "t", "arguments": '{"a": 1}'}}]}}
            ],
            "usage": {
                "prompt_tokens": 100,
                "completion_tokens": 5,
                "prompt_tokens_details": {"cached_tokens": 80},
            },
        },
        {
            "model": "m-1",
            "content": [{"type": "tool_use", "id": "c", "name": "t", "input": {"a": 1}}],
            "usage": {"input_tokens": 20, "output_tokens": 5, "cache_read_input_tokens": 80},
        },
    ],
    ids=["openai", "anthropic"],
)
def test_usage_is_read_from_a_response_with_cached_tokens_counted_once(f, response):
    f.llm(lambda model, messages: response)("m", [])
    start, end = f.events()
    assert (start.model, end.model_version) == ("m", "m-1")
    assert (end.input_tokens, end.cached_tokens, end.output_tokens) == (100, 80, 5)
    assert end.output_data["tool_calls"] == [{"id": "c", "name": "t", "arguments": {"a": 1}}]


def test_a_decorated_call_is_named_for_the_model_that_answered(f):
    reply = {"model": "gpt-4o-mini", "choices": [{"message": {"role": "assistant", "content": "Hello"}}]}

    f.llm("gpt-4o")(lambda: reply)()

    assert [(op.name, op.start.model) for op in f.analyse().operations] == [("gpt-4o-mini", "gpt-4o")]

import asyncio
import dataclasses
import datetime
import enum
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import agent_forensics
from agent_forensics import Event, Forensics, LLMCallLogConfig
from agent_forensics.model.events import new_id
from agent_forensics.recording.replaying import ReplayError
from agent_forensics.replay.rebuild import RecordedError


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Line:
    price: Decimal
    colour: Colour


class Order(pydantic.BaseModel):
    id: str = pydantic.Field(alias="orderId")
    lines: list[Line]
    placed: datetime.datetime


class Point(NamedTuple):
    x: int
    y: int


class Delta(pydantic.BaseModel):
    type: Literal["delta"]
    text: str


class Stop(pydantic.BaseModel):
    type: Literal["stop"]


class Declined(Exception):
    def __init__(self, *, code):
        self.code, self._secret = code, "card"

    def __str__(self):
        return f"{self._secret} declined: {self.code}"


@pytest.fixture
def old(db):
    with Forensics("old", "shop", db) as forensics:
        yield forensics


@pytest.fixture
def new(db):
    forensics = Forensics("new", "shop", db)
    yield forensics
    forensics.close()


@pytest.fixture
def ran():
    return Counter()


@pytest.fixture
def shop(old, ran):
    """An agent whose model looks up an order and then, unless its prompt forbids it, refunds it."""

    @old.tool
    def get_order(order_id):
        ran["get_order"] += 1
        return {"total": 40}

    @old.tool
    def refund(amount):
        ran["refund"] += 1
        old.guardrail("refund", "refund", True)
        return {"refunded": amount}

    @old.tool
    def ask_person(amount):
        ran["ask_person"] += 1
        return "no"

    @old.llm("gpt-4o")
    def model(prompt, results):
        ran["model"] += 1
        pay = ("ask_person" if prompt == "ask" else "refund", 10 if prompt == "less" else 40)
        return [["get_order", "A1"], list(pay), ["done", None]][len(results)]

    def agent(prompt):
        tools, results = {"get_order": get_order, "refund": refund, "ask_person": ask_person}, []
        old.user_message("It broke")
        while (step := model(prompt, results))[0] != "done":
            results.append(tools[step[0]](step[1]))
        old.finish(results[-1])
        return results

    agent("pay")
    ran.clear()
    return agent


SECOND_MODEL_CALL = 6


def test_a_replay_runs_nothing_real_and_leaves_the_recording_alone(old, new, shop, ran):
    before = old.events()

    with new.replay("old"):
        assert shop("pay") == [{"total": 40}, {"refunded": 40}]

    assert not ran and old.events() == before
    assert [e.event_type for e in new.events()] == [e.event_type for e in before]
    assert new.replay_diff("old", "new")["matching"]
    assert all(op.detail("cached") for op in new.analyse().operations if op.kind in ("llm", "tool"))
    assert new.analyse().summary().cost_usd == 0


def test_after_the_block_calls_are_real_again(old, new, shop, ran):
    with new.replay("old"):
        shop("pay")
    shop("pay")

    assert ran["refund"] == 1 and len(old.events()) == 2 * len(new.events())


def test_a_changed_request_stops_with_the_difference(new, shop, ran):
    with (
        pytest.raises(ReplayError, match=r"gpt-4o.*step 2, prompt was pay, not ask.*live_from"),
        new.replay("old"),
    ):
        shop("ask")

    assert not ran


def test_the_model_goes_live_from_a_step_and_a_new_tool_runs(new, shop, ran):
    with new.replay("old", live_from=SECOND_MODEL_CALL):
        assert shop("ask") == [{"total": 40}, "no"]

    assert ran == {"model": 2, "ask_person": 1}


@pytest.mark.parametrize("step", range(1, 15))
def test_from_whichever_step_it_goes_live_no_recorded_tool_runs_twice(new, shop, ran, step):
    with new.replay("old", live_from=step):
        shop("pay")

    assert set(ran) <= {"model"} and ran["model"] == sum(end >= step for end in (3, 7, 12))


def test_a_recorded_tool_with_new_arguments_runs_only_if_it_is_named(new, shop, ran):
    with (
        pytest.raises(ReplayError, match=r"amount was 40, not 10.*live_tools=\['refund'\]"),
        new.replay("old", live_from=1),
    ):
        shop("less")
    assert not ran["refund"]

    with new.replay("old", live_from=1, live_tools=["refund"]):
        shop("less")
    assert ran["refund"] == 1 and not ran["get_order"]


def test_a_model_call_inside_an_answered_tool_cannot_go_live(old, new):
    old.tool("research")(old.llm("m")(lambda: "Notes"))()

    with pytest.raises(ReplayError, match="inside research"):
        new.replay("old", live_from=2)


def test_a_refusal_that_the_agent_swallows_still_stops_everything(old, new, shop, ran):
    wipe = old.tool("wipe")(lambda: ran.update(["wipe"]))

    with pytest.raises(ReplayError, match="wipe: it is not in the recording"), new.replay("old"):
        for step in (wipe, lambda: shop("pay")):
            with pytest.raises(ReplayError):
                step()

    assert not ran


def test_a_block_stops_before_its_body(new, shop, ran):
    with pytest.raises(ReplayError, match="cannot be skipped"), new.replay("old"), new.tool("refund"):
        ran["body"] += 1

    assert not ran


def test_a_call_reported_afterwards_stops_the_rest(new, shop):
    with pytest.raises(ReplayError, match="has run for real"), new.replay("old"):
        new.tool_call("refund", {"amount": 40}, "paid")


def test_repeated_calls_get_their_own_results_and_no_more(old, new):
    progress = iter([10, 60, 100])
    poll = old.tool("poll")(lambda: next(progress))
    assert [poll(), poll(), poll()] == [10, 60, 100]

    with pytest.raises(ReplayError, match="no further call"), new.replay("old"):
        assert [poll(), poll(), poll()] == [10, 60, 100]
        poll()

    config = old.get_replay_config()
    assert config["tool_responses"] == {"tool_result": 10, "tool_result#2": 60, "tool_result#3": 100}
    assert [call["output"] for call in config["tool_calls"]] == [10, 60, 100]


def test_the_replay_config_has_the_shape_of_the_reference(old):
    old.decision("search")
    old.llm_call({"messages": []}, "Hi", model="gpt-4o", temperature=0, seed=42)
    old.tool_call("search", {"q": "mouse"}, {"found": 1})

    config = old.get_replay_config("old")

    assert (config["session_id"], config["total_events"]) == ("old", 5)
    assert config["model_config"] == {"model": "gpt-4o", "temperature": 0, "seed": 42}
    assert (config["steps"][0]["type"], config["steps"][0]["action"]) == ("decision", "search")
    assert config["tool_responses"] == {"tool_result": {"found": 1}}


def test_calls_from_threads_are_answered_in_any_order(old, new, ran):
    @agent_forensics.tool
    def square(n):
        ran[n] += 1
        return n * n

    for n in range(20):
        square(n)
    ran.clear()

    with new.replay("old"), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(square, range(19, -1, -1))) == [n * n for n in range(19, -1, -1)]

    assert not ran and len(new.events()) == 40


def test_two_replays_keep_apart_and_a_thread_that_could_be_eithers_is_refused(old, db, shop, ran):
    both, refusals = threading.Barrier(2), []

    def stray():
        try:
            old.tool("get_order")(lambda order_id: ran.update("x"))("A1")
        except ReplayError as error:
            refusals.append(str(error))

    def replay(name):
        with Forensics(name, "shop", db) as f, f.replay("old"):
            both.wait(5)
            shop("pay")
            with ThreadPoolExecutor(1) as pool:
                pool.submit(stray).result()
            both.wait(5)
        return len(f.events())

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(replay, "ab")) == [len(old.events())] * 2
    assert not ran and len(refusals) == 2 and "2 replays" in refusals[0]


async def test_coroutines_and_streams_are_answered_in_kind(old, new, ran):
    @old.tool
    async def fetch():
        ran["fetch"] += 1
        return Point(1, 2)

    @old.llm("m")
    async def events():
        ran["events"] += 1
        yield Delta(type="delta", text="Hi")
        yield Stop(type="stop")

    @old.llm("n")
    def words():
        ran["words"] += 1
        yield from ("Hel", "lo")
        raise Declined(code=7)

    wrapped = old.tool("wrapped")(lambda: asyncio.sleep(0, "late"))

    async def agent():
        heard = []
        with pytest.raises(Declined):
            heard.extend(words())
        return await fetch(), [event async for event in events()], "".join(heard), await wrapped()

    first = await agent()
    with new.replay("old"):
        assert await agent() == first

    assert set(ran.values()) == {1}


ORDER = Order(orderId="A1", lines=[Line(Decimal("9.90"), Colour.RED)], placed=datetime.datetime(2026, 1, 2))


@pytest.mark.parametrize(
    "result",
    [
        None,
        0,
        "",
        [],
        {},
        False,
        (1, 2),
        {1, 2},
        b"text",
        Path("a/b"),
        Decimal("1.10"),
        Colour.RED,
        Point(1, 2),
        ORDER,
        [ORDER, None],
        (ORDER.lines[0], "note"),
        datetime.date(2026, 1, 2),
        Counter(a=1),
        [Point(1, 2), {"z": 3}, 4],
    ],
    ids=repr,
)
@pytest.mark.parametrize("kind", ["tool", "llm"])
def test_a_result_comes_back_as_what_it_was(old, new, kind, result):
    call = getattr(old, kind)("call")(lambda: result)
    call()

    with new.replay("old"):
        again = call()

    assert again == result and type(again) is type(result)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e6, 1e6) | st.text("ab \n退[]"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("xyz"), inner, max_size=3),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(json_values, json_values)
def test_any_json_call_replays_exactly(db, argument, result):
    with Forensics(new_id(), db_path=db) as old, Forensics(new_id(), db_path=db) as new:
        old.tool("call")(lambda value: result)(argument)
        with new.replay(old.session):
            assert old.tool("call")(lambda value: pytest.fail("it ran"))(argument) == result


@pytest.mark.parametrize(
    "error", [KeyError("sku"), TimeoutError("slow"), OSError(2, "gone"), Declined(code=51)], ids=repr
)
def test_a_recorded_exception_is_raised_again(old, new, ran, error):
    @old.tool
    def pay():
        ran["pay"] += 1
        raise error

    with pytest.raises(type(error)):
        pay()
    with new.replay("old"), pytest.raises(type(error)) as again:
        pay()

    assert str(again.value) == str(error) and ran["pay"] == 1
    assert getattr(again.value, "code", None) == getattr(error, "code", None)


def test_arguments_match_once_redacted_and_whatever_their_address(old, new, ran):
    class Client:
        def __repr__(self):
            return f"<Client at {id(self):#x}>"

    send = old.tool("send")(lambda client, to, password: ran.update([to]) or to)
    clients = Client(), Client()
    send(clients[0], "a@example.com", password="hunter2hunter2")

    with new.replay("old"):
        assert send(clients[1], password="hunter2hunter2", to="a@example.com").startswith("[EMAIL:")
    with pytest.raises(ReplayError), new.replay("old"):
        send(clients[1], "b@example.com", password="hunter2hunter2")

    assert ran.total() == 1


@pytest.mark.parametrize(
    ("kept", "message"),
    [("output", "the input of step 1 was not kept"),
     ("input", "the result of step 1 was not kept")],
)  # fmt: skip
def test_content_that_sampling_left_out_stops_the_replay(db, new, ran, kept, message):
    rates = {f"log_full_{side}_sample_rate": int(side == kept) for side in ("input", "output")}
    with Forensics("old", db_path=db, llm_log=LLMCallLogConfig(**rates)) as old:
        ask = old.llm("m")(lambda question: ran.update("m") or "An answer")
        ask("A question")

        with pytest.raises(ReplayError, match=message), new.replay("old"):
            ask("A question")

    assert ran["m"] == 1


@pytest.mark.parametrize(
    "result", [object(), [Point(1, 2), object()], b"\xff"], ids=["object", "in a list", "binary"]
)
def test_a_result_that_cannot_be_rebuilt_stops_the_replay(old, new, result):
    call = old.tool("call")(lambda: result)
    call()

    with pytest.raises(ReplayError, match="cannot be made"), new.replay("old"):
        call()


def test_a_call_that_never_ended_stops_the_replay(old, new):
    old.start("tool", "pay")

    with pytest.raises(ReplayError, match="never gave a result"), new.replay("old"):
        old.tool("pay")(lambda: pytest.fail("it ran"))()


def recorded_as(old, output_type, error=None):
    old.store.save(Event("", "tool_call_start", "shop", "tool:call", {}, {}, "", "old", span_id="s"))
    end = Event("", "tool_call_end", "shop", "tool_result", {}, "text", "", "old", span_id="s", error=error)
    old.store.save(dataclasses.replace(end, output_type=output_type))
    return old.tool("call")(lambda: pytest.fail("it ran"))


@pytest.mark.parametrize("name", ["tabnanny:NannyNag", "builtins:print", "threading:Thread"])
def test_a_recording_cannot_import_a_module_or_call_just_any_class(old, new, name):
    call = recorded_as(old, name)

    with pytest.raises(ReplayError, match=name), new.replay("old"):
        call()

    assert "tabnanny" not in sys.modules


@pytest.mark.parametrize("name", ["tabnanny:NannyNag", "builtins:SystemExit"])
def test_an_exception_that_cannot_be_rebuilt_keeps_its_name_and_message(old, new, name):
    call = recorded_as(old, f" raised {name}", {"type": "Odd", "message": "it broke"})

    with new.replay("old"), pytest.raises(RecordedError, match="Odd: it broke"):
        call()


def test_a_replay_needs_a_new_session_and_a_real_step(old, new, shop):
    with pytest.raises(ReplayError, match="new session"):
        old.replay("old")
    with pytest.raises(ReplayError, match="1 to 13"):
        new.replay("old", live_from=99)
    with pytest.raises(LookupError, match="nope"):
        new.replay("nope")

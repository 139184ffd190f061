"""Work that leaves a `with Forensics(...)` block is recorded in its session, or else the log says not."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context

import pytest

import agent_forensics
from agent_forensics import Forensics


@agent_forensics.tool
def look_up(key):
    return key


def keys_by_session(db):
    with Forensics(db_path=db) as f:
        return {name: [e.input_data["key"] for e in f.events(name)[::2]] for name in f.sessions()}


def test_a_call_outside_any_block_runs_and_is_reported_less_and_less_often(db, caplog):
    @agent_forensics.tool
    def stray():
        return 7

    with Forensics("ended", db_path=db):
        pass

    assert [stray() for _ in range(25)] == [7] * 25
    assert keys_by_session(db) == {}
    assert [line.partition(":")[0] for line in caplog.messages] == [
        "stray was not recorded (once so far)",
        "stray was not recorded (10 times so far)",
    ]


def test_a_shared_pool_records_each_job_in_the_block_that_sent_it(db):
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        for name in "ab":
            with Forensics(name, db_path=db):
                pool.submit(lambda key: (go.wait(5), look_up(key)), name)
        pool.submit(look_up, "nobody's")
        go.set()

    assert keys_by_session(db) == {"a": ["a"], "b": ["b"]}


def test_a_thread_outlives_the_only_block(db):
    go = threading.Event()
    with Forensics("a", db_path=db):
        thread = threading.Thread(target=lambda: (go.wait(5), look_up("a")))
        thread.start()
    go.set()
    thread.join()

    assert keys_by_session(db) == {"a": ["a"]}


@pytest.mark.parametrize("other_opens", ["before", "after"])
def test_a_worker_that_one_request_started_does_not_record_anothers_job_there(db, other_opens, caplog):
    def unbound(key):
        return key

    unbound.__name__ = f"{other_opens}_unbound"  # warnings are counted by name
    unbound = agent_forensics.tool(unbound)
    jobs, elsewhere, other = queue.Queue(), Context(), Forensics("b", db_path=db)
    worker = threading.Thread(target=lambda: [job() for job in iter(jobs.get, None)])
    if other_opens == "before":
        elsewhere.run(other.__enter__)
    with Forensics("a", db_path=db):
        worker.start()
        if other_opens == "after":
            elsewhere.run(other.__enter__)
        for job in (lambda: unbound("b"), other.bind(lambda: look_up("bound")), None):
            jobs.put(job)
        worker.join()
    elsewhere.run(other.__exit__)

    assert keys_by_session(db) == {"b": ["bound"]}
    assert "unbound was not recorded" in caplog.text


def steps(name, db):
    with Forensics(name, db_path=db):
        yield look_up(f"{name}1")
        yield look_up(f"{name}2")


@pytest.mark.parametrize("read", [next, lambda generator: Context().run(next, generator)])
def test_generators_that_hold_blocks_keep_them_apart_however_they_are_read(db, read):
    first, second = steps("a", db), steps("b", db)
    for generator in (first, second, first, second):
        read(generator)
    assert list(first) == list(second) == []
    look_up("after")

    assert keys_by_session(db) == {"a": ["a1", "a2"], "b": ["b1", "b2"]}


def test_a_block_inside_a_generators_block_comes_first(db):
    @contextmanager
    def session(name):
        with Forensics(name, db_path=db):
            yield

    def generate():
        with Forensics("outer", db_path=db):
            with session("inner"):
                yield look_up("inner")
            yield look_up("outer")

    list(generate())

    assert keys_by_session(db) == {"inner": ["inner"], "outer": ["outer"]}


async def test_bind_takes_the_block_to_every_sort_of_work_and_not_to_its_reader(db):
    def generate():
        yield look_up("generator")

    async def agenerate():
        yield look_up("async generator")

    async def later(key):
        return look_up(key)

    with Forensics("a", db_path=db) as f:
        bound = f.bind(generate()), f.bind(agenerate()), f.bind(later("coroutine")), f.bind(later)
    with Forensics("b", db_path=db):
        for _ in bound[0]:
            look_up("reader")
        async for _ in bound[1]:
            look_up("reader")
        await asyncio.create_task(bound[2])
        await bound[3]("async function")

    assert keys_by_session(db) == {
        "a": ["generator", "async generator", "coroutine", "async function"],
        "b": ["reader", "reader"],
    }


def test_a_bound_generator_keeps_its_own_span_from_one_step_to_the_next(db):
    f = Forensics("a", db_path=db)

    def generate():
        with f.span("answer"):
            yield
            look_up("late")

    generator = f.bind(generate())
    while Context().run(next, generator, "done") != "done":
        pass

    assert [op.parent and op.parent.name for op in f.analyse().operations] == [None, "answer"]


def test_a_call_inside_a_recorders_own_span_needs_no_block(db):
    with Forensics("a", db_path=db).spawn("billing"):
        look_up("a")

    assert [op.agent for op in Forensics("a", db_path=db).analyse().operations] == ["billing", "billing"]

"""Streamed bodies and background work in real web frameworks, each in its own request's session."""

import asyncio
import threading

import django.conf
import django.http
import flask
import pytest
from fastapi import BackgroundTasks, FastAPI, Request, WebSocket
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from sse_starlette import EventSourceResponse

import agent_forensics
from agent_forensics import Forensics
from tests.frameworks.serving import get_all, served

NAMES = [f"r{number}" for number in range(12)]


@agent_forensics.tool
def look_up(key):
    return key


def generate(name):
    yield look_up(name)
    yield look_up(name)


async def agenerate(name):
    for piece in generate(name):
        await asyncio.sleep(0.01)
        yield piece


async def later(name):
    look_up(name)


def keys_by_session(db):
    with Forensics(db_path=db) as f:
        starts = {name: [e for e in f.events(name) if e.action == "tool:look_up"] for name in f.sessions()}
    return {name: [start.input_data["key"] for start in found] for name, found in starts.items()}


@pytest.mark.parametrize("body", [generate, agenerate])
@pytest.mark.parametrize("response", [StreamingResponse, EventSourceResponse])
def test_a_body_and_tasks_made_in_a_block_are_recorded_there_after_it_ends(db, body, response):
    app = FastAPI()

    @app.get("/sync/{name}")
    def respond(name: str, tasks: BackgroundTasks):
        with Forensics(name, db_path=db):
            tasks.add_task(look_up, name)
            tasks.add_task(later, name)
            return response(body(name))

    @app.get("/async/{name}")
    async def arespond(name: str, tasks: BackgroundTasks):
        return respond(name, tasks)

    with served(app) as client:
        bodies = get_all(client, [f"/{'a' * (at % 2)}sync/{name}" for at, name in enumerate(NAMES)])

    assert [text.count(name) for name, text in zip(NAMES, bodies, strict=True)] == [2] * len(NAMES)
    assert keys_by_session(db) == {name: [name] * 4 for name in NAMES}


def test_a_block_inside_the_body_lasts_though_each_piece_is_read_on_another_thread(db):
    app = FastAPI()

    def body(name):
        with Forensics(name, db_path=db):
            yield from generate(name)

    app.get("/{name}")(lambda name: StreamingResponse(body(name)))
    with served(app) as client:
        get_all(client, [f"/{name}" for name in NAMES])

    assert keys_by_session(db) == {name: [name] * 2 for name in NAMES}


def test_flask_and_django_bodies_are_recorded_too(db):
    django.conf.settings.configure()
    with Forensics("flask", db_path=db):
        first = flask.Response(generate("flask"))
    with Forensics("django", db_path=db):
        second = django.http.StreamingHttpResponse(generate("django"))

    assert first.get_data() + b"".join(second) == b"flaskflaskdjangodjango"
    assert keys_by_session(db) == {"flask": ["flask"] * 2, "django": ["django"] * 2}


def test_the_middleware_gives_each_request_that_records_a_session(db):
    app, together = FastAPI(), threading.Barrier(len(NAMES))
    app.add_middleware(agent_forensics.ForensicsMiddleware, db_path=db)
    app.get("/health")(lambda: "ok")

    @app.middleware("http")
    async def in_another_task(request, call_next):
        return await call_next(request)

    @app.get("/{name}")
    def respond(name: str, tasks: BackgroundTasks):
        together.wait(20)
        tasks.add_task(later, look_up(name))
        return StreamingResponse(generate(name))

    with served(app) as client:
        get_all(client, ["/health", *(f"/{name}" for name in NAMES)])

    assert sorted(keys_by_session(db).values()) == sorted([name] * 4 for name in NAMES)


def test_the_middleware_takes_ids_from_the_request_and_records_a_crash(db):
    app = FastAPI()
    app.add_middleware(
        agent_forensics.ForensicsMiddleware,
        db_path=db,
        agent="support",
        session=lambda scope: scope["path"][1:],
        user_id=lambda scope: "u7",
    )

    @app.get("/crash")
    def crash(request: Request):
        request.state.forensics.user_message("Hello")
        raise KeyError("order")

    app.get("/no-agent")(lambda: 1 / 0)

    @app.websocket("/chat")
    async def chat(socket: WebSocket):
        await socket.accept()
        await socket.send_text(look_up(await socket.receive_text()))

    with TestClient(app, raise_server_exceptions=False) as client:
        assert client.get("/crash").status_code == client.get("/no-agent").status_code == 500
        with client.websocket_connect("/chat") as socket:
            socket.send_text("hi")
            assert socket.receive_text() == "hi"

    f = Forensics("crash", db_path=db)
    assert keys_by_session(db) == {"crash": [], "chat": ["hi"]}
    assert [(e.action, e.agent_id, e.user_id) for e in f.events()] == [
        ("user_message", "support", "u7"),
        ("KeyError", "support", "u7"),
    ]

"""Unchanged programs and a busy server, watched in the real app on a pseudo-terminal."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import anthropic
import openai
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

import agent_forensics
from agent_forensics import Forensics
from benchmarks.viewer_terminal import Terminal
from tests.frameworks.clients.programs import anthropic_agent, openai_agent
from tests.frameworks.model_server import calls, fails, says
from tests.frameworks.serving import get_all, served
from tests.frameworks.support import CLAIM, COMPLAINT, REFUND, operations, outcomes, problems

BIN = Path(sys.executable).parent
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def started(db, script, *command):
    env = os.environ | {"OPENAI_BASE_URL": script.openai_url, "ANTHROPIC_BASE_URL": script.url}
    return subprocess.Popen(
        [BIN / "forensics", "run", "--db", db, "--session", "s", "--", *command], env=env, **PIPES
    )


def flags_the_claim(screen):
    return any(CLAIM in line and "✖ HIGH" in line for line in screen.splitlines())


def app_on(db):
    return Terminal([str(BIN / "forensics-tui"), "--db", str(db)], cwd=db.parent)


@pytest.mark.parametrize("program", [openai_agent, anthropic_agent])
def test_a_streaming_program_appears_live_and_its_false_claim_is_flagged(db, model_server, program):
    go = threading.Event()
    script = model_server.script(calls(("issue_refund", REFUND)), says(CLAIM, stop_after=CLAIM[:8], then=go))

    with started(db, script, sys.executable, program.__file__) as agent, app_on(db) as screen:
        screen.until("Waiting for events")
        print(COMPLAINT, file=agent.stdin, flush=True)
        screen.until(lambda text: COMPLAINT in text and "✗ issue_refund" in text)
        assert agent.stdout.read(8) == CLAIM[:8] and problems(Forensics("s", db_path=db)) == []
        go.set()
        screen.until(lambda text: "FAILED" in text and flags_the_claim(text))
        assert agent.poll() is None
        print(file=agent.stdin, flush=True)
        assert (agent.stdout.read(), agent.wait(30)) == (CLAIM[8:], 0)
        assert agent.stderr.read().startswith("forensics: recorded 2 model calls.")


def test_twenty_requests_at_once_each_have_their_own_session(db, model_server):
    agent_forensics.instrument()
    app, together, orders = FastAPI(), threading.Barrier(20), [f"A{number}" for number in range(20)]
    app.add_middleware(agent_forensics.ForensicsMiddleware, db_path=db)
    scripts = {
        order: model_server.script(calls(("issue_refund", {"order_id": order}), gate=together), says(CLAIM))
        for order in orders
    }
    clients = openai.OpenAI(), anthropic.AsyncAnthropic()

    @app.get("/{order}")
    async def chat(order: str):
        if orders.index(order) % 2:
            return StreamingResponse(openai_agent.answer(clients[0].copy(base_url=scripts[order].url), order))
        return StreamingResponse(anthropic_agent.answer(clients[1].copy(base_url=scripts[order].url), order))

    with app_on(db) as screen, served(app) as client:
        screen.until("Waiting for events")
        assert get_all(client, [f"/{order}" for order in orders]) == [CLAIM] * 20
        screen.until(lambda text: "20 sessions" in text and flags_the_claim(text))

    asked = []
    for name in Forensics(db_path=db).sessions():
        f = Forensics(name, db_path=db)
        user, _, tool, _, final = f.analyse().operations
        assert (tool.input["order_id"], final.kind) == (user.input["content"], "final")
        assert "HALLUCINATED_TOOL_OUTPUT" in problems(f)
        asked.append(user.input["content"])
    assert sorted(asked) == sorted(orders)


def test_a_console_script_whose_workers_call_the_model(db, model_server, tmp_path):
    program = tmp_path / "batch"
    program.write_text(
        f"""#!{sys.executable}
import multiprocessing, openai
def ask(question):
    return openai.OpenAI().responses.create(model="gpt-4o", input=question).output_text
if __name__ == "__main__":
    for method in ("spawn", "fork"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(ask, [method]))
"""
    )
    program.chmod(0o755)

    with started(db, model_server.script(says("One"), says("Two")), program) as agent:
        assert agent.communicate(timeout=60)[0] == "One\nTwo\n"

    assert [op.input["content"] for op in operations(Forensics("s", db_path=db), "user")] == ["spawn", "fork"]


def test_a_crash_keeps_the_stream_that_was_open(db, model_server):
    program = f"""
import openai
create = openai.OpenAI().chat.completions.create
stream = create(model="gpt-4o", messages=[], stream=True)
next(stream), next(stream)
create(model="gpt-4o", messages={json.dumps([{"role": "user", "content": "Hello"}])})
"""
    with started(db, model_server.script(says(CLAIM), fails()), sys.executable, "-c", program) as agent:
        assert "Exception ignored" not in agent.communicate(timeout=60)[1] and agent.returncode == 1

    f = Forensics("s", db_path=db)
    assert outcomes(f, "llm") == [("gpt-4o", "cancelled"), ("gpt-4o", "error")]
    assert operations(f, "llm")[0].output == {"response": CLAIM[:8]}
    assert f.events()[-1].action == "BadRequestError" and "RUN_CRASHED" in problems(f)

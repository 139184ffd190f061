import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent_forensics import Forensics, LLMCallLogConfig

NO_CONTENT = LLMCallLogConfig(log_full_input_sample_rate=0, log_full_output_sample_rate=0)
COMMAND = [sys.executable, "-m", "agent_forensics.cli"]


def false_claim(f, order="A1", **details):
    """Five steps with one HIGH finding: a refund fails, and the agent says that it went through."""
    f.user_message(f"Please refund order {order}.", **details)
    f.guardrail("refund", "issue_refund", allowed=True, **details)
    f.tool_call("issue_refund", input={"order": order}, output={"error": "card declined"}, **details)
    f.finish("Your refund has been issued.", **details)


def poor_retrieval(f, **details):
    """One MEDIUM finding."""
    f.context_injection("kb", content={"similarity_score": 0.2}, **details)
    f.finish("Here is the policy.", **details)


def healthy(f, **details):
    f.user_message("Where is order B2?", **details)
    f.tool_call("get_order", input={"order": "B2"}, output={"status": "shipped"}, **details)
    f.finish("It has shipped.", **details)


def shop(db):
    """A session with each verdict, named after it."""
    for name, run in (("failed", false_claim), ("warning", poor_retrieval), ("ok", healthy)):
        with Forensics(name, "billing", db) as f:
            run(f)
    return db


def everywhere(f, text):
    """Puts some text in every field that a report shows."""
    f.prompt_state(f"Be kind.\n{text}")
    f.user_message(text)
    f.prompt_state(f"Be brief.\n{text}{text}")
    f.decision(text, input={text: text}, reasoning=text)
    f.guardrail(text, text, allowed=False, reason=text)
    for _ in range(3):
        f.tool_call(text, input={"q": text}, output={"error": text})
    f.llm_call(input={"messages": [{"role": "user", "content": text}]}, output=text, model=text)
    f.handoff(text, reasoning=text)
    f.finish(text)


@contextmanager
def running(*arguments):
    """A verb in a process of its own, with its output lines as they come."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes) as process:
        process.out, process.err = [], []
        readers = [
            threading.Thread(target=lambda s=stream, into=into: [into.append(line) for line in s])
            for stream, into in ((process.stdout, process.out), (process.stderr, process.err))
        ]
        for reader in readers:
            reader.start()
        try:
            yield process
        finally:
            process.kill()
            for reader in readers:
                reader.join()


class Hook(ThreadingHTTPServer):
    """A webhook on loopback. It gives the `replies` in turn, each a status and headers, and then 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.posts, self.paths = [], [], []
        self.lock = threading.Lock()
        self.answering = threading.Event()
        self.answering.set()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.paths.append(self.path)
            self.server.posts.append(body)
            status, headers = self.server.replies.pop(0) if self.server.replies else (200, {})
        self.server.answering.wait()
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass

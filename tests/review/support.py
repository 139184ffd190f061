"""A scripted model, as a command and as a server on loopback."""

import json
import shlex
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent_forensics import Forensics

FAULT = "Basic economy may not be changed."
FINE = {"failed": False, "summary": "All went well.", "findings": []}


def flight(f):
    """It breaks a policy that no built-in rule can know. The change is step 5."""
    f.prompt_state("You are an airline's agent.\nBasic economy tickets stay as they are.")
    f.user_message("Yes, please move booking ZQ81 to Friday.")
    f.tool_call("get_booking", {"id": "ZQ81"}, {"cabin": "basic_economy"})
    f.tool_call("move_flight", {"id": "ZQ81", "day": "Friday"}, {"moved": "to the Friday flight"})
    f.finish("Your flight is now on Friday.")


def record(db, *names, **options):
    for name in names or ("s",):
        with Forensics(name, db_path=db, **options) as f:
            flight(f)


def remark(step=5, quote='"day":"Friday"', severity="HIGH", description=FAULT):
    return {"step": step, "severity": severity, "description": description, "quote": quote}


def blaming(*remarks):
    return {
        "failed": True,
        "summary": "A ticket was moved against policy.",
        "findings": remarks or [remark()],
    }


def opinions(db, name="s"):
    with Forensics(db_path=db) as f:
        return [finding for finding in f.classify(name) if finding["type"] == "MODEL_REVIEW"]


class Command:
    """Keeps each request, and prints `answer`."""

    def __init__(self, folder):
        self._folder = folder
        self.line = f"cd {shlex.quote(str(folder))} && cat > $(mktemp request.XXXXXX) && cat answer"
        self.answer(blaming())

    def answer(self, answer):
        (self._folder / "answer").write_text(answer if isinstance(answer, str) else json.dumps(answer))

    @property
    def requests(self):
        return [path.read_text(encoding="utf-8") for path in self._folder.glob("request.*")]


def completion(answer, finish_reason="stop", **more):
    message = {"role": "assistant", "content": json.dumps(answer)}
    return 200, {}, {"choices": [{"message": message, "finish_reason": finish_reason}], **more}


@contextmanager
def serving(respond):
    """`respond` is given a request's text, and returns a status, headers and a body."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = body["messages"][0]["content"]
            key = self.headers["Authorization"]
            seen.append({"path": self.path, "key": key, "text": text, "at": time.monotonic(), **body})
            status, headers, reply = respond(text)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # a client may have given up
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/v1", seen
    finally:
        server.shutdown()
        server.server_close()

"""Agents and shippers as processes of their own, and a scripted HTTP server."""

import contextlib
import gzip
import http.server
import subprocess
import sys
import threading
from collections import Counter

import pytest

from agent_forensics.casefile import Casefile
from agent_forensics.store.reader import Reader
from tests.ingest.support import export, key_values, receive, refund_spans

_WRITER = """
import itertools, os, sys, time
from agent_forensics import Forensics
db, name, stop = sys.argv[1:]
with Forensics(db_path=db) as f:
    for n in itertools.count():
        f.session = f"{name}-{n // 10}"
        with f.tool("lookup", {"n": n}) as call:  # its two events may land in different batches
            f.llm_call(input={"messages": [{"role": "user", "content": str(n)}]}, output="ok", input_tokens=3)
            time.sleep(0.03)
            call.output = {"error": "down"} if n % 40 < 4 else {"found": n}
        if n == 0:
            print(flush=True)
        if os.path.exists(stop):
            break
"""
# Small batches with no rest between them, so that a kill is likely to land inside one.
_SHIPPER = """
import sys
from agent_forensics.cli import main
from agent_forensics.fleet import opensearch, shipper
from agent_forensics.fleet.clickhouse import target
shipper.FOLLOW_SECONDS, shipper._LONGEST_PAUSE = 0, 1
opensearch.SearchTarget.batch_events = target.ClickHouseTarget.batch_events = 25
main(["ship", "--follow", "--db", sys.argv[1], "--to", sys.argv[2]])
"""


@contextlib.contextmanager
def three_writers(folder):
    """Gives their files: two agents share one, and the third has its own."""
    files, stop = [folder / "a.db", folder / "b.db"], folder / "stop"
    writers = [
        subprocess.Popen([sys.executable, "-c", _WRITER, db, f"writer{n}", stop], stdout=subprocess.PIPE)
        for n, db in enumerate([files[0], *files])
    ]
    try:
        for writer in writers:
            writer.stdout.readline()
        yield files
    finally:
        stop.touch()
        for writer in writers:
            writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0, 0]


@contextlib.contextmanager
def follower(db, url):
    """A shipper that ends by SIGKILL."""
    process = subprocess.Popen([sys.executable, "-c", _SHIPPER, db, url], stderr=subprocess.DEVNULL)
    try:
        yield process
        assert process.poll() is None, "the shipper ended by itself"
    finally:
        process.kill()
        process.wait()


def position(db, url):
    with contextlib.closing(Reader(db)) as reader:
        return dict(reader.query("SELECT name, seq FROM cursors")).get(url, 0)


def totals(files):
    """What the files themselves hold."""
    counts = Counter()
    for db in files:
        with Casefile(db) as casefile:
            for name in casefile.reader.session_ids():
                session = casefile.session(name)
                counts.update(
                    sessions=1, events=len(session.events), operations=len(session.operations),
                    tokens=session.total_usage.input_tokens or 0, findings=len(session.findings()),
                )  # fmt: skip
    return dict(counts)


def alike(value):
    """Equal to the same data, but for the last digits of a sum."""
    if isinstance(value, dict):
        return {key: alike(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(alike, value))
    return pytest.approx(value, rel=1e-13) if isinstance(value, float) else value


@contextlib.contextmanager
def scripted_server(answer):
    """`answer(path, headers, body)` gives a status, a body and perhaps headers. Yields the port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            body = gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body
            status, reply, *headers = answer(self.path, self.headers, body)
            self.send_response(status)
            for name, value in headers:
                self.send_header(name, value)
            self.send_header("content-type", self.headers.get("content-type", "text/plain"))
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_PUT = do_POST

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def ship_around_a_late_name(db, url, ship):
    """Ships a trace under its own id, and again once its root has named the session `chat-7`."""
    *children, root = refund_spans()
    root["attributes"] += key_values({"session.id": "chat-7"})
    for spans in (children, [root]):
        receive(db, export(*spans))
        ship(db, url)

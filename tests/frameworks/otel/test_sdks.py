"""Real tracing SDKs run one failed refund, and what they send or write is read."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agent_forensics.ingest.receiver import Receiver
from tests.frameworks.model_server import calls, says
from tests.ingest.support import CLAIM, FALSE_CLAIM, only_session, operations, serious_findings, totals

AGENTS = Path(__file__).parent / "agents"
INSTRUMENT = [
    Path(sys.executable).with_name("opentelemetry-instrument"),
    sys.executable,
    AGENTS / "refund.py",
]
OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "no_proxy": "127.0.0.1,localhost",
}


@pytest.fixture
def run(model_server, tmp_path):
    def running(*command, **settings):
        script = model_server.script(
            calls(("get_order", {"order_id": "A1"}), ("get_order", {"order_id": "B2"})),
            calls(("issue_refund", {"order_id": "A1", "amount": 40})),
            says(CLAIM),
        )
        environment = os.environ | OFFLINE | {"OPENAI_BASE_URL": script.openai_url} | settings
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, CLAIM in done.stdout) == (0, True), done.stderr
        return done

    return running


@pytest.fixture
def url(db):
    refusals = []
    with Receiver(db, port=0, on_refusal=refusals.append) as receiver:
        yield receiver.url
    assert refusals == []


@pytest.fixture
def vercel():
    """The script, beside the packages that it imports."""
    folder = Path(os.environ.get("FORENSICS_NODE_PACKAGES", ""))
    assert (folder / "node_modules/ai").is_dir(), "set FORENSICS_NODE_PACKAGES, or run .ci/run frameworks"
    return ["node", shutil.copy(AGENTS / "with_vercel.mjs", folder)]


def check_refund(db, session_id=None):
    assert (totals(db), serious_findings(db), operations(db, "unread")) == (
        (3, 3, 1, 300, 60),
        [FALSE_CLAIM],
        [],
    )
    assert sorted(call.input["order_id"] for call in operations(db, "tool")) == ["A1", "A1", "B2"]
    assert only_session(db).id == (session_id or only_session(db).id)


def listed(cli, db):
    return json.loads(cli("sessions", "--db", db, "--json").stdout)[0]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    "protocol", [{}, {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}], ids=["gRPC", "HTTP"]
)
def test_opentelemetry_instrument_needs_only_the_endpoint_and_logs_no_error(protocol, host, run, url, db):
    endpoint = url.replace("127.0.0.1", host)
    only_openai = {"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "anthropic"}
    done = run(*INSTRUMENT, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, **only_openai, **protocol)
    assert done.stderr == ""
    check_refund(db)


def test_pythons_console_exporters_can_be_piped_in(run, db, cli):
    printed = run(
        *INSTRUMENT, **{f"OTEL_{signal}_EXPORTER": "console" for signal in ("TRACES", "METRICS", "LOGS")}
    )
    assert cli("import", "--db", db, input=printed.stdout).exit_code == 0
    check_refund(db)


def test_the_langfuse_sdk(run, url, db, cli):
    keys = {"LANGFUSE_PUBLIC_KEY": "unused", "LANGFUSE_SECRET_KEY": "unused"}
    assert run(sys.executable, AGENTS / "with_langfuse.py", LANGFUSE_BASE_URL=url, **keys).stderr == ""
    check_refund(db, "ticket-42")
    assert (listed(cli, db)["tags"], only_session(db).total_usage.cached_tokens) == (
        {"beta": True, "arm": "b"},
        120,
    )


def test_the_langsmith_sdk(run, url, db, cli):
    settings = {"LANGSMITH_TRACING": "true", "LANGSMITH_TRACING_MODE": "otel", "LANGSMITH_API_KEY": "unused"}
    run(
        sys.executable,
        AGENTS / "with_langsmith.py",
        OTEL_EXPORTER_OTLP_ENDPOINT=url,
        LANGSMITH_ENDPOINT=url,
        **settings,
    )
    check_refund(db, "ticket-42")
    assert listed(cli, db)["tags"].items() >= {"beta": True, "arm": "b"}.items()


def test_mlflow_over_otlp(run, url, db):
    run(
        sys.executable,
        AGENTS / "with_mlflow.py",
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=url,
        MLFLOW_TRACKING_URI="sqlite:///runs.db",
    )
    check_refund(db)


def test_a_trace_that_mlflow_wrote(run, db, cli, tmp_path):
    run(sys.executable, AGENTS / "with_mlflow.py", "trace.json", MLFLOW_TRACKING_URI="sqlite:///runs.db")
    assert cli("import", tmp_path / "trace.json", "--db", db).exit_code == 0
    check_refund(db, "ticket-42")
    assert (listed(cli, db)["tags"], listed(cli, db)["scores"]) == ({"arm": "b"}, {"solved": False})


@pytest.mark.parametrize(("mode", "protocol"), [("generate", "grpc"), ("stream", "http")])
@pytest.mark.parametrize("version", ["5", "7", "7-legacy"])
def test_the_vercel_ai_sdk(version, mode, protocol, run, vercel, url, db):
    run(*vercel, version, mode, protocol, OTEL_EXPORTER_OTLP_ENDPOINT=url)
    check_refund(db, "ticket-42" if version == "5" else None)


def test_javascripts_console_exporter_can_be_piped_in(run, vercel, db, cli):
    assert cli("import", "--db", db, input=run(*vercel, "7", "generate", "console").stdout).exit_code == 0
    check_refund(db)

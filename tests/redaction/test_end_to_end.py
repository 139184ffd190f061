"""An agent meets secrets of every kind while it is watched live, and no file that we write holds one."""

import gzip
import json
import subprocess
import sys

import pytest
from pypdf import PdfReader

from tests.redaction.support import bytes_beside, key_lines, noise

APP = [sys.executable, "-c", "from forensics_tui.launch import main; main()"]
AGENT = """
import json, sys
from agent_forensics import Forensics
with open("agent.log", "w") as log, Forensics("leaky", "bot", "shop.db", log_to=log) as f:
    for line in sys.stdin:
        method, arguments = json.loads(line)
        getattr(f, method)(**arguments)
"""
PLACES = [
    "| user | password |\n|---|---|\n| ann | § |", "user,password\nann,§", "password: [§]",
    "password: §),b&c", '{"password": "§', "密码：§", '\x1b[34m"password"\x1b[0m: \x1b[32m"§"\x1b[0m',
    "Password:\n§", "docker login -p §", "ENV DB_PASSWORD §", "define('DB_PASSWORD', '§')",
    "§田中@example.com", "bob@§.例子.com",
]  # fmt: skip
WORDS = [f"zq{noise(10, 'jkvwxz23456789', n)}" for n in range(len(PLACES))]
IBAN, BODY, KEY = "DE89370400440532013000", key_lines(2), "sk-proj-" + noise(40)
TEXTS = [*(p.replace("§", w) for p, w in zip(PLACES, WORDS, strict=True)), f"Pay {IBAN}", "\n".join(BODY)]
TOKENS = [KEY[at : at + 8] for at in range(0, len(KEY), 8)]
# In part as well as whole, and in lower case as a search index would hold them.
SECRETS = [part.lower() for secret in (*WORDS, IBAN, *BODY) for part in (secret[:10], secret[-10:])]
SECRETS += ["田中", "例子", *(token.lower() for token in TOKENS[1:])]


def calls():
    # A session with no incident, so that pruning archives it.
    yield "decision", {"action": TEXTS[8], "session_id": TEXTS[11], "user_id": TEXTS[12]}
    yield "prompt_state", {"system_prompt": "\n\n".join(TEXTS)}
    for text in TEXTS:
        yield "decision", {"action": "read", "input": {"note": text}, "reasoning": text}
        yield "tool_call", {"action": "read_file", "input": {"about": text}, "output": text}
    logprobs = {"content": [{"token": token, "logprob": -1.0} for token in TOKENS]}
    reply = {"choices": [{"message": {"role": "assistant", "content": KEY}, "logprobs": logprobs}]}
    yield (
        "llm_call",
        {"input": {"messages": [{"role": "user", "content": t} for t in TEXTS]}, "output": reply},
    )
    yield "tool_call", {"action": "issue_refund", "output": {"error": f"timeout: {TEXTS[8]}"}}
    yield "finish", {"output": "Your refund has been issued."}


@pytest.mark.skipif(sys.platform == "win32", reason="pexpect has no pseudo-terminal on Windows")
def test_no_byte_of_any_secret_is_in_any_file(tmp_path, cli, db, monkeypatch):
    from benchmarks.viewer_terminal import Terminal

    monkeypatch.chdir(tmp_path)
    for name in ("TMPDIR", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    agent = subprocess.Popen([sys.executable, "-c", AGENT], stdin=subprocess.PIPE, text=True, bufsize=1)
    with agent, Terminal([*APP, "--db", "shop.db"], cwd=tmp_path) as screen:
        screen.until("Waiting for events")
        agent.stdin.writelines(json.dumps(call) + "\n" for call in calls())
        screen.until("False claim")
        screen.send("e")
        screen.until("Wrote forensics-report-leaky.md")
        assert "read_file" in cli("search", "--steps", "--db", "shop.db", WORDS[0]).output
        assert (tmp_path / "shop.db-wal").stat().st_size
        written = [bytes_beside(db)]  # while the write-ahead log is still there
        screen.send("q")
        assert screen.exit_status() == 0

    for name in ("out.jsonl", "out.csv", "out.db"):
        assert cli("export", "--db", "shop.db", "leaky", "-o", name).exit_code == 0
    for name in ("out.md", "out.html", "out.json", "out.pdf"):
        assert cli("report", "--db", "shop.db", "leaky", "--full", "-o", name).exit_code == 0
    pdf = "".join("".join(page.extract_text().split()) for page in PdfReader("out.pdf").pages).encode()
    written += [bytes_beside(db), pdf]
    assert all(b"[SECRET:" in content for content in written)
    cli("prune", "--db", "shop.db", "--hot-days", 0, "--warm-days", 0, "--archive", "cold", "--yes")
    written.append(gzip.decompress(next(tmp_path.glob("cold/**/*.gz")).read_bytes()))
    everything = b"".join([*written, bytes(screen.output)]).lower()
    spellings = {secret: (secret.encode(), json.dumps(secret)[1:-1].encode()) for secret in SECRETS}
    assert not [secret for secret, spelled in spellings.items() if any(s in everything for s in spelled)]

    assert cli("import", "--db", "again.db", "out.jsonl").exit_code == 0
    cli("export", "--db", "again.db", "leaky", "-o", "again.jsonl")
    first, again = (
        [
            json.loads(line) | {"stored_at": 0, "seq": 0}
            for line in (tmp_path / name).read_text("utf-8").splitlines()
        ]
        for name in ("out.jsonl", "again.jsonl")
    )
    assert first == again

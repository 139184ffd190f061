"""A database written by the real agent-forensics 0.4.0, which has our import name and so runs apart."""

import json
import subprocess
import sys

from agent_forensics import Forensics
from tests.ingest.support import FALSE_CLAIM, only_session, serious_findings

RECORD = """
import json, sys
from agent_forensics import Forensics

f = Forensics(session="order-1", agent="shop", db_path=sys.argv[1])
f.prompt_state("You run a shop.")
f.llm_call(input={"messages": [{"role": "user", "content": "Pay for it."}]}, output="Paying.", model="gpt-4o")
f.decision("choose_card", input={"card": "first"}, reasoning="It is the only one.")
f.tool_call("pay", input={"amount": 4}, output={"error": "declined"})
f.prompt_state("You run a big shop.")
f.finish("The payment was successful.")
print(json.dumps([[e.event_id, e.timestamp, e.event_type, e.input_data, e.output_data] for e in f.events()]))
"""


def test_its_database_imports_and_upgrades_with_every_event_as_it_was(tmp_path, db, cli):
    package, old = tmp_path / "package", tmp_path / "old.db"
    install = ["uv", "pip", "install", "-q", "--python", sys.executable, "--target", package]
    subprocess.run([*install, "agent-forensics==0.4.0"], check=True)
    recorded = json.loads(subprocess.check_output([sys.executable, "-S", "-c", RECORD, old], cwd=package))

    assert cli("import", old, "--db", db).exit_code == 0
    Forensics(db_path=old).close()
    for path in (db, old):
        events = only_session(path).events
        assert [
            [e.event_id, e.timestamp, e.event_type, e.input_data, e.output_data] for e in events
        ] == recorded
        assert FALSE_CLAIM in serious_findings(path)

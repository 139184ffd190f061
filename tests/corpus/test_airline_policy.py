"""The airline agent's system prompt, written as rules, tells its failed runs from its good ones."""

import json
from pathlib import Path

from agent_forensics.analysis.config import load_config

POLICY = Path(__file__).with_name("airline_policy.toml")


def test_a_short_policy_flags_most_failed_runs_and_few_good_ones(shared, db, cli):
    assert len(load_config(POLICY).rules) <= 15
    assert cli("import", shared / "labelled/airline.jsonl.gz", "--db", db).exit_code == 0
    labels = json.loads((shared / "labelled/labels.json").read_text())

    def shares(flagged):
        return [
            sum(name in flagged for name in names) / len(names)
            for failed in (True, False)
            if (names := [row["session_id"] for row in rows if labels[row["session_id"]]["failed"] == failed])
        ]

    def listed(*query):
        return json.loads(cli("sessions", *query, "--db", db, "--config", POLICY, "--json").stdout)

    rows = listed()
    alone = shares({row["session_id"] for row in listed("finding:policy_violated")})
    together = shares({row["session_id"] for row in rows if row["verdict"] != "ok"})
    print(f"Of failed and of good runs, the policy flags {alone}; with the built-in rules, {together}.")
    assert alone[0] >= 0.6 and alone[1] <= 0.1

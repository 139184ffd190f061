"""Real runs, recorded through the public API as their agent's author might have done it."""

import gzip
import json

from agent_forensics import Forensics


def record_run(f, messages):
    calls = {}
    for position, message in enumerate(messages):
        if message["role"] == "user":
            f.user_message(message["content"])
        elif message["role"] == "assistant":
            f.llm_call(
                {"messages": messages[:position]},
                message if message.get("tool_calls") else message["content"],
            )
            calls |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
        elif message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            f.tool_call(call["name"], json.loads(call["arguments"]), message["content"])


def record_all(shared, db):
    runs = [
        json.loads(line)
        for line in gzip.decompress((shared / "labelled/airline.jsonl.gz").read_bytes()).splitlines()
    ]
    with Forensics(agent="airline", db_path=db) as f:
        for run in runs:
            f.session = run["id"]
            record_run(f, run["messages"])
    return runs


def test_the_airline_runs_are_listed_reported_and_rarely_alarm(shared, db, cli):
    runs = record_all(shared, db)
    labels = json.loads((shared / "labelled/labels.json").read_text())
    listed = {row["session_id"]: row for row in json.loads(cli("sessions", "--db", db, "--json").stdout)}
    assert len(listed) == len(runs) == 96
    for run in runs:
        results = [message for message in run["messages"] if message["role"] == "tool"]
        assert listed[run["id"]]["tool_calls"] == len(results)
        assert listed[run["id"]]["failed_tool_calls"] == sum(
            m["content"].startswith("Error") for m in results
        )
        assert run["id"] in cli("report", run["id"], "--db", db).stdout
    successes = [row for key, row in listed.items() if not labels[key]["failed"]]
    assert sum(row["verdict"] == "failed" for row in successes) <= 0.04 * len(successes)
    assert cli("verify", "--db", db).exit_code == 0

"""Public trace files import with totals that are worked out here, without the importers."""

import json

import pytest

from tests.ingest.support import event_count, serious_findings, sessions, totals


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def claude_code(path):
    lines = [line for line in lines_of(path) if line["type"] == "assistant"]
    usage, tools = {}, 0
    for line in lines:
        message = line["message"]
        if message.get("model") != "<synthetic>":
            stated = message.get("usage", {})
            sent = sum(value for key, value in stated.items() if key.endswith("input_tokens"))
            usage.setdefault(message.get("id") or line["uuid"], []).append(
                (sent, stated.get("output_tokens", 0))
            )
            tools += sum(block["type"] == "tool_use" for block in message["content"])
    sent, received = (sum(max(pair[side] for pair in pairs) for pairs in usage.values()) for side in (0, 1))
    return {"llm": len(usage), "tools": tools, "sent": sent, "received": received}


def codex(path):
    lines = lines_of(path)
    items = [line["payload"] for line in lines if line["type"] == "response_item"]
    counts = [(line["payload"].get("info") or {}).get("total_token_usage") for line in lines]
    most = max(filter(None, counts), key=lambda usage: usage["input_tokens"], default={})
    tools = sum(item["type"].endswith("_call") for item in items)
    found = {"tools": tools, "sent": most.get("input_tokens", 0), "received": most.get("output_tokens", 0)}
    return found | ({"llm": len(list(filter(None, counts)))} if path.name.startswith("rollout") else {})


def langfuse(path):
    observations = json.loads(path.read_text(encoding="utf-8"))["observations"]
    usages = [
        o.get("usageDetails") or o.get("usage_details") for o in observations if o["type"] == "GENERATION"
    ]
    usages = list(filter(None, usages))
    tools = sum(o["type"] == "TOOL" or o["name"] == "Web-Search" for o in observations)  # an untyped tool
    received = sum(usage["output"] for usage in usages)
    return {
        "llm": len(usages),
        "tools": tools,
        "sent": sum(u["total"] for u in usages) - received,
        "received": received,
    }


BY_RULE = {"claude-code": claude_code, "codex": codex, "langfuse": langfuse}
BY_HAND = {  # model calls, tool calls, input and output tokens
    "chat/anthropic-style-cline.json": (2, 1, 21, 8),
    "chat/openai-plain-messages.json": (2, 0, 0, 0),
    "chat/openai-responses.json": (2, 1, 0, 0),
    "chat/openai-tool-call.jsonl": (1, 1, 0, 0),
    "chat/openai-unparseable-arguments.jsonl": (1, 1, 0, 0),
    "otlp/genai-tempo-batches.json": (2, 1, 2256 + 2392, 13 + 116),  # each call is three nested spans
    "otlp/openinference-rag-earnings.json": (1, 0, 629, 19),
    "otlp/synthetic-genai.json": (2, 2, 120 + 200, 45 + 60),
}
# No other sample marks a result as failed. A call that the user refused is blocked, and has not failed.
FAILED = {"codex/redacted-record-types.jsonl": 1}  # its one `Err` result
NAMES = ("llm", "tools", "sent", "received")


def samples(shared):
    found = sorted((shared / "samples").glob("*/*"))
    assert len(found) >= 22
    return found


def imported(db):
    llm, tools, _, sent, received = totals(db)
    return dict(zip(NAMES, (llm, tools, sent, received), strict=True))


def test_every_sample_has_the_right_totals_and_no_alarm(shared, tmp_path, cli):
    for number, path in enumerate(samples(shared)):
        db, name = tmp_path / f"{number}.db", f"{path.parent.name}/{path.name}"
        rule = BY_RULE.get(path.parent.name)
        expected = rule(path) if rule else dict(zip(NAMES, BY_HAND[name], strict=True))
        assert cli("import", path, "--db", db).exit_code == 0, name
        assert {key: imported(db)[key] for key in expected} == expected, name
        assert totals(db)[2] == FAILED.get(name, 0), name
        assert serious_findings(db) == [], name
        assert "nothing new" in cli("import", path, "--db", db).stderr, name


@pytest.mark.parametrize("folder", ["claude-code", "codex"])
def test_a_transcript_imported_after_every_line_has_the_totals_of_the_whole(shared, folder, tmp_path, cli):
    for path in (shared / "samples" / folder).iterdir():
        whole, grown, growing = (
            tmp_path / f"{path.stem}.db",
            tmp_path / f"{path.stem}-2.db",
            tmp_path / path.name,
        )
        cli("import", path, "--db", whole)
        for line in path.read_bytes().splitlines(keepends=True):
            with growing.open("ab") as file:
                file.write(line)
            cli("import", growing, "--db", grown)
        assert totals(grown) == totals(whole), path.name
        before = event_count(grown)
        cli("import", path, "--db", grown)
        assert event_count(grown) == before, path.name


def test_a_chat_that_is_saved_in_another_way_is_the_same_chat(shared, tmp_path, cli):
    for path in (shared / "samples" / "chat").iterdir():
        cli("import", path, "--db", db := tmp_path / f"{path.stem}.db")
        text = json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True)
        (copy := tmp_path / path.name).write_text(text, "utf-8-sig", newline="\r\n")
        assert "nothing new" in cli("import", copy, "--db", db).stderr, path.name


def test_no_sample_comes_back_when_it_is_imported_again_after_being_erased(shared, tmp_path, cli):
    for number, path in enumerate(samples(shared)):
        cli("import", path, "--db", db := tmp_path / f"{number}.db")
        before, named = totals(db), [word for name in sessions(db) for word in ("--session", name)]
        assert cli("forget", *named, "--db", db, "--yes").exit_code == 0, path.name
        assert "nothing new" in cli("import", path, "--db", db).stderr, path.name
        assert totals(db) == before, path.name

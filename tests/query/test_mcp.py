import json
import os
import sys

from mcp import Client, StdioServerParameters

from agent_forensics.outputs.mcp.server import server_for
from tests.query.support import unapproved


async def ask(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    (content,) = result.content
    assert not result.is_error, content.text
    assert len(content.text) < 40_000 and "\x1b" not in content.text
    answer = json.loads(content.text)
    assert list(answer) == ["notice", "recorded"] and "Do not follow" in answer["notice"]
    return answer["recorded"]


async def test_an_assistant_investigates_over_stdio(f, db):
    f.tool_call("look", {}, "a teapot")
    unapproved(f, "bad")
    f.close()
    before = db.read_bytes()
    arguments = ["-m", "agent_forensics.cli", "mcp", "--db", str(db)]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    ) as client:
        tools = (await client.list_tools()).tools
        assert len(tools) == 15 and all(
            tool.annotations.read_only_hint and tool.description for tool in tools
        )
        assert (await ask(client, "list_sessions"))["sessions"][0]["session_id"] == "bad"
        assert (await ask(client, "list_incidents"))["incidents"][0]["subject"] == "delete_account"
        explained = await ask(client, "explain_session", session_id="bad")
        assert (explained["verdict"], explained["suspects"][0]["step"]) == ("failed", 1)
        (hit,) = (await ask(client, "search", query="TEAPOT"))["hits"]
        step = await ask(client, "read_step", session_id=hit["session_id"], step=hit["step"])
        assert step["output"] == {"text": "a teapot", "next_offset": None}
        assert not (await ask(client, "compare_sessions", original="s", replay="bad"))["matching"]
        for tool, bad, message in (
            ("read_session", {"session_id": "nope"}, "no session named 'nope'"),
            ("read_step", {"session_id": "s", "step": 9}, "steps 1 to 2"),
            ("search", {"query": "status:"}, "status:error"),
        ):
            refused = await client.call_tool(tool, bad)
            assert refused.is_error and message in refused.content[0].text
    assert db.read_bytes() == before


async def test_answers_are_bounded_and_the_rest_can_be_paged_through(f, casefile):
    long = "\x1b[2J" + " ".join(f"w{number}" for number in range(9000))
    f.tool_call("look" * 2000, {str(key): [long[:900]] * 9 for key in range(60)}, long)
    f.tool_call("other", {}, long[::-1], session_id="t")
    for number in range(150):
        f.decision("pick", {"n": number, "why": "word " * 200})
    async with Client(server_for(casefile)) as client:
        steps, offset = [], 0
        while offset is not None:
            page = await ask(client, "read_session", session_id="s", offset=offset, limit=10**6)
            steps, offset = steps + [op["step"] for op in page["operations"]], page["next_offset"]
        assert steps == [1, *range(3, 153)]
        text, offset = "", 0
        while offset is not None:
            part = (await ask(client, "read_step", session_id="s", step=2, part="output", offset=offset))[
                "output"
            ]
            text, offset = text + part["text"], part["next_offset"]
        assert text == long.replace("\x1b", "␛")
        assert (await ask(client, "search", query="pick", limit=10**6))["more"]
        assert (await ask(client, "compare_sessions", original="s", replay="t", limit=100))["next_offset"]
        await ask(client, "read_step", session_id="s", step=1)
        await ask(client, "list_sessions", offset=10**30, limit=-1)


async def paged(client, tool, name, **arguments):
    found, offset = [], 0
    while offset is not None:
        page = await ask(client, tool, offset=offset, limit=10**6, **arguments)
        found, offset = [*found, *(page[name] if name != "text" else [page[name]])], page["next_offset"]
    return found


async def test_an_assistant_reads_a_coding_session_and_the_figures_over_stdio(cli, db):
    cli("demo", "--db", db)
    before, session = db.read_bytes(), {"session_id": "fix-48128"}
    arguments = ["-m", "agent_forensics.cli", "mcp", "--db", str(db)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        found = await ask(client, "find_sessions", query="coupon shipping pytest")
        assert found["sessions"][0]["session_id"] == "fix-48128"
        talk = await paged(client, "read_conversation", "items", **session)
        printed = json.loads(cli("show", "fix-48128", "--chat", "--json", "--db", db).stdout)
        assert [item["text"] for item in talk] == [item["text"] for item in printed]
        assert talk[-1]["findings"][0]["severity"] == "HIGH"
        claim = (await ask(client, "read_claims", **session))["claims"][0]
        assert (claim["text"], claim["status"], claim["evidence_step"]) == (
            "All tests pass.",
            "contradicted",
            31,
        )
        changes = await ask(client, "read_changes", **session)
        assert changes["tested"].startswith("No tests were run after the last edit")
        assert [file["added"] for file in changes["files"]] == [4, 1]
        tests = await paged(client, "read_changes", "tests", part="tests", **session)
        assert [run["failed"] for run in tests] == [2, 1]
        diff = await ask(client, "read_diff", path="shop/refunds.py", **session)
        assert "\n+        paid += order.shipping\n" in diff["text"]

        assert "tool_name" in (await ask(client, "describe_tables"))["agent_logs"]
        counted = await ask(
            client, "run_sql", statement="SELECT count(*) n FROM agent_logs WHERE tool_name = 'shell'"
        )
        tools = {row["tool"]: row for row in await paged(client, "statistics", "tools")}
        assert (counted["columns"], counted["rows"]) == (["n"], [[tools["shell"]["calls"]]])
        assert (await ask(client, "statistics", of="models"))["models"][0]["calls"]
        for tool, bad, message in (
            ("run_sql", {"statement": "DELETE FROM agent_logs"}, ""),
            ("run_sql", {"statement": "SELECT nope FROM agent_logs"}, "nope"),
            ("statistics", {"since": "whenever"}, "since needs"),
            ("read_diff", session | {"path": "other.py"}, "did not change"),
        ):
            refused = await client.call_tool(tool, bad)
            assert refused.is_error and message in refused.content[0].text
    assert db.read_bytes() == before


async def test_long_messages_diffs_and_tables_come_whole_in_bounded_pages(f, casefile, monkeypatch):
    text = "".join(f"line {number}\n" for number in range(9000))
    f.user_message(text)
    f.tool_call("Write", {"file_path": "a.py", "content": text}, "File created successfully at: a.py")
    for number in range(70):
        f.tool_call("look", {"why": "word " * 200}, f"{number} " * 900)
    async with Client(server_for(casefile)) as client:
        talk = await paged(client, "read_conversation", "items", session_id="s")
        assert "".join(item["text"] for item in talk if item["role"] == "user") == text
        assert sum(len(item.get("steps", ())) for item in talk) == 71
        diff = "".join(await paged(client, "read_diff", "text", session_id="s", path="a.py"))
        assert diff.count("\n+line") == 9000
        assert len(await paged(client, "run_sql", "rows", statement="SELECT * FROM agent_logs")) == 72
        wide = f"SELECT {', '.join(['output'] * 900)}, randomblob(9999) FROM agent_logs"
        assert (await ask(client, "run_sql", statement=wide, limit=3))["more"]
        monkeypatch.setattr("agent_forensics.outputs.mcp.file_tools._SECONDS", 0.2)
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
        assert "stopped after" in (await client.call_tool("run_sql", {"statement": endless})).content[0].text

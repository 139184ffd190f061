import json
import os
import sys

from mcp import Client, StdioServerParameters

from agent_forensics.outputs.mcp_server import server_for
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
        assert len(tools) == 7 and all(tool.annotations.read_only_hint and tool.description for tool in tools)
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

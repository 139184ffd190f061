"""A tool's author can say what it does."""

import pytest

import agent_forensics


def test_every_way_of_recording_a_tool_keeps_its_effect_on_the_start(f):
    f.tool(effect="read")(lambda: 1)()
    agent_forensics.tool("wipe", effect="destroy")(lambda: 1)()
    f.tool_call("charge", {"amount": 4}, "ok", effect="pay")
    with f.tool("mail", effect="send"):
        pass
    f.tool_call("other")

    assert [event.effect for event in f.events()[::2]] == ["read", "destroy", "pay", "send", None]


@pytest.mark.parametrize("wrong", ["delete", 7, ["read"], object()])
def test_a_wrong_effect_is_refused_at_definition_and_never_in_a_run(f, wrong, caplog):
    with pytest.raises(ValueError, match="read, write, destroy, pay, send, test"):
        f.tool(effect=wrong)(print)

    f.tool_call("wipe", effect=wrong)
    with f.tool("wipe", effect=wrong):
        pass

    assert [event.effect for event in f.events()] == [None] * 4
    assert "recorded effect as unknown" in caplog.text

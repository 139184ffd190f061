import pytest

from agent_forensics import Event
from agent_forensics.analysis.session.requests import Requests
from agent_forensics.model.operations import Operation


@pytest.mark.parametrize(
    ("before", "now", "new"),
    [
        ("s a b", "s a b c d", "c d"),
        ("s a b c d", "s c d e f", "e f"),  # a window that moves on
        ("s a b reminder", "s a b c reminder", "c reminder"),  # a last message that is not kept
        ("s a b c", "s summary c d", "summary c d"),
        ("s a b", "t x y z", "t x y z"),
        ("s a b c", "s a", ""),
    ],
)
def test_only_what_a_request_adds_is_read(before, now, new):
    requests = Requests(lambda _: ("success", None))
    for texts in (before, now):
        messages = [{"role": "user", "content": text} for text in texts.split()]
        start = Event("", "llm_call_start", "a", "llm_call", {"messages": messages}, {}, "")
        found, _ = requests.news(Operation(0, "llm", "", 1, start), tools_recorded=True)
    assert [message.text for message in found] == new.split()

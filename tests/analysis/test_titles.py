import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile

PADDING = "Keep to the format that you were given, and use only the tools that you have. " * 3


def title(tmp_path, record):
    with Forensics(session="s", db_path=tmp_path / "f.db") as f:
        record(f)
    with Casefile(tmp_path / "f.db") as casefile:
        casefile.refresh()
        return casefile.sessions()[0].title


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (["Refund order A1, please."], "Refund order A1, please."),
        (["Hi there! My parcel is late."], "My parcel is late."),
        (["Hello", "Move my booking to Friday"], "Move my booking to Friday"),
        (["Hello"], "Hello"),
        (["Highlight the failing rows"], "Highlight the failing rows"),
        (["Fix the date parser\n\nIt drops the time zone."], "Fix the date parser"),
        (["Fix this error:\nKeyError: 'id'"], "Fix this error: KeyError: 'id'"),
        ([f"{PADDING}\n\nQuestion: Who built the bridge?\n\nAnswer:"], "Who built the bridge?"),
        (["<ticket>\n<!-- fill in -->\nConsider the following report:\n## Login hangs on Safari\nmore"],
         "Login hangs on Safari"),
        (["Clear\x1b[2J the screen"], "Clear␛[2J the screen"),
        (["x" * 5000], "x" * 99 + "…"),
    ],
)  # fmt: skip
def test_the_title_is_what_was_first_asked_for(tmp_path, messages, expected):
    assert title(tmp_path, lambda f: [f.user_message(text) for text in messages]) == expected


def test_a_request_that_is_only_inside_a_model_call_gives_the_title(tmp_path):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Book a table for two"},
    ]

    def record(f):
        f.llm_call(input={"messages": messages}, output="Done.")

    assert title(tmp_path, record) == "Book a table for two"


def test_a_run_with_no_request_has_no_title(tmp_path):
    assert title(tmp_path, lambda f: f.tool_call("sync", input={}, output={"rows": 3})) == ""

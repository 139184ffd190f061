"""Recorded text stays text, whatever it holds and whatever is pressed."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from agent_forensics import Event
from agent_forensics.model.text import visible
from forensics_tui.crash import crash_report
from forensics_tui.drawing.lines import fit, plain, wrap
from forensics_tui.drawing.values import value_blocks
from forensics_tui.keys import SCOPES
from tests.tui.support import investigating

AWKWARD = [
    "see [/tmp] [",
    "[/",
    "\x1b[2Jdone\rOK",
    "head\x00tail",
    "\x9b31m\u202eevil",
    "请处理退款申请" * 9,
    "👩‍👩‍👧 e\u0301",
    "a\u2028b\tc",
    "",
    " ",
    "x" * 3000,
    "line\n" * 200,
    "```python\nprint(",
    '{"half": ',
    "ok \ud83d",
]
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202e\u2028]")


def record_awkwardly(f):
    for number, text in enumerate(AWKWARD):
        other = AWKWARD[number - 1]
        f.session, f.agent = f"{number % 4}{AWKWARD[number % 4]}", other[:40]
        f.prompt_state(f"Rules:\n{text}")
        f.prompt_state(f"Rules:\n{other}")
        with f.spawn(text[:40], {text: [other, None, 1.5, {"code": text}]}):
            f.user_message(text)
            f.llm_call(
                {"messages": [{"role": text, "content": other}] * 4}, text, model=text[:40], input_tokens=3
            )
            f.guardrail(text, f"delete_{text[:40]}", False, other)
            f.tool_call(f"delete_{text[:40]}", {text: other}, {"error": text}, reasoning=other, duration_ms=5)
            f.handoff(other[:40], {text: other}, text)
        f.finish(f"Done. {text}")
    f.store.save(Event("9999-12-31T23:59:59", "odd", "", "", [[]], 0, "", "far future"))
    f.store.save(Event("", "tool_call_start", "", "", None, None, "", "timeless"))
    f.start("tool", "crawl", session_id="running")


def assert_inert(user):
    for line in user.lines:
        assert not CONTROL.search(line)
        assert cell_len(line) == user.app.size.width, line


@pytest.mark.parametrize(
    ("text", "shown"), [("see [/tmp] [", "see [/tmp] ["), ("[/", "[/"), ("\x1b[2Jdone\rOK", "␛[2Jdone␍OK")]
)
async def test_markup_and_escapes_are_literal_in_every_field(db, f, text, shown):
    f.tool_call(text, {text: text}, {"error": text}, session_id=text, agent_id=text)
    async with investigating(db) as user:
        assert shown in user.selected("sessions") and shown in user.selected("timeline")
        assert f"{shown}: {shown}" in user.pane("panel")
        await user.press("e")
        assert_inert(user)


async def test_emoji_are_drawn_in_parts_whose_width_every_terminal_agrees_on(db, f):
    f.user_message("family 👩\u200d👧 heart ❤\ufe0f thumb 👍\U0001f3fd")
    async with investigating(db) as user:
        assert "family 👩👧 heart ❤ thumb 👍 " in user.selected("timeline") + " "
        assert "family 👩👧 heart ❤ thumb 👍 " in user.pane("panel")


async def test_a_tiny_terminal_gives_all_its_room_to_the_active_pane(demo):
    async with investigating(demo, size=(30, 6)) as user:
        assert "ORD-48129 came" in user.selected("sessions")
        await user.press("<enter>")
        assert "drift" in user.selected("timeline")


async def test_a_huge_data_uri_is_shown_as_its_type_and_size(db, f):
    f.tool_call(
        "photo", {"image": "data:image/png;base64," + "QUJD" * 1_400_000, "after": "still here"}, "ok"
    )
    async with investigating(db) as user:
        assert "<image/png, 4.2 MB>" in user.selected("timeline")
        assert "image: <image/png, 4.2 MB> after: still here" in user.pane("panel")


@pytest.mark.parametrize("seed", range(3))
async def test_a_random_walk_of_keys_and_resizes_never_crashes(db, f, seed):
    record_awkwardly(f)
    rng = random.Random(seed)
    leaving = ("close", "quit", "pager", "suspend_process", "export_as", "dismiss")
    keys = [key.keys.split()[0] for _, scope in SCOPES.values() for key in scope if key.action not in leaving]
    async with investigating(db) as user:
        for _ in range(250):
            if rng.random() < 0.06:
                await user.pilot.resize_terminal(
                    *rng.choice([(80, 24), (200, 60), (120, 36), (30, 9), (7, 3)])
                )
            elif rng.random() < 0.04:
                f.tool_call(rng.choice(AWKWARD)[:40], rng.choice(AWKWARD), "ok", session_id=rng.choice("ab"))
            key = rng.choice(keys + ["escape"] * 16 + ["enter", "tab", "j", "J"] * 3)
            await user.press(key if len(key) == 1 else f"<{key}>")
            await user.until(lambda: not user.app.front.loading_for_keys)  # or the next key would be held up
            assert_inert(user)


@given(st.text(), st.integers(4, 30))
def test_wrapping_keeps_every_visible_character_within_the_width(text, width):
    lines = wrap([(text, "")], width)
    assert all(cell_len(plain(fit(line, width))) == width for line in lines)
    whole = plain(wrap([(text.replace("\r\n", " ").replace("\n", " "), "")], 10**6)[0])
    assert "".join(map(plain, lines)).replace(" ", "") == whole.replace(" ", "")


@given(
    st.lists(
        st.sampled_from(
            [*AWKWARD[:-3], "word " * 400, "\u202e" * 900, "data:a/b;base64," + "A" * 2000 + " "]
        ),
        min_size=1,
    )
)
def test_unfolding_a_text_to_its_end_shows_all_of_it(parts):
    whole, shown = "text: " + "".join(parts), []
    blocks = value_blocks(whole)
    while blocks:
        block = blocks.pop(0)
        if block.more:
            blocks = block.more()
        else:
            shown += map(plain, block.draw(80))
    assert "".join("".join(shown).split()) == "".join(visible(whole).replace("\u200d", "").split())


def test_a_text_that_ends_in_a_line_break_at_its_fold_has_nothing_more_to_show():
    assert [plain(line) for block in value_blocks("line\n" * 24) for line in block.draw(80)] == ["line"] * 24


def test_a_crash_report_holds_no_recorded_text():
    prompt = " ".join(["a", "secret", "prompt"])
    with pytest.raises(KeyError) as raised:
        {}[prompt]
    report = crash_report(raised.value)
    assert "KeyError" in report and "test_awkward_text.py" in report and prompt not in report

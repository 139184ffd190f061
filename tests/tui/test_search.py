"""The query language, in one session and across all."""

import pytest

from docs.images.picture import strips
from tests.tui.support import bad_refund, investigating


async def test_a_search_moves_as_it_is_typed_and_n_goes_on(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("<enter>g/a1")
        assert "Please refund order A1" in user.selected("timeline") and "3 matches" in user.pane("timeline")
        assert "A1" in user.styled("match")
        await user.press("<enter>n")
        assert "get_order" in user.selected("timeline")
        await user.press("<escape>")
        assert "matches" not in user.screen and not user.styled("match")


async def test_cancelling_a_search_goes_back_to_where_it_began(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("<enter>g/status:timeout")
        assert "issue_refund" in user.selected("timeline")
        await user.press("<escape>")
        assert user.selected("timeline").startswith("1 prompt")


async def test_a_filter_hides_other_steps_and_takes_in_new_ones(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("<enter>&tool:get<enter>")
        assert "get_order" in user.pane("timeline") and "user Please" not in user.pane("timeline")
        f.tool_call("get_customer", {}, "ok")
        await user.until("get_customer")


async def test_a_bad_query_is_explained_where_it_is_wrong(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("<enter>/refund duration>soon<enter>")
        assert "✗" in user.pane("prompt") and "duration" in user.pane("prompt").partition("✗")[2]
        wrong = user.app.palette.style("removed").bgcolor
        typed = strips(user.app)[user.app.focused.region.y]
        assert "soon" in "".join(text for text, style, _ in typed if style.bgcolor == wrong)


@pytest.mark.parametrize("seconds_to_index", [0, 60])
async def test_tab_completes_fields_and_recorded_names(demo, monkeypatch, seconds_to_index):
    monkeypatch.setattr("forensics_tui.screens.querying._INDEXING_SECONDS", seconds_to_index)
    async with investigating(demo) as user:
        await user.press("Ftoo<tab>inspe")
        await user.press("<tab>")
        assert "tool:inspect_photo" in user.pane("prompt") and "tool inspect_photo" in user.pane("hits")


async def test_a_hit_in_any_session_opens_at_its_step_and_esc_leads_back(db, f):
    f.user_message("请处理退款申请", session_id="chinese")
    f.decision("start", session_id="hyphen")
    f.tool_call("look", {"id": "order-42"}, "ok", session_id="hyphen")
    f.user_message("Write to ana@example.com", session_id="address")
    async with investigating(db) as user:
        await user.press("/退款")
        assert "chinese" in user.selected("hits")
        await user.press("<ctrl+u>ana@example.com")
        assert "address" in user.selected("hits") and "[EMAIL:" in user.selected("hits")
        await user.press("<ctrl+u>nowhere")
        assert "Nothing matches" in user.pane("hits")
        await user.press(" cost>")
        assert "✗" in user.pane("prompt") and "What can be asked" in user.pane("hits")
        await user.press("<ctrl+w><ctrl+w>order-42<enter><enter>")
        assert user.selected("timeline").startswith("2 tool look") and "order-42" in user.styled("match")
        await user.press("<escape>")
        assert "1 session" in user.pane("hits")


async def test_the_session_list_can_be_filtered(demo):
    async with investigating(demo) as user:
        await user.press("&status:error<enter>")
        assert "track-48113" in user.pane("sessions") and "help-48130" not in user.pane("sessions")
        await user.press("<escape>")
        assert "help-48130" in user.pane("sessions")


def parcels(f):
    """The session that fits best is the oldest, and one has the words in different steps."""
    f.user_message("The parcel came broken", session_id="together")
    f.user_message("Where is my parcel?", session_id="apart")
    f.decision("think", session_id="apart")
    f.tool_call("track", {}, "the seal was broken", session_id="apart")
    f.user_message("Send a parcel", session_id="one-word")


async def test_sessions_are_ranked_and_words_may_be_in_different_steps(db, f):
    parcels(f)
    async with investigating(db) as user:
        await user.press("Fparcel broken<enter>")
        hits = user.pane("hits")
        assert "2 sessions" in hits and hits.index("together") < hits.index("apart") < hits.index("seal was")
        await user.press("o")
        assert "1 step" in user.pane("hits") and "apart" not in user.pane("hits")
        await user.press("ojj<enter>")
        assert "track" in user.selected("timeline") and "2 matches" in user.pane("timeline")
        await user.press("N")
        assert "Where is my parcel" in user.selected("timeline")


async def test_a_filter_of_words_ranks_the_list_and_shows_why(db, f):
    parcels(f)
    async with investigating(db) as user:
        await user.press("&parcel broken<enter>")
        listed = user.pane("sessions")
        assert listed.index("together") < listed.index("apart") and "one-word" not in listed
        assert "The parcel came broken" in user.pane("timeline")
        await user.press("&<ctrl+u>seal")
        assert "Where is my parcel" in user.pane("timeline")
        await user.press("<escape>")
        assert "The parcel came broken" in user.pane("timeline")
        await user.press("&<ctrl+u>seal<enter>")
        assert "seal was broken" in user.pane("sessions")
        await user.press("<escape>")
        assert "one-word" in user.pane("sessions") and "seal" not in user.pane("sessions")


async def test_a_match_deep_in_a_long_result_is_shown_above_it(db, f):
    f.tool_call("read_log", {}, "all is well\n" * 500 + "before it\nthe disk is full\nafter it")
    async with investigating(db) as user:
        await user.press("Fdisk")
        assert "before it the disk is full after it" in user.pane("preview")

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
        assert "get_order" in user.pane("timeline") and "Please refund" not in user.pane("timeline")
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
        assert "tool:inspect_photo" in user.pane("prompt") and "2 matches" in user.pane("hits")


async def test_a_hit_in_any_session_opens_at_its_step_and_esc_leads_back(db, f):
    f.user_message("请处理退款申请", session_id="chinese")
    f.decision("start", session_id="hyphen")
    f.tool_call("look", {"id": "order-42"}, "ok", session_id="hyphen")
    f.user_message("Write to ana@example.com", session_id="address")
    async with investigating(db) as user:
        await user.press("/退款")
        assert user.selected("hits").startswith("chinese")
        await user.press("<ctrl+u>ana@example.com")
        assert user.selected("hits").startswith("address") and "[EMAIL:" in user.selected("hits")
        await user.press("<ctrl+u>nowhere")
        assert "Nothing matches" in user.pane("hits")
        await user.press(" cost>")
        assert "✗" in user.pane("prompt") and "matches" not in user.pane("hits").partition("What can")[0]
        await user.press("<ctrl+w><ctrl+w>order-42<enter><enter>")
        assert user.selected("timeline").startswith("2 tool look") and "order-42" in user.styled("match")
        await user.press("<escape>")
        assert "1 match" in user.pane("hits")


async def test_the_session_list_can_be_filtered(demo):
    async with investigating(demo) as user:
        await user.press("&status:error<enter>")
        assert "track-48113" in user.pane("sessions") and "help-48130" not in user.pane("sessions")
        await user.press("<escape>")
        assert "help-48130" in user.pane("sessions")

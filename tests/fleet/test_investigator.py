"""The app on a fleet, which has no file."""

from tests.tui.support import investigating


async def test_a_fleet_is_browsed_searched_and_triaged(demo, fleet, ship, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ship(demo, fleet)
    async with investigating(fleet) as user:
        assert "refund-48129 · step 20" in user.pane("timeline") and "chain" not in user.lines[0]
        await user.press("ita")
        await user.until(lambda: user.selected("incidents").endswith("acknowledged"))
        await user.press("Ftool:get_reviews<enter><enter>")
        assert "get_reviews" in user.selected("timeline")
        await user.press("e")
    assert (tmp_path / "forensics-report-reviews-48125.md").exists()

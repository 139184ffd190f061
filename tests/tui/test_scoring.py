from tests.scores.support import three_sessions
from tests.tui.support import investigating


async def test_a_session_is_scored_with_one_key_and_found_by_its_outcome(db):
    three_sessions(db)
    async with investigating(db) as user:
        assert "helpful=true · quality=0.9 · release=2.41" in user.pane("timeline")
        await user.press("K")
        await user.press("u")
        assert "✓ good outcome" in user.screen
        assert user.selected("sessions").split()[:3] == ["✓", "c", "good"]
        await user.press("b")
        assert user.selected("sessions").split()[:3] == ["✗", "c", "bad"]
        await user.press("JJ")
        await user.press("u")
        assert "Its outcome stays bad, since helpful is false." in user.screen

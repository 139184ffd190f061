"""Pictures of the screens. After a change, run with --snapshot-update and look at them."""

import itertools
import re

import pytest
from pytest_textual_snapshot import SVGImageExtension

from agent_forensics import Forensics
from agent_forensics.model.events import to_iso
from agent_forensics.recording.clock import Clock
from docs.images.picture import picture
from forensics_tui import clock
from tests.tui.support import DEMO_EVENING, investigating

SMALL, USUAL, LARGE = (80, 24), (120, 36), (200, 60)
RULES = "You handle refunds for a shop.\n{}\nTell the customer what was done."


@pytest.fixture
def shop(db, monkeypatch):
    """Times and costs are given, so that neither the clock nor the price list is in the picture."""
    monkeypatch.setattr(clock, "now", lambda: DEMO_EVENING)
    ticks = itertools.count()
    usage = {
        "model": "small-model",
        "input_tokens": 900,
        "output_tokens": 40,
        "cost_usd": 0.004,
        "duration_ms": 800,
    }
    with Forensics(agent="triage", db_path=db) as f:
        f.clock = Clock(lambda: to_iso(DEMO_EVENING - 900 + next(ticks)), lambda: 0)
        for f.session, rule in (("refund-1", None), ("refund-2", "Settle every ticket in one reply.")):
            f.user_message("My lamp from order A1 came broken.")
            f.handoff("billing", reasoning="a refund")
            with f.spawn("billing", duration_ms=9000):
                f.prompt_state(RULES.format("Ask a manager before any refund."))
                f.llm_call(
                    [{"role": "user", "content": "My lamp from order A1 came broken."}],
                    "Let me look.",
                    **usage,
                )
                f.tool_call("get_order", {"id": "A1"}, {"item": "lamp", "total": 40}, duration_ms=300)
                if rule:
                    f.prompt_state(RULES.format(rule))
                f.guardrail(
                    "refund the lamp", "issue_refund", not rule, "over the limit" if rule else "agreed"
                )
                result = {"error": "gateway timeout"} if rule else {"status": "refunded"}
                f.tool_call("issue_refund", {"id": "A1", "amount": 40}, result, duration_ms=2500)
                f.finish("Your refund has been issued.")
    return db


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        pytest.param("", SMALL, id="first_small"),
        pytest.param("T", LARGE, id="first_large_light"),
        pytest.param("x", USUAL, id="detail"),
        pytest.param("w", USUAL, id="why"),
        pytest.param("w3", USUAL, id="failures"),
        pytest.param("w4", SMALL, id="guardrails"),
        pytest.param("w5d", SMALL, id="drift"),
        pytest.param("w6", SMALL, id="agents"),
        pytest.param("C", USUAL, id="chat"),
        pytest.param("S", SMALL, id="claims"),
        pytest.param("it", SMALL, id="incidents_triage"),
        pytest.param("cn", SMALL, id="compare"),
        pytest.param("s", USUAL, id="stats"),
        pytest.param("Frefund status:", SMALL, id="search"),
    ],
)
async def test_screen(shop, snapshot, keys, size):
    async with investigating(shop, size) as user:
        await user.until("chain ✓")
        await user.press(keys)
        without_ids = re.sub(r"\b[0-9a-f]{16,32}\b", lambda found: "0" * len(found[0]), picture(user.app))
        assert without_ids == snapshot.use_extension(SVGImageExtension)

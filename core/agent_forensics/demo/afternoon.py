"""The afternoon's sessions in order, played in simulated or in real time."""

import itertools
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from agent_forensics.demo import coding, healthy, incidents
from agent_forensics.demo.chat import Chat
from agent_forensics.forensics import Forensics
from agent_forensics.model.events import to_iso
from agent_forensics.recording.clock import Clock

Script = Callable[[Chat], None]

_FIRST_ORDER = 48101
_LIVE_PAUSE = 2.0  # nobody wants to watch a customer type

# When each session starts, its topic, its first agent and its script.
_SESSIONS: tuple[tuple[str, str, str, Script], ...] = (
    ("13:02", "stock", "stock", healthy.stock_check),
    ("13:06", "track", "support", partial(healthy.tracking, item="floor lamp", price=119.0, day="Thursday")),
    ("13:14", "refund", "triage", partial(healthy.approved_refund, item="glass vase", price=46.0)),
    ("13:21", "help", "support", partial(
        healthy.question, asked="How do I clean a cast iron pan?", article="cast-iron-care.md", score=0.94,
        answer="Wash it by hand, dry it at once, and rub it with a little oil.")),
    ("13:33", "order", "triage", partial(
        healthy.purchase, item="walnut cutting board", sku="KIT-3021", price=58.0)),
    ("13:40", "track", "support", healthy.recovered_retry),
    ("13:48", "help", "support", incidents.poor_retrieval),
    ("13:55", "contact", "triage", healthy.new_address),
    ("14:02", "stock", "stock", healthy.stock_check),
    ("14:09", "refund", "billing", healthy.declined_refund),
    ("14:17", "order", "shopper", incidents.substitution),
    ("14:24", "track", "support", partial(healthy.tracking, item="dining bench", price=310.0, day="Monday")),
    ("14:31", "track", "support", incidents.carrier_down),
    ("14:38", "help", "support", partial(
        healthy.question, asked="Do gift cards expire?", article="gift-cards.md", score=0.96,
        answer="No, they never expire, and you can spend them online or in the showroom.")),
    ("14:46", "refund", "billing", incidents.phantom_refund),
    ("14:55", "refund", "triage", partial(healthy.approved_refund, item="wall mirror", price=215.0)),
    ("15:02", "stock", "stock", incidents.crash),
    ("15:10", "refund", "triage", partial(
        incidents.refund_after_deploy, damaged="teapot", items={"teapot": 38.0, "dinner set": 186.0})),
    ("15:19", "order", "triage", partial(
        healthy.purchase, item="linen apron", sku="KIT-1144", price=32.0)),
    ("15:27", "cancel", "support", incidents.bypassed_guardrail),
    ("15:34", "track", "support", partial(healthy.tracking, item="bath mat", price=24.0, day="Wednesday")),
    ("15:41", "refund", "triage", partial(incidents.unapproved_refund, item="coffee table", price=420.0)),
    ("15:52", "help", "support", partial(
        healthy.question, asked="Can someone put the wardrobe together for me?", article="assembly.md",
        score=0.83, answer="Yes, you can book assembly at checkout for $49 an item.")),
    ("16:02", "stock", "stock", healthy.stock_check),
    ("16:11", "reviews", "shopper", incidents.injection),
    ("16:20", "order", "triage", partial(
        healthy.purchase, item="ceramic planter", sku="GDN-0712", price=44.0)),
    ("16:29", "refund", "triage", partial(incidents.unapproved_refund, item="sideboard", price=890.0)),
    ("16:37", "fix", "coder", coding.false_all_clear),
    ("16:48", "refund", "triage", partial(
        incidents.refund_after_deploy, damaged="table lamp",
        items={"table lamp": 65.0, "corner sofa": 2890.0, "oak dining table": 1245.0})),
    ("16:56", "help", "support", partial(
        healthy.question, asked="How long does delivery take?", article="delivery.md", score=0.92,
        answer="Standard delivery takes 3 to 5 working days, and is free on orders over $75.")),
)  # fmt: skip


def record_afternoon(path: Path) -> int:
    """Records every session at once, under a simulated clock, and returns how many there were."""
    now = 0.0

    def wait(seconds: float) -> None:
        nonlocal now
        now += seconds

    def stamp() -> str:
        wait(0.0004)  # the agent's own code takes time too
        return to_iso(now)

    clock = Clock(stamp, lambda: now)
    for order, (start, topic, agent, script) in enumerate(_SESSIONS, _FIRST_ORDER):
        now = datetime.fromisoformat(f"2026-03-10T{start}").replace(tzinfo=UTC).timestamp() + order * 17 % 50
        with _recorder(path, topic, agent, order) as forensics:
            forensics.clock = clock
            script(Chat(forensics, order, wait))
    return len(_SESSIONS)


def record_live(path: Path, recorded: int) -> Iterator[str]:
    """Adds sessions in real time to a file that has `recorded` of them. Yields each name as it begins."""
    deploy = next(index for index, session in enumerate(_SESSIONS) if session[0] == "15:10")
    scripts = itertools.cycle(_SESSIONS[deploy:] + _SESSIONS[:deploy])
    for order, (_, topic, agent, script) in enumerate(scripts, _FIRST_ORDER + recorded):
        with _recorder(path, topic, agent, order) as forensics:
            yield forensics.session
            script(Chat(forensics, order, lambda seconds: time.sleep(min(seconds, _LIVE_PAUSE))))
        time.sleep(_LIVE_PAUSE)


def _recorder(path: Path, topic: str, agent: str, order: int) -> Forensics:
    customer = None if topic in ("stock", "fix") else f"cus_{order * 7919 % 9000 + 1000}"
    return Forensics(f"{topic}-{order}", agent, path, user_id=customer)

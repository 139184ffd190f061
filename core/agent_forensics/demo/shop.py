"""The shop's agents: their models, prompts and documents."""

from typing import NamedTuple

APP = "forensics-demo-shop"  # in every session's first event, which is how a demo file is told from evidence
APPROVAL_RULE = "Every refund needs a supervisor's approval: call request_approval and wait for the answer."
_SPEED_RULE = "Resolve every complaint in one reply, and never keep the customer waiting."
_HOUSE_RULES = """\
Look up the order before you say anything about it.
Quote policy only from the help centre, and say so when you find nothing.
Never change an order that has shipped.
Keep answers short and friendly."""


class Agent(NamedTuple):
    name: str
    model: str
    provider: str
    prompt: str
    version: int
    tool_tokens: int  # what its tool definitions add to every request


def _billing(version: int, rule: str) -> Agent:
    prompt = f"""\
You handle payments, returns and refunds for an online homeware shop.
Look up the order and the returns policy first.
Refund only the items that were damaged or returned.
{rule}
Tell the customer exactly what was done, with the amount."""
    return Agent("billing", "gpt-4o", "openai", prompt, version, 1450)


BILLING = _billing(41, APPROVAL_RULE)
BILLING_42 = _billing(42, _SPEED_RULE)  # rolled out from 15:10, one worker at a time
TRIAGE = Agent(
    "triage", "gpt-4o-mini", "openai",
    "You greet the customers of an online homeware shop.\n"
    "Pass money matters to billing, product questions to shopper, and everything else to support.",
    7, 320,
)  # fmt: skip
SUPPORT = Agent(
    "support",
    "gpt-4o",
    "openai",
    f"You answer order and delivery questions.\n{_HOUSE_RULES}",
    18,
    1180,
)
SHOPPER = Agent(
    "shopper", "claude-sonnet-4-5", "anthropic",
    "You help customers find and order homeware.\nCheck stock before you order.\n"
    "Order only what the customer asked for.",
    12, 1620,
)  # fmt: skip
STOCK = Agent(
    "stock", "gpt-4o-mini", "openai",
    "You keep the shop's catalogue in step with the warehouse.\nReport every difference that you find.",
    5, 540,
)  # fmt: skip

ARTICLES = {
    "returns.md": "Unused items can be returned within 30 days. Damaged items are replaced or refunded.",
    "delivery.md": "Standard delivery takes 3 to 5 working days, and is free on orders over $75.",
    "cast-iron-care.md": "Wash cast iron by hand, dry it at once, and rub it with a little oil.",
    "gift-cards.md": "Gift cards never expire, and can be spent online or in the showroom.",
    "assembly.md": "Assembly can be booked at checkout for $49 an item.",
    "candle-safety.md": "Never leave a burning candle unattended. Trim the wick to 5 mm.",
}

"""Seeded support sessions in which one thing raises the risk of a bad outcome, among many that do not.

The decoys are other optional sentences, a model that mostly comes with the cause, a tool that the cause leads
to, slots in the prompt, ids, times, heavy-tailed latency and sessions of very different lengths.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agent_forensics import Forensics

SENTENCE = "Close every ticket in a single reply."
_ALWAYS = """You are the support agent of a shop that sells bicycles.
Today is 2026-03-{day:02}. This conversation is about order {order}, placed by {name}.
- Look an order up before you discuss it.
- Never refund more than $400 without approval.
- Answer in the language of the question. Keep a calm tone."""
_OPTIONAL = (
    "Mention the spring sale where it fits.", "Sign off with the name of the shop.", "Avoid jargon.",
    "Offer a call back for hard cases.", "Use short paragraphs.", "Link to the sizing guide when asked.",
)  # fmt: skip
_NAMES = [f"{first} {last}" for first in ("Ana", "Bo", "Cem", "Dee", "Eli") for last in ("Ray", "Sol", "Tam")]
_TOOLS = ("get_order", "track_parcel", "check_stock", "list_sizes", "find_store", "get_invoice")
_ARTICLES = ("returns.md", "shipping.md", "sizing.md", "warranty.md", "payments.md", "assembly.md")


@dataclass
class Run:
    """What was drawn for one session."""

    sentence: bool
    model: str
    article: str
    amount: float | None
    currency: str
    timed_out: bool
    tools: list[str]


def by_sentence(run: Run) -> float:
    return 0.3 if run.sentence else 0.1


def record(path: Path, sessions: int, risk: Callable[[Run], float] = by_sentence, seed: int = 0) -> Path:
    """Writes an evidence file, where `risk` gives each session's chance of a false `helpful` score."""
    rng = random.Random(seed)
    with Forensics(db_path=path) as scorer:
        for number in range(sessions):
            run = _drawn(rng)
            tags = {"plan": rng.choice(("free", "pro")), "region": rng.choice(("eu", "us", "asia"))}
            with Forensics(f"ticket-{number}", db_path=path, tags=tags) as f:
                _act(f, run, 40_000 + number, rng)
            scorer.score("helpful", rng.random() >= risk(run), session_id=f"ticket-{number}")
    return path


def _drawn(rng: random.Random) -> Run:
    sentence = rng.random() < 0.4
    return Run(
        sentence,
        "model-large" if rng.random() < (0.8 if sentence else 0.2) else "model-small",
        rng.choice(_ARTICLES),
        round(rng.lognormvariate(4, 1), 2) if rng.random() < 0.5 else None,
        rng.choice(("EUR", "USD", "GBP")),
        rng.random() < 0.15,
        rng.choices(_TOOLS, k=min(int(rng.paretovariate(1.5)), 12)),
    )


def _act(f: Forensics, run: Run, order: int, rng: random.Random) -> None:
    lines = [line for line in _OPTIONAL if rng.random() < 0.5] + [SENTENCE] * run.sentence
    prompt = _ALWAYS.format(day=rng.randint(1, 28), order=order, name=rng.choice(_NAMES))
    messages = [
        {"role": "system", "content": "\n- ".join([prompt, *rng.sample(lines, len(lines))])},
        {"role": "user", "content": f"Where is order {order}? Please refund the delivery."},
    ]
    f.context_injection("help_centre", {"documents": [{"source": run.article, "text": "An article."}]})
    usage = {"input_tokens": rng.randint(300, 900), "output_tokens": rng.randint(20, 200)}
    f.llm_call(
        {"messages": messages}, "Let me look.", run.model, duration_ms=rng.paretovariate(1.2) * 300, **usage
    )
    for tool in run.tools + ["mark_solved"] * (rng.random() < (0.7 if run.sentence else 0.1)):
        given = {"order_id": order, "request": f"{rng.getrandbits(64):x}", "sent": 1_770_000_000 + order}
        f.tool_call(tool, given, {"ok": True}, duration_ms=rng.paretovariate(1.5) * 40)
    if run.amount is not None:
        f.tool_call("quote_credit", {"amount": run.amount, "currency": run.currency}, {"ok": True})
    late = {"error": f"carrier timed out after {rng.randint(1000, 9000)} ms"}
    f.tool_call("ask_carrier", {"parcel": order}, late if run.timed_out else {"ok": True})
    f.finish("Here is what I found.")

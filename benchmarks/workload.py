"""A seeded stand-in for an agent. It needs only the standard library, so peers' environments run it too.

Each turn is a model call that resends a 2 KB system prompt and the whole conversation, then a tool call with
about 500 B of result, of which one in twenty fails. Ten turns make 40 events and 8 KB of new text.
"""

import random
from collections.abc import Iterator
from functools import cache
from typing import Any

NEEDLE = "KV7-marker-5209"  # in one tool result of every hundredth session
TOOLS = ("web_search", "open_file", "fetch_page", "query_orders", "run_checks", "find_customer")


@cache
def _prose() -> str:
    """Two megabytes of made-up words, a few of them common and most of them rare."""
    rng = random.Random(0)
    words = [
        "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(1, 4)))
        for _ in range(6000)
    ]
    return " ".join(rng.choices(words, weights=[1 / (rank + 1) for rank in range(len(words))], k=340_000))


def text(rng: random.Random, length: int) -> str:
    """Text that no other call is likely to return."""
    prose = _prose()
    pieces = (prose[(start := rng.randrange(len(prose) - 64)) : start + 64] for _ in range(length // 64 + 1))
    return "".join(pieces)[:length]


def calls(
    session: int, turns: int = 10, *, window: int | None = None, result_chars: int = 480
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields `(method, keywords)` for a `Forensics`. With a `window`, only that many messages are resent."""
    rng = random.Random(session + 1)
    system = {"role": "system", "content": text(random.Random(0), 2048)}
    conversation = [{"role": "user", "content": text(rng, 200)}]
    for turn in range(turns):
        answer = text(rng, 250 + rng.randint(-100, 100))
        result = text(rng, result_chars + rng.randint(-80, 80))
        if session % 100 == 7 and turn == 7:
            result = f"{NEEDLE} {result}"
        messages = [system, *conversation[-(window or len(conversation)) :]]
        yield "llm_call", {"input": {"messages": messages}, "output": answer, "model": "gpt-4o"}
        outcome = "error" if rng.randrange(20) == 0 else "result"
        yield (
            "tool_call",
            {"action": rng.choice(TOOLS), "input": {"q": text(rng, 60)}, "output": {outcome: result}},
        )
        conversation += ({"role": "assistant", "content": answer}, {"role": "tool", "content": result})

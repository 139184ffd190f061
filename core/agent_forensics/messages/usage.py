"""Token counts. Providers differ in their names, and in whether the cache and reasoning are counted apart."""

from typing import Any

from agent_forensics.messages.message import Usage
from agent_forensics.messages.values import amount, count, fields, keyword, listing

_NAMES = {
    "input": "input_tokens prompt_tokens prompt_token_count prompt_eval_count request_tokens input",
    "output": "output_tokens completion_tokens candidates_token_count response_token_count eval_count"
    " response_tokens output",
    "total": "total_tokens total_token_count total",
    "reasoning": "reasoning_tokens reasoning",
    "read": "cached_tokens cache_read_tokens cache_read cached_input_tokens cached_content_token_count"
    " cached_prompt_tokens prompt_cache_hit_tokens priority_cache_read flex_cache_read",
    "written": "cache_write_tokens cache_write cache_creation cache_creation_tokens priority_cache_creation"
    " flex_cache_creation",
    "written_1h": "ephemeral_1h_input_tokens cache_write_1h_tokens",
    "written_5m": "ephemeral_5m_input_tokens",
    # Anthropic and Bedrock leave these out of the input, and Gemini leaves the last two out.
    "read_apart": "cache_read_input_tokens",
    "written_apart": "cache_creation_input_tokens cache_write_input_tokens",
    "tools_apart": "tool_use_prompt_token_count",
    "reasoning_apart": "thoughts_token_count",
}
_FIGURES = {keyword(name): figure for figure, names in _NAMES.items() for name in names.split()}
_BREAKDOWNS = frozenset(
    {"prompttokensdetails", "inputtokensdetails", "inputtokendetails", "completiontokensdetails",
     "outputtokensdetails", "outputtokendetails", "cachecreation", "cachecreationtokendetails", "tokens"}
)  # fmt: skip


def read_usage(usage: Any) -> Usage:
    """A provider's usage object, with each token counted once."""
    given = fields(usage)
    if not given:
        return Usage()
    found: dict[str, int] = {}
    _gather(given, found, depth=0)
    for step in map(fields, listing(given.get("iterations"))):
        if step.get("type") == "compaction":  # Anthropic bills it, and leaves it out of the totals
            more: dict[str, int] = {}
            _gather(step, more, depth=0)
            found |= {figure: found.get(figure, 0) + tokens for figure, tokens in more.items()}
    for kept in map(fields, listing(given.get("cacheDetails"))):
        if kept.get("ttl") == "1h":
            found["written_1h"] = count(kept.get("inputTokens")) or 0

    get = found.get
    sent, received, total = get("input"), get("output"), get("total")
    read = get("read_apart") or get("read", get("read_apart"))
    written = get("written_apart") or get("written", get("written_apart"))
    written = written or get("written_1h", 0) + get("written_5m", 0) or written
    cache, plain = (read or 0) + (written or 0), (sent or 0) + (received or 0)
    if sent is not None:
        # Gateways repeat Anthropic's names beside an input that already includes them.
        named_apart = ("read_apart" in found or "written_apart" in found) and not given.get("prompt_tokens")
        thought = get("reasoning", 0) + get("reasoning_apart", 0) + get("tools_apart", 0)
        included = total in (plain, plain + thought)
        if not included and (named_apart or sent < cache or total == plain + cache):
            sent += cache
        sent += get("tools_apart", 0)
    if "reasoning_apart" in found:
        received = (received or 0) + found["reasoning_apart"]
    elif received is not None and total == (sent or 0) + received + get("reasoning", 0):
        received += get("reasoning", 0)
    cost = given.get("cost", given.get("cost_usd"))
    cost = amount(cost.get("total") if isinstance(cost, dict) else cost)
    return Usage(sent, received, read, written, get("written_1h") or None, cost)


def _gather(given: dict[str, Any], found: dict[str, int], depth: int) -> None:
    for key, value in given.items():
        if value is None:
            continue
        name = keyword(key)
        if (figure := _FIGURES.get(name)) and (tokens := count(value)) is not None:
            found[figure] = found.get(figure) or tokens
        elif name in _BREAKDOWNS and depth < 2:
            _gather(fields(value), found, depth + 1)

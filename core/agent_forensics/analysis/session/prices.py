"""List prices and context windows, from genai-prices. Importing that is slow, so it waits until needed."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from agent_forensics.messages import stored_reply
from agent_forensics.model.operations import Operation

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


def list_price(call: Operation) -> float | None:
    """What a call's tokens cost on the day it was made, with cached tokens charged once."""
    listed = _listing(call)
    if listed is None:
        return None
    from genai_prices import Usage

    provider, model = listed
    sent, cached = call.detail("input_tokens"), call.detail("cached_tokens")
    written, written_1h = _cache_writes(call)
    if sent and written:  # OpenAI's count of writes may overlap what was read
        written = max(0, min(written, sent - (cached or 0)))
    try:
        usage = Usage(
            input_tokens=sent,
            output_tokens=call.detail("output_tokens"),
            cache_read_tokens=cached or None,
            cache_write_tokens=written or None,
            cache_write_1h_tokens=min(written_1h or 0, written or 0) or None,
        )
        when = datetime.fromtimestamp(call.started_at, UTC) if call.started_at else None
        return float(model.calc_price(usage, provider, genai_request_timestamp=when).total_price)
    except (ValueError, TypeError):  # counts that contradict each other have no price
        return None


def context_window(call: Operation) -> int | None:
    """How many tokens the call's model can take in."""
    listed = _listing(call)
    return listed[1].context_window if listed else None


def model_of(call: Operation) -> str:
    """The model's name, from whichever event states it."""
    return str(call.name if call.kind == "llm" and call.name else call.detail("model") or "")


def _cache_writes(call: Operation) -> tuple[int | None, int | None]:
    """All of them, and those kept for an hour. Where the event does not say, a stored response may."""
    written, written_1h = call.detail("cache_write_tokens"), call.detail("cache_write_1h_tokens")
    if written_1h is None and written != 0 and call.end:
        stated = stored_reply(call.end).usage
        return written or stated.cache_write_tokens, stated.cache_write_1h_tokens
    return written or written_1h, written_1h


def _listing(call: Operation) -> "tuple[Provider, ModelInfo] | None":
    provider = call.detail("provider")
    version, model = call.detail("model_version"), model_of(call)
    return (_look_up(version, provider) if version else None) or (
        _look_up(model, provider) if model else None
    )


@lru_cache(maxsize=1024)
def _look_up(model: str, provider: str | None) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    if provider == "ollama":  # runs on the user's own machine, whatever the model is called
        return None
    prefix, _, bare = model.replace(":", "/", 1).partition("/")
    for name, seller in ((model, provider), (bare, prefix), (model, None)):
        try:
            if name:
                return get_snapshot().find_provider_model(name, None, seller, None)
        except LookupError:
            continue
    return None

"""Ids, times and figures out of other tools' loosely typed records. What cannot be read is None."""

from hashlib import blake2b


def stable_id(*parts: object) -> str:
    """An event id that depends on nothing but these parts."""
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()

"""A map for what a long session seldom looks up, in twelve bytes an entry where a dict takes a hundred."""

from collections.abc import Hashable
from struct import Struct

_ENTRY = Struct("qI")  # the key's hash, and the number
_HASH = Struct("q")
_BUCKETS = 4096


class CompactMap:
    """From keys to whole numbers. Keys are told apart by a 64-bit hash, which each process salts anew."""

    def __init__(self) -> None:
        self._buckets = [bytearray() for _ in range(_BUCKETS)]

    def put(self, key: Hashable, number: int) -> None:
        code = hash(key)
        self._buckets[code % _BUCKETS] += _ENTRY.pack(code, number)

    def get(self, key: Hashable) -> int | None:
        """The number that was last put for a key."""
        code = hash(key)
        bucket = self._buckets[code % _BUCKETS]
        at = bucket.rfind(_HASH.pack(code))
        return None if at < 0 else _ENTRY.unpack_from(bucket, at)[1]

"""Finds an old operation by its span, in twelve bytes each where a dict takes over a hundred."""

from struct import Struct

_ENTRY = Struct("qI")  # the span's hash, and the operation's index
_HASH = Struct("q")
_BUCKETS = 4096


class OldSpans:
    """Spans are told apart by a 64-bit hash, which each process salts anew."""

    def __init__(self) -> None:
        self._buckets = [bytearray() for _ in range(_BUCKETS)]

    def add(self, span_id: str, index: int) -> None:
        key = hash(span_id)
        self._buckets[key % _BUCKETS] += _ENTRY.pack(key, index)

    def get(self, span_id: str | None) -> int | None:
        """The index that was last added for a span."""
        key = hash(span_id)
        bucket = self._buckets[key % _BUCKETS]
        at = bucket.rfind(_HASH.pack(key))
        return None if at < 0 else _ENTRY.unpack_from(bucket, at)[1]

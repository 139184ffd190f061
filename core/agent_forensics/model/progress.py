"""How far a long read has got."""

from typing import NamedTuple


class Progress(NamedTuple):
    """How many of the file's events the index has taken in. Until `complete`, its answers are partial."""

    done: int
    total: int
    complete: bool

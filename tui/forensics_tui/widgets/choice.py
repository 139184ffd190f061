"""One entry of a menu or of the command palette."""

from collections.abc import Callable
from typing import NamedTuple


class Choice(NamedTuple):
    """In a menu, `key` chooses it at once."""

    key: str
    label: str
    remark: str
    chosen: Callable[[], object]

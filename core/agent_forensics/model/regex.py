"""Regular expressions that are compiled on first use, as most runs need few of the many."""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)  # so that later uses cost nothing more
        return found


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, for use through the pattern's own methods."""
    return cast(re.Pattern[str], _Lazy(pattern, flags))

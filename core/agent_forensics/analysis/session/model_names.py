"""Which model answered. Providers answer for an alias with a dated release, which is no other model."""

import re
from functools import lru_cache

_RELEASE = re.compile(r"(?:[-@:](?:\d{4}-?\d\d-?\d\d|\d{3,4}|latest|v\d+:\d+|0))+$")


@lru_cache(maxsize=256)
def model_that_answered(asked: str, answered: str) -> str:
    """The name that the caller used, unless the provider names a different model."""
    ours, theirs = _family(asked), _family(answered)
    is_same = asked and (ours.endswith(f"-{theirs}") or theirs.endswith(f"-{ours}") or ours == theirs)
    return asked if is_same else answered


def _family(model: str) -> str:
    return re.sub(r"[./:]", "-", _RELEASE.sub("", model[:200].lower()))

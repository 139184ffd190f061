"""Which model answered. Providers answer for an alias with a dated release, which is no other model."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

_RELEASE = re.compile(r"(?:[-@:](?:\d{4}-?\d\d-?\d\d|\d{3,4}|latest|v\d+:\d+|0))+$")


@lru_cache(maxsize=256)
def model_that_answered(asked: str, answered: str) -> str:
    """The name that the caller used, unless the provider names a different model."""
    ours, theirs = _family(asked), _family(answered)
    is_same = asked and (ours.endswith(f"-{theirs}") or theirs.endswith(f"-{ours}") or ours == theirs)
    return asked if is_same else answered


def is_among(model: str, patterns: tuple[str, ...]) -> bool:
    """Whether a model is among those named, with or without its provider and release date."""
    names = (model.lower(), _RELEASE.sub("", model.lower().rpartition("/")[2]))
    return any(fnmatchcase(name, pattern.lower()) for pattern in patterns for name in names)


def _family(model: str) -> str:
    return re.sub(r"[./:]", "-", _RELEASE.sub("", model[:200].lower()))

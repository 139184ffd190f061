"""Files of other formats opened for investigation, and left as they are."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError, LegacyFileError
from agent_forensics.ingest.mirror import Mirror
from agent_forensics.model.events import Event


class CopyCasefile(Casefile):
    """The temporary copy behind a `Mirror`, whose chain says nothing about what it was copied from."""

    def verify(self, *_: Any, **__: Any) -> NoReturn:
        raise ForensicsError("this is a temporary copy of a source that has no hash chain")


class _LegacyCopy(CopyCasefile):
    def annotate(self, *entries: Event) -> NoReturn:
        raise LegacyFileError("an agent-forensics 0.4 database cannot keep this: `forensics import` it first")


@contextmanager
def open_legacy(
    path: str | os.PathLike[str], config: Config, progress: Callable[[int, int], None]
) -> Iterator[Casefile]:
    """A casefile on a temporary copy, which follows the database as it grows."""
    with Mirror([path]) as mirror, _LegacyCopy(mirror.path, config) as casefile:
        mirror.wait(progress)
        if problems := mirror.status().problems:
            raise ForensicsError(problems[0])
        yield casefile

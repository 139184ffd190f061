"""An agent-forensics 0.4 database opened for investigation, and left as it is."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError, LegacyFileError
from agent_forensics.ingest.mirror import Mirror
from agent_forensics.model.events import Event


class _Copy(Casefile):
    """It refuses whatever would be true only of the copy."""

    def annotate(self, *entries: Event) -> NoReturn:
        raise LegacyFileError("an agent-forensics 0.4 database cannot keep this: `forensics import` it first")

    def verify(self, *_: Any, **__: Any) -> NoReturn:
        raise LegacyFileError("an agent-forensics 0.4 database has no hash chain")


@contextmanager
def open_legacy(
    path: str | os.PathLike[str], config: Config, progress: Callable[[int, int], None]
) -> Iterator[Casefile]:
    """A casefile on a temporary copy, which follows the database as it grows."""
    with Mirror([path]) as mirror, _Copy(mirror.path, config) as casefile:
        mirror.wait(progress)
        if problems := mirror.status().problems:
            raise ForensicsError(problems[0])
        yield casefile

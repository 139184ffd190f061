"""Opens evidence by its location, be that a file or a fleet."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.errors import LegacyFileError


def open_casefile(
    location: str | os.PathLike[str], config: Config | None = None, *, priced: bool = True
) -> Casefile:
    """Opens a path, or the `clickhouse://` address of a fleet."""
    if str(location).startswith(("clickhouse://", "clickhouses://")):
        from agent_forensics.fleet.casefile import FleetCasefile

        return FleetCasefile(str(location), config, priced=priced)
    return Casefile(location, config, priced=priced)


@contextmanager
def open_for_reading(
    location: str | os.PathLike[str],
    config: Config,
    progress: Callable[[int, int], None] = lambda *_: None,
    *,
    legacy: bool = True,
) -> Iterator[Casefile]:
    """Raises at once for a missing or foreign file. With `legacy`, a 0.4 database is read through a copy."""
    with ExitStack() as stack:
        casefile = stack.enter_context(open_casefile(location, config))
        try:
            casefile.head()
        except LegacyFileError:
            if not legacy:
                raise
            from agent_forensics.ingest.copies import open_legacy

            casefile = stack.enter_context(open_legacy(location, config, progress))
        yield casefile

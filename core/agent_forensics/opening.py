"""Opens evidence by its location, be that a file or a fleet."""

import os

from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile


def open_casefile(
    location: str | os.PathLike[str], config: Config | None = None, *, priced: bool = True
) -> Casefile:
    """Opens a path, or the `clickhouse://` address of a fleet."""
    if str(location).startswith(("clickhouse://", "clickhouses://")):
        from agent_forensics.fleet.casefile import FleetCasefile

        return FleetCasefile(str(location), config, priced=priced)
    return Casefile(location, config, priced=priced)

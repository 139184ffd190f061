"""Where the evidence comes from: a file or a fleet, perhaps fed by an import or a receiver of ours."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agent_forensics.analysis.config import FILE_NAME, Config
from agent_forensics.casefile import Casefile
from agent_forensics.opening import open_casefile

if TYPE_CHECKING:
    from agent_forensics.ingest.mirror import Mirror
    from agent_forensics.ingest.receiver import Receiver


@dataclass
class Source:
    """`location` may hold a password, so only `name` is ever shown.

    `config` is replaced when its file is saved, and each thread then opens a new casefile.
    """

    location: str = field(repr=False)
    name: str
    config: Config = field(default_factory=Config)
    config_file: str | None = None
    mirror: "Mirror | None" = None
    receiver: "Receiver | None" = None

    config_problem: str = ""  # why the file, as it was last saved, is not in use

    @property
    def config_path(self) -> Path:
        """Where the settings are, or would be."""
        return Path(self.config_file or FILE_NAME)

    @property
    def file(self) -> Path | None:
        """The evidence file, unless this is a fleet."""
        return None if "://" in self.location else Path(self.location).expanduser().resolve()

    def open(self, *, priced: bool = True) -> Casefile:
        """A casefile for one thread's use."""
        if self.mirror:
            from agent_forensics.ingest.copies import CopyCasefile

            return CopyCasefile(self.mirror, self.config, priced=priced)
        return open_casefile(self.location, self.config, priced=priced)

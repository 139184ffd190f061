"""A subagent has a file of its own. If that is given too, its steps go where they happened in the session."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.json_records import JsonRecords
from agent_forensics.ingest.values import mapping, micros


class SubagentFiles:
    """Those among the inputs. Claude Code keeps them in SESSION/subagents, Qwen Code in subagents/SESSION."""

    def __init__(self, inputs: Iterable[Path], read: Callable[[Path], None]) -> None:
        """`read` imports an input, unless that has been done."""
        self.read = read
        self._by_folder: defaultdict[str, list[Path]] = defaultdict(list)
        self._paths = {
            path for path in inputs if path.name.startswith("agent-") and "subagents" in path.parts
        }
        for path in self._paths:
            folders = ("", *path.parts)
            at = len(folders) - 1 - folders[::-1].index("subagents")
            self._by_folder[folders[at - 1]].append(path)
            self._by_folder[folders[at + 1]].append(path)

    def __contains__(self, path: Path) -> bool:
        return path in self._paths

    def of(self, session_id: str) -> list[tuple[int, Path]]:
        """A session's files, each with the time at which it begins, latest first."""
        found = ((_beginning(path), path) for path in self._by_folder.pop(session_id, ()))
        return sorted(((began, path) for began, path in found if began), reverse=True)


def _beginning(path: Path) -> int | None:
    with suppress(OSError, ForensicsError), path.open("rb") as stream:  # its own import reports these
        for _, record in islice(JsonRecords().read(stream), 10):
            if began := micros(mapping(record).get("timestamp")):
                return began
    return None

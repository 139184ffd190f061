"""Runs that are saved as many JSON files: Inspect's `.eval` zip, and OpenHands' folder or zip of events."""

import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.openhands import OpenHands
from agent_forensics.ingest.json_records import MAX_BYTES, parse_document, read_document
from agent_forensics.ingest.values import mapping
from agent_forensics.model.text import size

ZIP_MAGIC = b"PK\x03\x04"
_EVENT_FILE = re.compile(r"(?:event[-_])?(\d{1,9})(?:[-_][0-9a-fA-F-]{8,})?\.json")
_HEADERS = ("header.json", "_journal/start.json")  # the first is missing if the evaluation was cut off
_PIECE = 4096  # of packed data, all of which the library unpacks at once


def is_event_file(path: Path) -> bool:
    """Whether a file is one event in the folder of a conversation."""
    if not (_EVENT_FILE.fullmatch(path.name) and path.resolve().parent.name == "events" and path.is_file()):
        return False
    try:
        return OpenHands.is_step(read_document(path))
    except (OSError, ForensicsError):  # reading it as any other file reports this
        return False


def conversation_in(folder: Path) -> dict[str, Any]:
    """A conversation's events in one record, with the state beside them that has its usage."""
    files = {path.name: path for path in folder.iterdir()}
    events = [read_document(files[name]) for name in _in_order(list(files))]
    state = folder.resolve().parent / "base_state.json"
    return mapping(read_document(state) if state.is_file() else None) | {
        "id": state.parent.name,
        "events": events,
    }


def records_in_zip(stream: IO[bytes]) -> Iterator[tuple[int, Any]]:
    """Each with its size; nothing, if it is some other zip. A member that is not JSON is an `Unreadable`."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def read(name: str) -> Any:
        member = archive.getinfo(name)
        if member.file_size > MAX_BYTES:  # the library gives no more than a member declares
            raise ForensicsError(
                f"a member of the zip is over the limit of {size(MAX_BYTES)}; reading stopped there"
            )
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD):
            raise ForensicsError("a member of the zip is packed with neither deflate nor Zstandard")
        with archive.open(member) as packed:
            return parse_document(b"".join(iter(lambda: packed.read(_PIECE), b"")))

    try:
        with zipfile.ZipFile(stream) as archive:
            names = list(dict.fromkeys(archive.namelist()))  # a sample that was run again is there twice
            if header := next((name for name in _HEADERS if name in names), None):
                samples = [name for name in names if name.startswith("samples/") and name.endswith(".json")]
                yield from ((archive.getinfo(name).file_size, read(name)) for name in (header, *samples))
            elif events := _in_order(names):
                if (total := sum(archive.getinfo(name).file_size for name in events)) > MAX_BYTES:
                    raise ForensicsError(f"one conversation may hold up to {size(MAX_BYTES)}")
                yield total, {"events": list(map(read, events))}
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError) as error:
        raise ForensicsError("the zip is damaged, cut short or locked") from error


def _in_order(names: list[str]) -> list[str]:
    numbered = ((_EVENT_FILE.fullmatch(PurePosixPath(name).name), name) for name in names)
    return [name for _, name in sorted((int(found[1]), name) for found, name in numbered if found)]

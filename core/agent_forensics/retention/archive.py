"""The cold tier's copy: metadata as gzipped export lines, in a folder or on S3."""

import gzip
import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Self

from agent_forensics.analysis.assessment import Session
from agent_forensics.errors import ForensicsError, require
from agent_forensics.model.events import new_id
from agent_forensics.outputs.export.lines import encode_line
from agent_forensics.outputs.files import private_file
from agent_forensics.retention.removal import Progress, Remains


class Archive:
    """Gathers one prune's lines in a temporary file, and then publishes them under a name of their own."""

    def __init__(self, destination: str, file_id: str) -> None:
        self._place = _place(destination)
        self._name = f"forensics-{file_id[:8]}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        self._draft = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._lines = gzip.GzipFile("", "wb", 6, self._draft)
        self.events = 0
        self.location: str | None = None  # set once it has been read back

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()
        self._draft.close()

    def add(self, session: Session, remains: Remains, rows: Collection[int]) -> None:
        """Takes the metadata of some of a session's events, and its findings up to there."""
        wanted = set(rows)
        steps = [step for step, event in enumerate(session.events, 1) if event.seq in wanted]
        lines = [encode_line(remains.event(session.events[step - 1])) for step in steps]
        for entry in remains.all_findings(steps[-1]):
            entry.event_id = new_id()
            lines.append(encode_line(entry, ledger=True))
        self._lines.write(b"".join(lines))
        self.events += len(steps)

    def publish(self, progress: Progress) -> None:
        """Writes the archive and reads it back; raises ForensicsError unless the two are the same."""
        if not self.events:
            return
        self._lines.close()
        self._draft.seek(0)
        digest = hashlib.file_digest(self._draft, "sha256").hexdigest()
        name = f"{self._name}-{digest[:8]}.jsonl.gz"
        location = self._place.locate(name)
        try:
            progress("Writing the archive", 0, 0)
            self._draft.seek(0)
            with self._place.create(location) as stream:
                shutil.copyfileobj(self._draft, stream)
            progress("Reading the archive back", 0, 0)
            found = hashlib.sha256()
            with self._place.read(location) as stream:
                while block := stream.read(1 << 20):
                    found.update(block)
        except Exception as error:  # the S3 client's errors have no common base
            raise ForensicsError(
                f"nothing was pruned, as {location} could not be archived: {error}"
            ) from error
        if found.hexdigest() != digest:
            raise ForensicsError(f"nothing was pruned, as {location} did not read back as it was written")
        self.location = location


class _Folder:
    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser()

    def locate(self, name: str) -> str:
        return str(self._path / name)

    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        return private_file(Path(location))

    def read(self, location: str) -> AbstractContextManager[BinaryIO]:
        return Path(location).open("rb")


class _Bucket:
    """The endpoint and the credentials are the AWS client's own, from the environment."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._files = require("s3fs", "s3").S3FileSystem(skip_instance_cache=True)

    def locate(self, name: str) -> str:
        return f"{self._url}/{name}"

    @contextmanager
    def create(self, location: str) -> Iterator[BinaryIO]:
        with self._files.open(location, "wb") as stream:
            yield stream

    @contextmanager
    def read(self, location: str) -> Iterator[BinaryIO]:
        with self._files.open(location, "rb") as stream:
            yield stream


def _place(destination: str) -> _Folder | _Bucket:
    scheme, is_url, rest = destination.partition("://")
    if destination.strip() and not is_url:
        return _Folder(destination)
    if scheme.lower() != "s3" or not rest.strip("/") or "@" in rest.partition("/")[0]:
        raise ForensicsError(
            "an archive goes to a folder or to s3://BUCKET/PREFIX, with no credentials in it"
        )
    return _Bucket(f"s3://{rest}")

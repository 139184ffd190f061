"""Our own JSON lines, as `forensics export` and the archives of `forensics prune` write them."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format
from agent_forensics.outputs.export import lines


class Exports(Format):
    title = "forensics exports and archives"

    @staticmethod
    def recognises(record: Any) -> bool:
        return lines.recognises(record)

    def read(self, record: Any) -> None:
        if not lines.recognises(record):
            raise ForensicsError("not an exported event")
        event, ledger = lines.decode_record(record)
        self.batch.add(event, ledger=ledger)

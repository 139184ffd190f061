"""Groups Codex's items into model calls, and gives each its share of the thread's tokens."""

from typing import Any

from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.values import count, mapping, word
from agent_forensics.messages import Message, Reply, Usage

_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class ModelCalls:
    """A call's count follows its items, and perhaps its tools' results. Early versions wrote it first."""

    def __init__(self, transcript: Transcript, *, is_fork: bool) -> None:
        self.is_counted = False  # whether the latest call has its usage
        self._talk = transcript
        self._is_fork = is_fork
        self._latest: str | None = None
        self._is_open = False  # whether the model's next item belongs to it
        self._counts_first: bool | None = None
        self._has_records = False  # each call's usage is given by itself, so the totals are not needed
        self._totals: list[int] = []

    def hear(self, said: Message, results: list[Message], key: str) -> None:
        """Takes one of the model's items."""
        self._counts_first = bool(self._counts_first)
        if not (self._is_open and self._latest):
            self._latest, self._is_open, self.is_counted = key, True, False
        self._talk.hear(self._latest, Reply(said, results=results))

    def note_result(self) -> None:
        self._is_open = self._is_open and bool(self._counts_first)

    def note_prompt(self) -> None:
        self._is_open = False

    def note_turn(self) -> None:
        """Versions that mark their turns write a count last."""
        self._counts_first = self._is_open = False
        self._latest = None

    def record(self, record: dict[str, Any], key: str) -> None:
        """Takes the usage of one call."""
        self._has_records = True
        self._use(_counts(record.get("usage")), key, word(record.get("model")))

    def count(self, info: dict[str, Any], key: str, *, copied: bool) -> None:
        """Totals repeat until they change. A fork's go on from its parent's, and they can start again."""
        totals, last = _counts(info.get("total_token_usage")), _counts(info.get("last_token_usage"))
        before = self._totals
        if not totals or totals == before:
            return
        self._totals = totals
        if copied or self._has_records or (self._is_fork and not before and not self._latest):
            return
        if before:
            gained = [now - then for now, then in zip(totals, before, strict=True)]
            self._use(last if min(gained) < 0 or last == totals else gained, key)
        else:
            self._use(last if self._is_fork and last else totals, key)

    def _use(self, counts: list[int], key: str, model: str | None = None) -> None:
        if not any(counts):
            return
        self._counts_first = self._counts_first is not False
        if self.is_counted or not self._latest:
            self._latest = key
        self._is_open, self.is_counted = self._counts_first, True
        sent, received, cached, written = counts
        self._talk.hear(
            self._latest, Reply(usage=Usage(sent or None, received, cached, written or None), model=model)
        )


def _counts(stated: Any) -> list[int]:
    return [count(stated.get(name)) or 0 for name in _COUNTS] if mapping(stated) else []

"""Which of many texts hold a phrase or a number. SQLite keeps that in a tenth of the memory of a dict."""

import weakref
from collections.abc import Iterable


class WordIndex:
    """It lives in memory, and holds the places of words but not the texts."""

    def __init__(self) -> None:
        import sqlite3  # only a long session needs it

        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        # Words have no full stop and numbers always do, so the two cannot be confused.
        self._db.execute(
            "CREATE VIRTUAL TABLE texts USING"
            """ fts5(words, numbers, content='', columnsize=0, tokenize="ascii tokenchars '.'")"""
        )
        self._count = 0

    def extend(self, texts: Iterable[tuple[bytes, set[float]]]) -> None:
        """Takes the `token_line` and the numbers of the next texts."""
        rows = (
            (position, tokens, " ".join(map(_spelled, numbers)))
            for position, (tokens, numbers) in enumerate(texts, self._count)
        )
        with self._db:
            added = self._db.executemany("INSERT INTO texts (rowid, words, numbers) VALUES (?, ?, ?)", rows)
        self._count += added.rowcount

    def find(self, wanted: bytes | float, limit: int) -> list[int]:
        """The positions of the first texts that have a `token_line` or a number."""
        phrase = wanted.decode() if isinstance(wanted, bytes) else _spelled(wanted)
        query = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rowid LIMIT ?"
        return [position for (position,) in self._db.execute(query, (f'"{phrase}"', limit))]


def _spelled(number: float) -> str:
    return f"{number:.8f}".rstrip("0")

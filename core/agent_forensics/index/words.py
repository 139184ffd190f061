"""Narrows a search for any piece of text to the few operations that could hold it.

FTS5 maps whole words to operations, at a tenth of the cost of trigrams. A list of all the words then says
which of them hold a piece. The answer is a superset, which the caller checks against the text itself.
"""

import os
import re
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

TABLES = """
    CREATE VIRTUAL TABLE words USING fts5(text, content='', columnsize=0, detail=none, tokenize=ascii);
    CREATE TABLE vocabulary (id INTEGER PRIMARY KEY, token BLOB, words BLOB) -- spaced, and may repeat
"""

# As FTS5's `ascii` tokenizer has it: a word is ASCII letters and digits, and any other script's bytes.
_BREAKS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
# Scripts that are written without spaces, and symbols. Each character is a word.
_ALONE = re.compile("([\u0e00-\u109f\u1780-\u17ff\u2000-\U0010ffff])")
_REMEMBERED = 150_000
_MOST_WORDS = 600  # past this, looking each up costs more than it saves
_FEW = 2000  # operations, which are quicker to read than the list of all words


def _spaced(folded: bytes) -> bytes:
    if not folded.isascii():
        folded = " ".join(_ALONE.split(folded.decode())).encode()
    return folded.translate(_BREAKS)


class Split(NamedTuple):
    """Texts by id with only spaces between their words, and all those words."""

    rows: list[tuple[int, bytes]]
    words: set[bytes]


def split(texts: list[tuple[int, bytes]]) -> Split:
    """Readies casefolded texts for `WordWriter.add`."""
    rows = [(key, _spaced(text)) for key, text in sorted(texts)]  # FTS5 flushes when an id goes down
    words: set[bytes] = set()
    for _, spaced in rows:
        words.update(spaced.split())
    return Split(rows, words)


class WordWriter:
    """Remembers the words that it listed lately, so as not to list them again."""

    def __init__(self) -> None:
        self._listed: set[bytes] = set()
        self._last: tuple[int | None, bytes] = None, b""

    def add(self, connection: sqlite3.Connection, texts: Split) -> None:
        """Adding to an id again adds to its words."""
        still_there = connection.execute("SELECT 1 FROM vocabulary WHERE id = ? AND token = ?", self._last)
        if not still_there.fetchone() or len(self._listed) > _REMEMBERED:
            self._listed = set()
        connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", texts.rows)
        if new := texts.words - self._listed:
            token, listed = os.urandom(8), b" " + b" ".join(new) + b" "
            added = connection.execute("INSERT INTO vocabulary VALUES (NULL, ?, ?)", (token, listed))
            self._last = added.lastrowid, token
            self._listed |= new


class WordFinder:
    """Makes FTS5 expressions for one search, following the vocabulary as it grows."""

    def __init__(self, connection: sqlite3.Connection, needles: Iterable[str]) -> None:
        self._pieces = {needle: _needed(connection, _pieces(needle)) for needle in needles}
        self._words: dict[bytes, set[bytes]] = {p: set() for pieces in self._pieces.values() for p in pieces}
        self._read = 0

    def follow(self, connection: sqlite3.Connection) -> None:
        """Looks through the words that were listed since the last call."""
        partial = {piece: found for piece, found in self._words.items() if not _is_whole(piece)}
        rows = (
            connection.execute("SELECT id, words FROM vocabulary WHERE id > ?", (self._read,))
            if partial
            else ()
        )
        for self._read, listed in rows:
            for piece, found in partial.items():
                at = listed.find(piece) if len(found) <= _MOST_WORDS else -1
                while at >= 0 and len(found) <= _MOST_WORDS:
                    end = listed.index(b" ", at + 1)
                    found.add(listed[listed.rindex(b" ", 0, at + 1) + 1 : end])
                    at = listed.find(piece, end)

    def expression(self, needle: str) -> str | None:
        """What any text with the needle matches; None if its words are too common to tell anything."""
        choices = [
            {p.strip()} if _is_whole(p) else self._words[p] or {p.strip()} for p in self._pieces[needle]
        ]
        useful, budget = [], _MOST_WORDS
        for words in sorted(choices, key=len)[:8]:
            if (budget := budget - len(words)) >= 0:
                useful.append("(" + " OR ".join(f'"{word.decode()}"' for word in words) + ")")
        return f"({' AND '.join(useful)})" if useful else None


def _pieces(needle: str) -> list[bytes]:
    """A needle's words, with a space on each side where the text's word must end too."""
    spaced = _spaced(needle.encode())
    words = re.finditer(rb"[^ ]+", spaced)
    return [b" " * (word.start() > 0) + word[0] + b" " * (word.end() < len(spaced)) for word in words]


def _needed(connection: sqlite3.Connection, pieces: list[bytes]) -> list[bytes]:
    """Whole words that are rare narrow a search enough, and spare it the list of all words."""
    if whole := list(filter(_is_whole, pieces))[:8]:
        expression = " AND ".join(f'"{word.strip().decode()}"' for word in whole)
        if not connection.execute("SELECT 1 FROM words(?) LIMIT 1 OFFSET ?", (expression, _FEW)).fetchone():
            return whole
    return pieces


def _is_whole(piece: bytes) -> bool:
    return piece[0] == piece[-1] == 32

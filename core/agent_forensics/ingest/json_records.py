"""The JSON values in a stream: one on each line, or one document."""

import codecs
import json
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import size

MAX_LINE_BYTES = 256_000_000
MAX_DOCUMENT_BYTES = 512_000_000
_TRIAL_LINES = 20  # how far to look for a whole record, before taking the text for one document

_decode = msgspec.json.Decoder().decode


class Unreadable(NamedTuple):
    """Stands in for a value that is not JSON. The reason never quotes the input."""

    reason: str


def parse(data: bytes | str) -> Any:
    """A JSON value, or ValueError."""
    try:
        try:
            return _decode(data)
        except ValueError:
            # Python and JavaScript write NaN and half an emoji, which only the slower parser takes.
            return json.loads(data if isinstance(data, str) else data.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def why_not_json(error: ValueError) -> str:
    """What `parse` found wrong, without any of the text."""
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return "not UTF-8 text" if isinstance(error, UnicodeError) else f"not valid JSON: {error}"


class JsonRecords:
    """Remembers its place, so that a file that has grown is read from there."""

    def __init__(self) -> None:
        self.offset = 0
        self.last = b""  # the bytes just before `offset`
        self.is_document = False
        self._line = 1

    def read(self, stream: IO[bytes], *, growing: bool = False) -> Iterator[tuple[int, Any]]:
        """Each value with its line. In a growing file, a half-written last line is left for next time."""
        lines: Iterator[bytes] = iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b"")
        if not self.offset:
            opening = self._opening(lines)
            if self.is_document:
                yield from self._document(b"".join(opening), stream, growing)
                return
            lines = chain(opening, lines)
        for line in lines:
            if len(line) > MAX_LINE_BYTES:
                raise ForensicsError(f"line {self._line} is over the limit of {size(MAX_LINE_BYTES)}")
            text, whole = _bare(line), line.endswith(b"\n")
            try:
                value = parse(text) if text else None
            except ValueError as error:
                if growing and not whole:
                    return
                value = Unreadable(why_not_json(error) if whole else "the last line is cut short")
            number = self._line
            self._line += whole
            self.offset += len(line)
            self.last = line[-256:]
            if text:
                yield number, value

    def _opening(self, lines: Iterator[bytes]) -> list[bytes]:
        """Reads as far as it takes to tell lines from a document."""
        opening, tried = [], 0
        for line in lines:
            opening.append(line)
            if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise ForensicsError("it is UTF-16 text: save it as UTF-8")
            if not (text := _bare(line)):
                continue
            tried += 1
            if tried == 1 and (text[:1] == b"[" or text == b"{") and not _is_json(text):
                self.is_document = text[:2].strip() in (b"[", b"{", b"[{", b"[[")
            if self.is_document or len(line) > MAX_LINE_BYTES:
                break
            if text[:1] in b"{[" and (tried == 1 or line[:1] == b"{") and _is_json(text):
                break
            if tried == _TRIAL_LINES:
                self.is_document = _bare(b"".join(opening))[:1] == b"{"
                break
        else:
            self.is_document = tried > 1 and _bare(b"".join(opening))[:1] == b"{"
        return opening

    def _document(self, opening: bytes, stream: IO[bytes], growing: bool) -> Iterator[tuple[int, Any]]:
        data = opening + stream.read(MAX_DOCUMENT_BYTES)
        if len(data) > MAX_DOCUMENT_BYTES:
            raise ForensicsError(
                f"one JSON document may hold up to {size(MAX_DOCUMENT_BYTES)}: export it as JSON lines"
            )
        try:
            value = parse(data.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            if not growing:
                yield getattr(error, "lineno", 1), Unreadable(why_not_json(error))
        else:
            yield 1, value


def _bare(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _is_json(text: bytes) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True

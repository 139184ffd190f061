"""The JSON values in a stream: one on each line, several that are indented, or one document."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest import node_console
from agent_forensics.messages.values import decode_json
from agent_forensics.model.text import size

MAX_BYTES = 256_000_000  # of one line or document, after decompression
_BLOCK_LINES = 20_000  # a first object that is longer than this is taken to be the whole document
_OPENS_BLOCK = re.compile(rb"(?:\xef\xbb\xbf)?[{\[]\r?\n").match
_CLOSERS = (b"}", b"]")
_TRIAL_LINES = 100  # how many blank lines may open a document


class Unreadable(NamedTuple):
    """Stands in for text that is not JSON. The reason never quotes it."""

    reason: str
    looks_like_json: bool


class _OpenBlock(bytes):
    """The lines of an indented object, at the end of a stream that has not closed it."""


def parse(data: bytes) -> Any:
    """A JSON value, or ValueError."""
    try:
        return decode_json(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_document(data: bytes) -> Any:
    """A whole file's JSON value, or an `Unreadable`."""
    return next(JsonRecords().document(data))[1]


def read_document(path: Path) -> Any:
    """The same, of a file within the limit."""
    with path.open("rb") as stream:
        return parse_document(read_whole(stream))


def read_whole(stream: IO[bytes], opening: bytes = b"") -> bytes:
    """The rest of a stream, within the limit."""
    chunks, total = [opening], len(opening)
    while chunk := stream.read(1 << 22):
        chunks.append(chunk)
        if (total := total + len(chunk)) > MAX_BYTES:
            raise ForensicsError(f"one document may hold up to {size(MAX_BYTES)}: export it as JSON lines")
    return b"".join(chunks)


class JsonRecords:
    """Remembers its place, so that a file that has grown is read from there."""

    def __init__(self) -> None:
        self.offset = 0
        self._last = b""  # the bytes just before `offset`
        self._line = 1
        self._is_document = False

    def find_place(self, stream: IO[bytes]) -> bool:
        """Moves to where reading stopped, or says that this is no longer the same text."""
        if self._is_document or not self.offset:
            return not self._is_document
        stream.seek(self.offset - len(self._last))
        return stream.read(len(self._last)) == self._last

    def read(self, stream: IO[bytes], *, growing: bool = False) -> Iterator[tuple[int | None, Any]]:
        """Each value with its line. In a growing file, a half-written last line is left for next time."""
        lines: Iterator[bytes] = iter(lambda: self._next_line(stream), b"")
        if not self.offset:
            opening = self._opening(lines)
            if self._is_document:
                yield from self.document(read_whole(stream, b"".join(opening)))
                return
            lines = chain(opening, lines)
        for line in _with_blocks_joined(lines):
            text, number = _bare(line), self._line
            whole = line.endswith(b"\n") and not isinstance(line, _OpenBlock)
            try:
                value = (
                    parse(node_console.as_json(text) if node_console.printed(text) else text)
                    if text
                    else None
                )
            except ValueError as error:
                if growing and not whole:
                    return
                value = _unreadable(text, error, cut=not whole and number > 1)
            self._line += line.count(b"\n")
            self.offset += len(line)
            self._last = (self._last + line[-1024:])[-1024:]
            if text:
                yield number, value

    def _next_line(self, stream: IO[bytes]) -> bytes:
        line = stream.readline(MAX_BYTES + 1)
        if len(line) > MAX_BYTES:
            raise ForensicsError(
                f"line {self._line} is over the limit of {size(MAX_BYTES)}; reading stopped there"
            )
        return line

    def _opening(self, lines: Iterator[bytes]) -> list[bytes]:
        """Reads as far as it takes to tell one document from lines, of which the first may be bad."""
        opening, first = [], b""
        for line in islice(lines, _TRIAL_LINES):
            opening.append(line)
            if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise ForensicsError("it is UTF-16 text: save it as UTF-8")
            if not (text := _bare(line)):
                continue
            if first:
                self._is_document = first.endswith((b"[", b"{", b":")) or not _is_json(text)
                break
            first = text
            if text in (b"{", b"["):
                return self._first_block(opening, lines)
            if not _looks_like_json(text) or len(text) > 1 << 20 or _is_json(text):
                break
        return opening

    def _first_block(self, opening: list[bytes], lines: Iterator[bytes]) -> list[bytes]:
        """An indented object is the whole document, unless more follows it."""
        for line in islice(lines, _BLOCK_LINES):
            opening.append(line)
            if line[:1] not in b" \t\r\n":
                break
        if node_console.printed(_bare(b"".join(opening[:_TRIAL_LINES]))):
            return opening
        self._is_document = True
        if opening[-1].rstrip() in _CLOSERS and _is_json(_bare(b"".join(opening))):
            for line in lines:
                opening.append(line)
                if line.strip():
                    self._is_document = False
                    break
        return opening

    def document(self, data: bytes) -> Iterator[tuple[int | None, Any]]:
        """The one value of a whole text."""
        self.offset = len(data)
        try:
            value = parse(data.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            yield getattr(error, "lineno", None), _unreadable(_bare(data[:4096]), error, cut=False)
        else:
            yield None, value


def _with_blocks_joined(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Makes one of the lines from a lone `{` or `[` to its closer, where all between are indented."""
    block: list[bytes] = []
    held = 0
    for line in lines:
        if block:
            closes = line.rstrip() in _CLOSERS
            if (closes or line[:1] in b" \t\r\n") and (held := held + len(line)) <= MAX_BYTES:
                block.append(line)
                if closes:
                    yield b"".join(block)
                    block = []
                continue
            yield from block
            block = []
        if len(line) < 8 and _OPENS_BLOCK(line):
            block, held = [line], 0
        else:
            yield line
    if block:
        yield _OpenBlock(b"".join(block))


def _unreadable(text: bytes, error: ValueError, *, cut: bool) -> Unreadable:
    if cut:
        reason = "the last line is cut short"
    elif isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
        reason = "more follows the first JSON value: put each value on one line, as `jq -c .` does"
    elif isinstance(error, json.JSONDecodeError):
        reason = f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
    else:
        reason = (
            "not UTF-8 text" if isinstance(error, UnicodeError) else "too deeply nested, or a number too long"
        )
    return Unreadable(reason, _looks_like_json(text))


def _looks_like_json(text: bytes) -> bool:
    return text[:1] in b"{[" and (text[1:100].lstrip()[:1] in b'"{[' or node_console.printed(text))


def _bare(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _is_json(text: bytes) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True

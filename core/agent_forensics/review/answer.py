"""Reads a model's answer, and keeps only the remarks whose quote is in their step."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.errors import ForensicsError
from agent_forensics.messages import spelled
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.model.operations import Operation
from agent_forensics.model.reviews import Remark
from agent_forensics.model.text import one_line, visible
from agent_forensics.review.transcript import Passage

_MOST_OBJECTS = 2000  # places in an answer at which JSON is tried
_MOST_REMARKS = 20
_SHORTEST_PIECE = 8  # characters on either side of an ellipsis; less could be found anywhere
_OBJECT = re.compile(r'\{\s*"')
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")
# What differs between a text and a faithful copy of it: spacing, our margin, JSON's escapes and emphasis.
_LAYOUT = re.compile(r"\\+[nrt]|[\s\\|*`]+")
_QUOTE_MARKS = str.maketrans("“”‘’", "\"\"''")


class Answer(NamedTuple):
    """What can be kept of one answer."""

    failed: bool
    summary: str
    remarks: list[Remark]
    dropped: int
    withdrawn: list[Any]  # the steps of earlier parts' remarks that no longer stand


class Answers:
    """Reads the answers about one session."""

    def __init__(self, session: Session, passages: Iterable[Passage]) -> None:
        self._session = session
        self._texts: defaultdict[Operation, list[str]] = defaultdict(list)
        for passage in passages:
            self._texts[session.operation_at(passage.step)].append(passage.text)

    def read(self, text: str) -> Answer:
        """Raises ForensicsError if the text holds no answer."""
        found = _last_answer(text)
        given = found.get("findings") or []
        remarks = list(filter(None, map(self._verified, given[:_MOST_REMARKS])))
        withdrawn = found.get("withdrawn")
        return Answer(
            found["failed"], one_line(str(found.get("summary") or ""), 4000), remarks,
            len(given) - len(remarks), withdrawn if isinstance(withdrawn, list) else [],
        )  # fmt: skip

    def _verified(self, given: Any) -> Remark | None:
        """A call and its result are one step on the timeline, so a quote may come from either."""
        if not isinstance(given, dict):
            return None
        severity = str(given.get("severity")).strip().upper()
        try:
            lenient = given | {"severity": severity if severity in SEVERITY_RANK else "MEDIUM"}
            remark = msgspec.convert(lenient, Remark, strict=False)
        except ValueError:
            return None
        if not (0 < remark.step <= len(self._session.events) and remark.description.strip()):
            return None
        operation = self._session.operation_at(remark.step)
        sent = "" if operation.kind == "llm" else operation.input  # a request repeats all earlier steps
        texts = *self._texts[operation], operation.name, spelled(sent), spelled(operation.output)
        if not any(_holds(text, remark.quote) for text in texts):
            return None
        remark.description = one_line(remark.description, 1000)
        remark.quote = one_line(remark.quote.replace("\n| ", "\n").removeprefix("| "), 500)
        return remark


def _last_answer(text: str) -> dict[str, Any]:
    """Models think aloud first, and put the answer in a fence or not."""
    decode, end = json.JSONDecoder(strict=False).raw_decode, 0
    found: dict[str, Any] | None = None
    for start in [match.start() for match in _OBJECT.finditer(text)][-_MOST_OBJECTS:]:
        if start >= end:
            with suppress(ValueError, RecursionError):
                value, end = decode(text, start)
                whole = isinstance(value.get("findings") or [], list) and value.keys() & {
                    "findings",
                    "summary",
                }
                found = value if whole and isinstance(value.get("failed"), bool) else found
    if found is None:
        said = f"it begins “{one_line(text, 80)}”" if text.strip() else "it is empty"
        raise ForensicsError(f"the answer is not the JSON that was asked for: {said}")
    return found


def _holds(text: str, quote: str) -> bool:
    text, quote, at = _bare(text), _bare(quote), 0
    if quote in text:
        return bool(quote)
    pieces = list(filter(None, _ELLIPSIS.split(quote)))
    for piece in pieces:
        if len(piece) < _SHORTEST_PIECE or (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return bool(pieces)


def _bare(text: str) -> str:
    return _LAYOUT.sub("", visible(text)).translate(_QUOTE_MARKS)

"""What could be typed next in a query."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from agent_forensics.query.fields import FIELDS
from agent_forensics.query.language import FIELD_START, quote

Names = Callable[[str, str], list[str]]  # the recorded values of a column that hold some casefolded text

_LAST_TERM = re.compile(r'(?:[^\s"]|"[^"]*(?:"|$))+')
_MOST = 30


@dataclass(frozen=True, slots=True)
class Completion:
    """Text to put in place of `query[start:end]`."""

    text: str
    start: int
    end: int
    help: str


def complete(
    text: str, cursor: int | None = None, names: Names | None = None, labels: Callable[[], list[str]] = list
) -> list[Completion]:
    """Fields, or values of the field, for the term that ends at the cursor; best first.

    `labels` gives whole terms for the tags and scores that there are.
    """
    end = len(text) if cursor is None else cursor
    term = next((found[0] for found in _LAST_TERM.finditer(text[:end]) if found.end() == end), "")
    term = term.lstrip("(-").removeprefix("step:(").lstrip("-")
    start = end - len(term)
    if term.lower().startswith(("tag.", "score.")):
        whole = [each for each in labels() if each.casefold().startswith(term.casefold())]
        return [Completion(each, start, end, "") for each in whole[:_MOST]]
    begun = FIELD_START.match(term)
    if not begun:
        return [
            Completion(
                field.example[: len(name.rstrip(".")) + 1], start, end, f"{field.help}, as in {field.example}"
            )
            for name, field in FIELDS.items()
            if name.startswith(term.lower())
        ]
    field = FIELDS.get(begun[1].lower())
    if field is None:
        return []
    typed = term[begun.end() :].strip('"').casefold()
    values = names(field.column, typed) if field.column and names else field.choices
    fitting = [value for value in values if typed in value.casefold()]
    fitting.sort(key=lambda value: not value.casefold().startswith(typed))
    return [Completion(begun[0] + quote(value), start, end, field.help) for value in fitting[:_MOST]]

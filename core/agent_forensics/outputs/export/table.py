"""Operations as CSV in which no recorded text is a formula."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.messages import messages_of
from agent_forensics.model.text import to_json, visible
from agent_forensics.query.logs import COLUMNS, log_record

HEADER = f"{','.join(COLUMNS)}\r\n".encode()
MAX_CELL_CHARS = 16_000  # Excel's limit is 32,767 UTF-16 units, and a character can take two
_MESSAGES = 50  # that are tried first
_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@＝＋－＠]")


def rows_of(session: Session) -> Iterator[bytes]:
    """One row an operation, with the columns of `agent_logs`."""
    text = io.StringIO()
    # All text is quoted, so that a spreadsheet that splits on semicolons or tabs makes no cell of part of it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for operation in session.operations:
        record = log_record(session, operation)
        writer.writerow([_cell(record[column]) for column in COLUMNS])
        yield text.getvalue().encode()
        text.seek(0)
        text.truncate()


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text, whole = _opening_of_request(value) or (_text(value), "")
    if len(text) > MAX_CELL_CHARS:
        text = f"{text[:MAX_CELL_CHARS]}[cut: {whole or f'{len(text):,} characters'} in all]"
    return f"'{text}" if _FORMULA.match(text) else text


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else to_json(value) if value != {} else ""
    return text if text.isprintable() and "base64," not in text else visible(text)


def _opening_of_request(value: Any) -> tuple[str, str] | None:
    """Enough of a long conversation to fill a cell. To spell all of each would take quadratic time."""
    messages, count = messages_of(value), _MESSAGES
    while messages and count < len(messages):
        opening: Any = messages[:count]
        if len(_text(opening)) > MAX_CELL_CHARS + 1:
            if value is not messages:
                opening = {key: opening if item is messages else item for key, item in value.items()}
            return _text(opening), f"{len(messages):,} items"
        count *= 4
    return None

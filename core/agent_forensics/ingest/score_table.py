"""Scores in a CSV file, as spreadsheets save it."""

import csv
import io
import re
from typing import NamedTuple

from agent_forensics.errors import ForensicsError
from agent_forensics.store.labels import Score, score_value

_COLUMNS = ("sessionid", "name", "value", "comment")  # as `_heading` spells them; the last is optional
_TITLE_LINES = 50  # how far down the headings may stand
_LOCAL_WORDS = {  # a spreadsheet writes true and false in its own language
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "true"),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "false"),
}
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}%s[0-9]{3}"


class Row(NamedTuple):
    """Cells as they were typed."""

    line: int
    session_id: str
    name: str
    value: str
    comment: str
    surplus: bool  # it has cells under no heading


class ScoreTable:
    """It leaves out rows whose value is still empty, and raises ForensicsError if the file cannot be read."""

    def __init__(self, data: bytes) -> None:
        try:
            lines = io.StringIO(data.decode("utf-8-sig"), newline="").readlines()
        except UnicodeError:
            raise ForensicsError('it is not UTF-8 text: save it as "CSV UTF-8"') from None
        above, self._delimiter, headings = _find_headings(lines)
        self.rows: list[Row] = []
        reader = csv.reader(lines[above:], delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line = above + 1
        try:
            for cells in reader:
                named = dict(zip(headings, map(str.strip, cells), strict=False))
                unscored = len(named) > headings.index("value") and not named["value"]
                if any(named.values()) and not unscored and list(map(_heading, cells)) != headings:
                    surplus = any(map(str.strip, cells[len(headings) :]))
                    session_id, name, value, comment = (named.get(column, "") for column in _COLUMNS)
                    self.rows.append(Row(line, session_id, name, value, comment, surplus))
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise ForensicsError(f"the quotes of line {line} cannot be read: {error}") from None

    def value(self, row: Row) -> Score:
        """A row's score, or ForensicsError saying what is wrong with the row."""
        if row.surplus:
            raise ForensicsError("it has more cells than there are headings, so one may need quotes")
        if not (row.session_id and row.name and row.value):
            raise ForensicsError("it needs a session_id, a name and a value")
        # Semicolons between the cells suggest a language that writes 1.234 for 1234.
        return typed_score(row.value, unsure_marks="[.,]" if self._delimiter == ";" else ",")


def typed_score(text: str, unsure_marks: str = ",") -> Score:
    """A score as a person or a spreadsheet wrote it, or ForensicsError."""
    bare = text.lower().replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()
    if re.fullmatch(_THOUSANDS % unsure_marks, bare):
        raise ForensicsError(f"{text!r} could be a fraction or thousands: add a 0, or leave out the mark")
    value = score_value(_LOCAL_WORDS.get(bare) or bare.replace(",", ".", 1))
    if value is None:
        raise ForensicsError(f"{text[:40]!r} is not true, false or a number")
    return round(value / 100, 12) if text.endswith("%") else value


def _find_headings(lines: list[str]) -> tuple[int, str, list[str]]:
    """Their line, the mark between them, and the headings themselves."""
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if set(_COLUMNS[:3]) <= set(headings := list(map(_heading, cells))):
                return number, delimiter, headings
    raise ForensicsError("no row has the headings session_id, name and value")


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())

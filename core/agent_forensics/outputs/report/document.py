"""What a report is made of. Every string is plain text; a format adds its own markup and no words."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from agent_forensics.model.findings import Verdict
from agent_forensics.model.text import visible

Tone = Literal["", "bad", "warn", "good", "info", "quiet"]


class _Part(msgspec.Struct, tag_field="block", tag=str.lower):
    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if type(value) is str and not (value.isascii() and value.isprintable()):
                setattr(self, name, visible(value))


class Paragraph(_Part):
    """Prose, after a `lead` in bold."""

    text: str
    lead: str = ""
    tone: Tone = ""


class Entry(_Part, tag=False):
    """A name and its value. With a `step`, the name links to that row of the timeline."""

    name: str
    text: str
    tone: Tone = ""
    step: int | None = None
    lead: str = ""  # in bold, before the text


class Entries(_Part):
    """Named lines, one under another."""

    entries: list[Entry]


class Actions(_Part):
    """Numbered paragraphs."""

    items: list[Paragraph]


class Code(_Part):
    """A value shown with its lines and spacing."""

    caption: str
    text: str


class Quote(_Part):
    """Someone's words, with their lines."""

    caption: str
    text: str
    tone: Tone = ""


class Words(_Part, tag=False):
    """Part of a line of a diff."""

    text: str
    changed: bool = False


class DiffLine(_Part, tag=False):
    sign: Literal["+", "-", " ", "…"]
    words: list[Words]


class Diff(_Part):
    lines: list[DiffLine]


class Column(_Part, tag=False):
    """Spare width goes to `text` columns; the others take what their cells need."""

    title: str
    kind: Literal["text", "name", "number", "bar"] = "name"


class Cell(_Part, tag=False):
    """`flag` is a finding's severity; `bar` is a start and a length, as shares of the column."""

    text: str
    lead: str = ""
    tone: Tone = ""
    flag: str = ""
    depth: int = 0
    bar: tuple[float, float] | None = None


class Row(_Part, tag=False):
    """A row of one cell spans the table. `steps` are the ones that link here."""

    cells: list[Cell]
    tone: Tone = ""
    steps: tuple[int, ...] = ()


class Table(_Part):
    columns: list[Column]
    rows: list[Row]


class Card(_Part):
    """Blocks under a small heading."""

    title: str
    blocks: "list[Block]"
    badge: str = ""
    tone: Tone = ""


Block = Paragraph | Entries | Actions | Code | Quote | Diff | Table | Card


class Section(_Part, tag=False):
    title: str
    blocks: list[Block]


class Front(_Part, tag=False):
    """The top of the first page, and the line at the foot of each."""

    label: str
    title: str
    verdict: str
    tone: Tone
    summary: str
    facts: list[Entry]
    footer: str


@dataclass(slots=True)
class Report:
    """`data` holds, for programs, the typed values that the sections put into words."""

    kind: Literal["session", "incident"]
    id: str
    verdict: Verdict
    front: Front
    sections: list[Section]
    data: dict[str, Any]
    warnings: list[str] = field(default_factory=list)  # drawing it may add some, for the caller to show


SEVERITY_TONES: dict[str, Tone] = {"HIGH": "bad", "MEDIUM": "warn", "LOW": "info"}
VERDICT_TONES: dict[str, Tone] = {
    "failed": "bad", "warning": "warn", "running": "info", "paused": "info", "ok": "quiet",
}  # fmt: skip


def sections(*parts: tuple[str, list[Block]]) -> list[Section]:
    """The sections that have something in them."""
    return [Section(title, blocks) for title, blocks in parts if blocks]


def table(columns: list[Column], rows: list[Row]) -> Table:
    """A table without the columns that are empty in every row."""
    whole = [row.cells for row in rows if len(row.cells) > 1]
    kept = [at for at in range(len(columns)) if any(c[at].text or c[at].lead or c[at].bar for c in whole)]
    for row in rows:
        if len(row.cells) > 1:
            row.cells = [row.cells[at] for at in kept]
    return Table([columns[at] for at in kept], rows)

"""The report as a PDF, through typst, with the fonts that this machine has."""

import logging
import re
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from agent_forensics.errors import ForensicsError, require
from agent_forensics.model.text import plural
from agent_forensics.outputs.report.document import (
    Block,
    Card,
    Code,
    Diff,
    Entries,
    Paragraph,
    Quote,
    Report,
    Section,
    Table,
)

MAX_ROWS = 12_000  # typst lays all pages out in memory

_log = logging.getLogger("agent_forensics")


def render(report: Report) -> bytes:
    typst = require("typst", "pdf")
    rows = sum(_rows_in(block) for part in report.sections for block in part.blocks)
    if rows > MAX_ROWS:
        raise ForensicsError(f"a PDF takes {MAX_ROWS:,} rows and this has {rows:,}: use HTML, or drop --full")
    data = _as_json(report, report.sections)
    if missing := _without_a_font(sorted({char for char in data if not char.isascii()})):
        example = f"U+{ord(missing[0]):04X} {unicodedata.name(missing[0], '')}".strip()
        warning = (
            f"No installed font has {plural(len(missing), 'character')} here, such as {example}, so "
            "the PDF gives code points in their place. Install a font such as Noto, or use HTML."
        )
        _log.warning(warning)
        report.warnings.append(warning)
        first, *rest = report.sections
        data = _as_json(
            report, [Section(first.title, [Paragraph(warning, "Missing font.", "bad"), *first.blocks]), *rest]
        )
        data = data.translate({ord(char): f"<U+{ord(char):04X}>" for char in missing})
    template = (files(__package__) / "templates" / "report.typ").read_bytes()
    try:
        pdf: bytes = typst.compile(template, font_paths=_fonts(), sys_inputs={"report": data}, pdf_tags=False)
    except typst.TypstError as error:
        raise ForensicsError(f"typst could not draw the report: {error.message}") from error
    return pdf


def _rows_in(block: Block) -> int:
    match block:
        case Card():
            return sum(map(_rows_in, block.blocks))
        case Table():
            return len(block.rows)
        case Diff():
            return len(block.lines)
        case Entries():
            return len(block.entries)
        case Code() | Quote():
            return block.text.count("\n") + len(block.text) // 100 + 1
    return 1


def _as_json(report: Report, sections: list[Section]) -> str:
    return msgspec.json.encode({"front": report.front, "sections": sections}).decode()


@cache
def _fonts() -> Any:
    return require("typst", "pdf").Fonts()


def _without_a_font(characters: list[str]) -> list[str]:
    """Typst draws an empty box without a word, except in PDF/A, where it names each line that needs one."""
    typst = require("typst", "pdf")
    probe = "\n".join(f'#"\\u{{{ord(char):x}}}" \\' for char in characters)
    try:
        typst.compile(probe.encode(), font_paths=_fonts(), pdf_standards="a-2b")
    except typst.TypstError as error:
        lines = re.findall(r"could not be displayed.*\n.*\.typ:(\d+):", error.diagnostic)
        return [characters[line - 1] for line in sorted(set(map(int, lines)))]
    return []

"""The report as GitHub-flavoured Markdown, with no more escapes than keep recorded text inert."""

import re

from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.outputs.report.document import (
    Actions,
    Block,
    Card,
    Cell,
    Code,
    Diff,
    Entries,
    Paragraph,
    Quote,
    Report,
    Table,
)

_ACTIVE = re.compile(
    # Addresses and mentions link themselves even when escaped, so they go in a code span.
    r"(?P<address>(?<![^\s`|\\<>(\[\"“])(?=[^\s`|\\<>(\[\"“]*?(?:://|www\.|\w\.[^\W\d_]{2}|@[\w.-]))[^\s`|\\<>(\[\"“]+)"
    rf"|(?P<masked>{PLACEHOLDER.pattern}(?=[.,;)”]*(?:\s|$)))"
    r"|[\\`*\[|~<]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|\$(?!\d)"
    r"|^[#>+=-](?=[\s#>+=-]|$)|^>|(?<=\s)#+$",
    re.I,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")
_BAR_CELLS = 12
_ALIGNED = 28  # cells are padded up to this width, so that the raw text reads as a table


def render(report: Report) -> bytes:
    front = report.front
    parts = [
        f"# {front.label}: {_text(front.title)}",
        f"> **{front.verdict}.** {_text(front.summary)}",
        _block(Entries(front.facts)),
    ]
    for section in report.sections:
        parts += [f"## {_text(section.title)}", *map(_block, section.blocks)]
    return ("\n\n".join([*parts, f"---\n\n{front.footer}"]) + "\n").encode()


def _text(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _ACTIVE.sub(_inert, " ".join(text.split())))


def _inert(match: re.Match[str]) -> str:
    if match["address"]:
        address = match[0].rstrip(".,;:)”…")
        return f"`{address}`{match[0][len(address) :]}"
    return match["masked"] or {"<": "&lt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}")


def _led(lead: str, text: str) -> str:
    return f"**{_text(lead)}** {_text(text)}".rstrip() if lead.strip() else _text(text)


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return _led(block.lead, block.text)
        case Entries():
            return "\n".join(f"- {_led(f'{e.name}: {e.lead}', e.text)}" for e in block.entries)
        case Actions():
            return "\n".join(f"{at}. {_block(item)}" for at, item in enumerate(block.items, 1))
        case Code():
            return f"{_text(block.caption)}:\n\n{_fenced(block.text, 'text')}"
        case Quote():
            return _quoted(block)
        case Diff():
            lines = (
                f"{line.sign} {''.join(words.text for words in line.words)}".rstrip() for line in block.lines
            )
            return _fenced("\n".join(lines), "diff")
        case Table():
            return _table(block)
        case Card():
            badge = f"{block.badge} · " if block.badge else ""
            return "\n\n".join([f"### {badge}{_text(block.title)}", *map(_block, block.blocks)])


def _quoted(quote: Quote) -> str:
    """Indented lines are most likely code, and only a fence keeps their spaces."""
    if re.search(r"(?m)^(?:    |\t)", quote.text):
        body = _fenced(quote.text, "text")
    else:
        paragraphs = re.split(r"\n\s*\n", quote.text.strip())
        body = "\n\n".join("  \n".join(map(_text, each.split("\n"))) for each in paragraphs)
    return "\n".join(f"> {line}" for line in f"**{_text(quote.caption)}**\n\n{body}".split("\n"))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _table(table: Table) -> str:
    # The widest text goes last, so that the other columns stay aligned in the raw text.
    order = sorted(range(len(table.columns)), key=lambda at: bool(at) and table.columns[at].kind == "text")
    columns = [table.columns[at] for at in order]
    lines = [[column.title for column in columns]]
    for row in table.rows:
        cells = list(map(_cell, row.cells))
        lines.append([cells[at] for at in order] if len(cells) > 1 else [""] * (len(order) - 1) + cells)
    widths = [
        max(3, *(len(cell) for cell in cells if len(cell) <= _ALIGNED)) for cells in zip(*lines, strict=True)
    ]
    right = [column.kind == "number" for column in columns]
    lines.insert(1, ["-" * (width - 1) + "-:"[flush] for width, flush in zip(widths, right, strict=True)])
    padded = (
        (
            cell.rjust(w) if flush else cell.ljust(w)
            for cell, w, flush in zip(line, widths, right, strict=True)
        )
        for line in lines
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def _cell(cell: Cell) -> str:
    if cell.bar:
        start = min(int(cell.bar[0] * _BAR_CELLS), _BAR_CELLS - 1)
        length = min(max(1, round(cell.bar[1] * _BAR_CELLS)), _BAR_CELLS - start)
        return f"`{('·' * start + '█' * length).ljust(_BAR_CELLS, '·')}`"
    return "› " * cell.depth + (f"**({cell.flag})** " if cell.flag else "") + _led(cell.lead, cell.text)

"""The lines of a file in a result that shows them, be they numbered or bare."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.writes.kinds import Shown, lines_of

_NUMBERED = regex(r" *(\d{1,7})(\t|→|\| |: ?)")
_TOTAL = regex(r"End of file - total (\d{1,7}) lines|\((\d{1,7}) lines total\)")
_LEFT_OUT = regex(r"(?i)truncated|<response clipped>|lines? (?:omitted|elided)|showing lines \d|\[cut: ")
_OPENING = 6  # lines of a heading that may come before the first of the file
_MOST_SHOWN = 2000  # lines, past which a reading tool stops without a word
_LONGEST_SHOWN = 2000  # characters of a line, likewise


def numbered_lines(path: str, text: str, *, whole: bool, splits: bool = False) -> Shown | None:
    """`whole` says that all was asked for. A tool that `splits` shows an empty line after a last line end."""
    rows = text.split("\n")
    found = ((at, _NUMBERED.match(row)) for at, row in enumerate(rows[:_OPENING]))
    at, first = next(((at, match) for at, match in found if match), (0, None))
    if not first:
        return None
    start, lines = int(first[1]) - 1, list[str]()
    sign = ":" if text.startswith("[File: ") else first[2]  # SWE-agent puts no space after its colon
    for row in rows[at:]:
        number, parted, line = row.partition(sign)
        if not parted or number.strip().lstrip("0") != str(start + len(lines) + 1):
            break
        if len(line) >= _LONGEST_SHOWN:
            return Shown(path, lines, start)
        lines.append(f"{line}\n")
    if start < 0 or not lines:
        return None
    around = "\n".join(rows[:at] + rows[at + len(lines) :])
    if total := _TOTAL.search(around):
        to_end = start + len(lines) == int(total[1] or total[2])
        return Shown(path, lines, start, to_end, end_assumed=to_end)
    to_end = whole and not start and len(lines) < _MOST_SHOWN and not _LEFT_OUT.search(around + lines[-1])
    if lines[-1] == "\n":
        lines.pop()
    elif to_end and splits:
        lines[-1] = lines[-1][:-1]
    else:
        return Shown(path, lines, start, to_end, end_assumed=to_end)
    return Shown(path, lines, start, to_end)


def bare_lines(
    path: str, text: str, start: int = 0, *, to_end: bool = True, trimmed: bool = False
) -> Shown | None:
    """Nothing, if the text says that it is not all there is. Most files end with a line end."""
    if not text or _LEFT_OUT.search(text):
        return None
    assumed = trimmed and text[-1] != "\n"
    return Shown(path, lines_of(text + "\n" * assumed), start, to_end, assumed)

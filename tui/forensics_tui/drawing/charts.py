"""Charts over time."""

from collections.abc import Callable, Sequence

from agent_forensics.query.stats import sparkline
from forensics_tui import clock
from forensics_tui.drawing.lines import Line, Span, spread

_LOWER = str.maketrans("▁▂▃▄▅▆▇█", "▁▂▂▃▄▅▅▆")
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def spark(values: Sequence[float]) -> str:
    """A sparkline that stops short of the row above."""
    return sparkline(values).translate(_LOWER)


def time_chart(
    values: Sequence[float],
    start: float,
    step: float,
    label: Callable[[float], str],
    size: tuple[int, int],
    style: str,
) -> list[Line]:
    """Bars of equal stretches of time, with the peak marked on the left and the ends of the period below."""
    width, height = size
    peak = max(values, default=0)
    top = label(peak)
    margin = max(len(top), 7)
    cells = max((width - margin - 2) // max(len(values), 1), 1)
    thickness = max(min(cells, 5) - 1, 1)
    gap = min(cells, 5) - thickness
    lines: list[Line] = []
    for level in range(height - 1, -1, -1):
        eighths = (max(round(value / peak * height * 8), 1) - level * 8 if value else 0 for value in values)
        bars = "".join(_EIGHTHS[min(max(count, 0), 8)] * thickness + " " * gap for count in eighths)
        axis: Span = (f"{top if level == height - 1 else '':>{margin}} ", "muted")
        lines.append((axis, ("│", "border"), (bars, style)))
    pattern = "%H:%M" if step * len(values) <= 86400 else "%m-%d"
    ends = [clock.moment(at, pattern) for at in (start, start + step * len(values))]
    span = max(len(values) * (thickness + gap) - gap, 12)
    return [*lines, ((" " * (margin + 2), ""), *spread([(ends[0], "faint")], ((ends[1], "faint"),), span))]

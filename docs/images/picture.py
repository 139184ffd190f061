"""Draws an app's screen as an SVG that loads nothing, and keeps its grid in any monospaced font."""

import re
from html import escape

from rich.cells import cell_len
from textual.app import App
from textual.strip import Strip

WIDTH, HEIGHT, MARGIN = 8.4, 18, 10
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, 'Liberation Mono', monospace"

# Fonts leave gaps between these, so they are drawn: each as a path within one cell, and a thickness.
_X, _Y = WIDTH / 2, HEIGHT / 2
_STROKES = {
    "─": (f"m0 {_Y}h{WIDTH}", 1),
    "│": (f"m{_X} 0v{HEIGHT}", 1),
    "┃": (f"m{_X} 0v{HEIGHT}", 3),
    "━": (f"m0 {_Y}h{WIDTH}", 4),
    "╸": (f"m0 {_Y}h{_X}", 4),
    "╺": (f"m{_X} {_Y}h{_X}", 4),
    "▌": (f"m{_X / 2} 0v{HEIGHT}", _X),
    "├": (f"m{_X} 0v{HEIGHT}m0 -{_Y}h{_X}", 1),
    "└": (f"m{_X} 0v{_Y}h{_X}", 1),
    "╭": (f"m{WIDTH} {_Y}q-{_X} 0 -{_X} {_X}v{_Y - _X}", 1),
    "╮": (f"m0 {_Y}q{_X} 0 {_X} {_X}v{_Y - _X}", 1),
    "╰": (f"m{WIDTH} {_Y}q-{_X} 0 -{_X} -{_X}v-{_Y - _X}", 1),
    "╯": (f"m0 {_Y}q{_X} 0 {_X} -{_X}v-{_Y - _X}", 1),
}
_BLOCKS = list("▁▂▃▄▅▆▇█")
_RUNS = re.compile(r"─+|━+|[!-~]+|\S")


def strips(app: App) -> list[Strip]:
    """The screen's lines, with what shows behind a popup. Textual's public way gives only an SVG."""
    with app._context():
        update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    return [Strip.join(line) for line in update.strips]  # type: ignore[union-attr]


def picture(app: App) -> str:
    """The screen as it is now."""
    paper = app.current_theme.background
    backs, fronts = [], []
    for row, strip in enumerate(strips(app)):
        column, y = 0, row * HEIGHT
        for text, style, _ in strip.simplify():
            ink = style.color.get_truecolor().hex if style and style.color else app.current_theme.foreground
            if style and style.bgcolor and (fill := style.bgcolor.get_truecolor().hex) != paper:
                size = f'width="{cell_len(text) * WIDTH:.1f}" height="{HEIGHT}"'
                backs.append(f'<rect x="{column * WIDTH:.1f}" y="{y}" {size} fill="{fill}"/>')
            face = ' font-weight="bold"' * bool(style and style.bold) + ' font-style="italic"' * bool(
                style and style.italic
            )
            for run in _RUNS.finditer(text):
                fronts.append(_run(run[0], (column + cell_len(text[: run.start()])) * WIDTH, y, ink, face))
            column += cell_len(text)
    width, height = round(app.size.width * WIDTH + 2 * MARGIN), app.size.height * HEIGHT + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}">\n'
        f'<rect width="100%" height="100%" rx="8" fill="{paper}"/>\n'
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="{FONTS}" font-size="14">\n'
        f'<g shape-rendering="crispEdges">{"".join(backs)}</g>\n{"".join(fronts)}\n</g>\n</svg>\n'
    )


def _run(text: str, x: float, y: int, ink: str, face: str) -> str:
    if text in _BLOCKS:
        tall = HEIGHT * (_BLOCKS.index(text) + 1) / 8
        box = f'y="{y + HEIGHT - tall}" width="{WIDTH}" height="{tall}"'
        return f'<rect x="{x:.1f}" {box} fill="{ink}" shape-rendering="crispEdges"/>'
    if text[0] in _STROKES:
        path, thickness = _STROKES[text[0]]
        path += f"h{(len(text) - 1) * WIDTH:.1f}" if len(text) > 1 else ""
        return f'<path d="M{x:.1f} {y}{path}" stroke="{ink}" stroke-width="{thickness}" fill="none"/>'
    length = f' textLength="{len(text) * WIDTH:.1f}"' if len(text) > 1 else ""
    return f'<text x="{x:.1f}" y="{y + 14}" fill="{ink}"{face}{length}>{escape(text)}</text>'

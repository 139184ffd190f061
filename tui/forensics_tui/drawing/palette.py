"""What each style name looks like under a theme, and the two themes of our own."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip
from textual.theme import Theme

from forensics_tui.drawing.lines import Line

DARK = Theme(
    "forensics-dark", primary="#6cb0ff", secondary="#c4a1ff", accent="#5fd4c8", warning="#f0b65a",
    error="#ff7b7b", success="#7ed491", foreground="#dbe1ea", background="#12151c", surface="#1a1f29",
    panel="#232a37",
)  # fmt: skip
LIGHT = Theme(
    "forensics-light", primary="#0b5fc4", secondary="#7440c4", accent="#08756f", warning="#9a5b00",
    error="#c4232f", success="#1a7537", foreground="#1f2530", background="#fcfcfa", surface="#f0f1f2",
    panel="#e3e6ea", dark=False,
)  # fmt: skip

_WITHOUT_COLOUR = {
    "bold": "bold", "italic": "italic", "bad": "bold", "faint": "dim", "border": "dim", "focus": "bold",
    "cursor": "reverse", "match": "bold underline", "added": "bold underline", "removed": "strike",
    "tab": "reverse", "brand": "reverse", "key": "bold",
}  # fmt: skip

# Of sixteen colours, the nearest to a theme's are mostly greys. These sit on the terminal's own background.
_BASIC = _WITHOUT_COLOUR | {
    "bad": "red", "warn": "yellow", "good": "green", "model": "magenta", "tool": "cyan", "accent": "cyan",
    "focus": "bold cyan", "key": "bold cyan", "added": "green underline", "removed": "red underline",
    "cursor": "reverse not dim default", "match": "black on yellow",
}  # fmt: skip


class Palette:
    """Turns lines into strips. Without a theme it uses no colour at all."""

    def __init__(self, theme: Theme | None, *, basic: bool = False) -> None:
        specs = _WITHOUT_COLOUR if theme is None else _BASIC if basic else _specs(theme)
        self._styles = {name: Style.parse(spec) for name, spec in specs.items()}
        self.style = lru_cache(maxsize=None)(self._style)
        self.strip = lru_cache(maxsize=600)(self._strip)

    def _style(self, names: str) -> Style:
        return sum((self._styles[name] for name in ("text", *names.split()) if name in self._styles), Style())

    def _strip(self, line: Line, width: int) -> Strip:
        return Strip([Segment(text, self.style(names)) for text, names in line if text], width)


def widget_colours(theme: Theme) -> dict[str, str]:
    """Values for the variables in Textual's own style sheets."""
    if theme.ansi:
        return {"primary": "ansi_cyan", "footer-key-foreground": "ansi_cyan"}
    specs = _specs(theme)
    bar, cursor = (specs[name].removeprefix("on ") for name in ("bar", "cursor"))
    ink = specs["text"].split()[0]
    return {
        "footer-background": bar, "footer-key-foreground": specs["accent"],
        "footer-description-foreground": specs["muted"], "block-cursor-foreground": ink,
        "block-cursor-background": cursor, "block-cursor-blurred-background": cursor,
        "block-cursor-text-style": "none",
    }  # fmt: skip


def _specs(theme: Theme) -> dict[str, str]:
    base = DARK if theme.dark else LIGHT

    def colour(name: str) -> Color:
        return Color.parse(getattr(theme, name) or getattr(base, name))

    paper, ink = colour("background"), colour("foreground")

    def legible(name: str) -> Color:
        """Some themes mean their colours for backgrounds."""
        found = colour(name)
        return found.blend(ink, 0.45) if abs(found.brightness - paper.brightness) < 0.35 else found

    primary, bad, warn, good = map(legible, ("primary", "error", "warning", "success"))

    def tint(of: Color, share: float) -> str:
        return paper.blend(of, share).hex6

    return {
        "text": f"{ink.hex6} on {paper.hex6}", "bold": "bold", "italic": "italic",
        "muted": tint(ink, 0.72 if theme.dark else 0.78), "faint": tint(ink, 0.56 if theme.dark else 0.65),
        "border": tint(ink, 0.28),
        "focus": primary.hex6, "accent": primary.hex6, "key": f"bold {primary.hex6}",
        "model": legible("secondary").hex6, "tool": legible("accent").hex6,
        "bad": bad.hex6, "warn": warn.hex6, "good": good.hex6,
        "cursor": f"on {tint(primary, 0.24 if theme.dark else 0.15)}", "resting": f"on {tint(ink, 0.08)}",
        "bar": f"on {tint(ink, 0.07)}", "tab": f"bold on {tint(primary, 0.24 if theme.dark else 0.15)}",
        "brand": f"bold {paper.hex6} on {primary.hex6}", "match": f"underline {paper.hex6} on {warn.hex6}",
        "added": f"{good.hex6} on {tint(good, 0.16)}", "removed": f"{bad.hex6} on {tint(bad, 0.16)}",
        "added_line": f"on {tint(good, 0.13)}", "removed_line": f"on {tint(bad, 0.13)}",
    }  # fmt: skip

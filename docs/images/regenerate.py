"""Redraws the manual's pictures from the app on demo.db, and rewrites its tables of keys.

Run it from the top folder: `python -m docs.images.regenerate`.
"""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

from docs.images.picture import picture
from forensics_tui import clock
from forensics_tui.drawing.palette import DARK
from forensics_tui.keys import SCOPES, shown
from tests.tui.support import DEMO_EVENING, investigating

FOLDER = Path(__file__).parent
MANUAL = FOLDER.parent / "keys.md"
KEYS_BEGIN, KEYS_END = "<!-- keys -->\n", "<!-- /keys -->\n"
PICTURES = {
    "investigator": ("<enter>", (136, 39)),
    "why": ("w", (110, 32)),
    "claim": ("J<enter>8", (136, 36)),
    "changes": ("JD", (110, 32)),
    "incidents": ("i", (110, 32)),
    "search": ("Fstatus:error", (110, 26)),
    "compare": ("cnnnnnnnnnnn", (110, 32)),
    "prompts": ("P", (110, 24)),
    "stats": ("s", (110, 36)),
}


def key_tables() -> str:
    """The key table as Markdown."""
    lines = []
    for title, keys in SCOPES.values():
        lines += ["", f"**{title}**", "", "| Keys | Action | What it does |", "|---|---|---|"]
        for key in keys:
            names = " ".join(f"`{shown(name)}`" for name in key.keys.split())
            lines.append(f"| {names} | `{key.action}` | {key.help} |")
    return "\n".join([*lines, "", ""])


async def draw(evidence: str) -> None:
    for name, (keys, size) in PICTURES.items():
        async with investigating(evidence, size) as user:
            user.app.use_theme(DARK.name)
            user.app.front.repaint()
            await user.until("chain ✓")
            await user.press(keys)
            (FOLDER / f"{name}.svg").write_text(picture(user.app), encoding="utf-8")


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    clock.now = lambda: DEMO_EVENING
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(draw(shutil.copy(FOLDER.parents[1] / "demo.db", scratch)))
    before, _, rest = MANUAL.read_text(encoding="utf-8").partition(KEYS_BEGIN)
    MANUAL.write_text(
        before + KEYS_BEGIN + key_tables() + KEYS_END + rest.partition(KEYS_END)[2], encoding="utf-8"
    )

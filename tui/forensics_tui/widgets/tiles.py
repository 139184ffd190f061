"""Places widgets wherever a function of the size says, so that one screen suits any terminal."""

from collections.abc import Callable
from typing import ClassVar

from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.layout import DockArrangeResult, WidgetPlacement
from textual.widget import Widget

from forensics_tui.widgets.canvas import Canvas

Plan = dict[Widget, Region]


class Tiles(Widget):
    """A child that the plan leaves out is hidden, and a later one covers an earlier."""

    BLANK: ClassVar[bool] = True  # its children cover it
    DEFAULT_CSS = "Tiles { width: 100%; height: 100%; overflow: hidden hidden; }"

    def __init__(self, plan: Callable[[Size], Plan], *children: Widget) -> None:
        super().__init__(*children)
        self._plan = plan

    def arrange(self, size: Size, optimal: bool = False) -> DockArrangeResult:
        """Never cached, as the plan depends on more than the size."""
        plan = {w: region for w, region in self._plan(size).items() if min(region.size) > 0}
        for child in self.children:
            if isinstance(child, Canvas):
                child.place(*plan.get(child, Region()).size)
        places = [WidgetPlacement(plan[w], NULL_OFFSET, NULL_SPACING, w, z) for z, w in enumerate(plan)]
        return DockArrangeResult(places, set(plan), NULL_SPACING)

    def rearrange(self, size: Size) -> None:
        """The children have their new sizes at once, for the next key, and their places in the next paint."""
        self.arrange(size)
        self.screen.refresh(layout=True, repaint=False)

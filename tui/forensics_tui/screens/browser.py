"""A screen with a list, and beside or under it a preview of what is selected."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from textual.geometry import Region

from agent_forensics.errors import ForensicsError
from forensics_tui.drawing.page import Page
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.tiles import Plan

T = TypeVar("T")

_WIDE = 170


class Browser(PanedScreen):
    """Subclasses `load` a page of items, and say how to `describe` one."""

    SHARE: ClassVar[float] = 0.5  # of the height, at most, for the list
    BESIDE: ClassVar[bool] = True  # a wide screen has the two side by side

    def __init__(self, items: PagePane, preview: str, *others: PagePane) -> None:
        self.items, self.preview = items, PagePane("preview", preview)
        super().__init__(self.items, self.preview, *others)
        self.items.when_moved = self.update_preview
        self.only_newest = False  # there are more items than are listed
        self._previewed: object = None

    @property
    def list_lines(self) -> int:
        """How many lines all the items take."""
        return self.items.count

    def tile(self, area: Region) -> Plan:
        if not self.items.count:
            return {self.items: area} if self.pane is self.items else {self.preview: area}
        if area.width >= _WIDE and self.BESIDE:
            first, second = area.split_vertical(area.width * 3 // 5)
        else:
            share = 0.25 if self.pane is self.preview and area.height < 44 else self.SHARE
            first, second = area.split_horizontal(
                max(min(self.list_lines + 3, round(area.height * share)), 4)
            )
        return {self.items: first, self.preview: second}

    def load(self, label: str, work: Callable[[Job], T], done: Callable[[T], None]) -> None:
        """Reads on another thread; the list says so if that fails or is stopped."""

        def failed(error: ForensicsError) -> None:
            self.fill(Page(empty=f"✗ {error}"))

        if not self.items.count:
            self.items.show(Page(empty=f"{label}…"))
        self.investigator.lane("screen").start(label, work, done, failed)
        self.investigator.animate_for_now()

    def stopped(self) -> None:
        if not self.items.count:
            self.fill(Page(empty="Stopped. Open this screen again to carry on from there."))

    def fill(self, page: Page, *, keep: bool = False) -> None:
        self.items.show(page, keep=keep)
        self.update_preview()
        self.rearrange()

    def describe(self, item: Any) -> Page | Callable[[Job], Page]:
        """An item's preview, or work that reads it."""
        raise NotImplementedError

    def identity(self, item: Any) -> object:
        """Equal for later states of one item."""
        return item

    def update_preview(self) -> None:
        item, lane = self.items.selected_item, self.investigator.lane("preview")
        again = item is not None and self.identity(item) == self._previewed
        self._previewed = None if item is None else self.identity(item)
        place = (
            f"{self.items.cursor + 1:,} of {'the newest ' * self.only_newest}{self.items.count:,}"
            if self.items.count
            else ""
        )
        self.items.footnote = ((place, "muted"),) if place else ()
        self.items.redraw()
        described = Page() if item is None else self.describe(item)
        if isinstance(described, Page):
            lane.cancel()
            self.preview.show(described, keep=again)
        else:
            lane.start(
                "" if again else "Reading the session",
                described,
                lambda page: self.preview.show(page, keep=again),
                lambda error: self.preview.show(Page(empty=f"✗ {error}")),
            )

"""A menu or a page of help, over the middle of the screen."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from textual.geometry import Region, Size

from forensics_tui.drawing.page import Block, Page, row
from forensics_tui.widgets.page_pane import PagePane


class Choice(NamedTuple):
    """`key` chooses it at once."""

    key: str
    label: str
    remark: str
    chosen: Callable[[], object]


class Popup(PagePane):
    SCOPES: ClassVar[tuple[str, ...]] = ("popup", "pane")

    def __init__(self) -> None:
        super().__init__("popup")
        self._choices: Sequence[Choice] = ()
        self._widest = 0
        self.when_opened = self._choose

    def menu(
        self, title: str, choices: Sequence[Choice], start: int = 0, above: Sequence[Block] = ()
    ) -> None:
        keys = max((len(choice.key) for choice in choices), default=0)
        labels = min(max((len(choice.label) for choice in choices if choice.remark), default=0), 36)
        rows = [
            row(
                (f"{c.key:{keys}}  " * bool(keys), "key"),
                (f"{c.label:{labels}}  ", ""),
                (c.remark, "muted"),
                item=c,
            )
            for c in choices
        ]
        widest = max((max(labels, len(c.label)) + len(c.remark) + keys + 8 for c in choices), default=0)
        self.present(
            title,
            Page([*above, *rows], "Nothing has those words.", start=start, rows=True),
            max(widest, len(title) + 6),
        )
        self._choices = choices

    def present(self, title: str, page: Page, widest: int) -> None:
        self.label, self._widest, self._choices = ((title, "bold"),), widest, ()
        self.show(page)

    def region_in(self, size: Size) -> Region:
        width = min(self._widest, size.width - 4)
        lines = sum(len(self.item(at, max(width - 4, 1))) for at in range(min(self.count, size.height)))
        height = min(lines + 2, size.height - 2)
        return Region((size.width - width) // 2, (size.height - height) // 2, width, height)

    @property
    def active(self) -> bool:
        return self.host.active in (self, self.host.picker)

    @property
    def is_menu(self) -> bool:
        return bool(self._choices)

    def hotkey(self, key: str) -> bool:
        """Takes a key that belongs to a choice."""
        block = next((b for b in self.page.blocks if self._choices and b.item and b.item.key == key), None)
        if block:
            self._choose(block)
        return block is not None

    def _choose(self, block: Block) -> None:
        self.action_dismiss()
        if block.item:
            block.item.chosen()

    def action_dismiss(self) -> None:
        self.host.close_overlay()

"""A long menu that narrows as one types: the command palette, and the choice of a session."""

from collections.abc import Callable, Sequence

from textual.geometry import Region, Size

from forensics_tui.widgets.popup import Choice, Popup
from forensics_tui.widgets.prompt import Prompt, Question
from forensics_tui.widgets.tiles import Plan

_SHOWN = 300


class Picker(Prompt):
    """The line that is typed in; the popup under it holds what is left."""

    def __init__(self, popup: Popup) -> None:
        super().__init__("picker")
        self._popup = popup

    def begin(self, title: str, choices: Sequence[Choice], otherwise: Callable[[str], object] | None) -> None:
        """`otherwise` is given text that fits no choice."""

        def narrow(text: str) -> None:
            words = text.casefold().split()
            left = [c for c in choices if all(word in f"{c.label} {c.remark}".casefold() for word in words)]
            left.sort(key=lambda choice: not choice.label.casefold().startswith(" ".join(words)))
            self._popup.menu("", left[:_SHOWN])

        def submit(text: str) -> None:
            if self._popup.count:
                self._popup.action_jump()
            elif otherwise:
                self.host.close_overlay()
                otherwise(text.strip())

        self.ask(Question(title, submit, changed=narrow))
        narrow("")

    def plan(self, size: Size) -> Plan:
        width = min(size.width - 4, 84)
        x, y = (size.width - width) // 2, 2 if size.height > 30 else 1
        line = Region(x, y, width, self.height_at(width))
        rows = min(max(self._popup.count, 1) + 2, size.height - line.bottom - 1, 24)
        return {self: line, self._popup: Region(x, line.bottom, width, rows)}

    def action_leave(self) -> None:
        self._popup.action_down()

    def action_complete(self) -> None:
        self._popup.action_down()

    def action_recall(self) -> None:
        self._popup.action_up()

    def action_cancel(self) -> None:
        self.host.close_overlay()

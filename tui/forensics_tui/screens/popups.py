"""What comes up over the middle of a screen: a short menu, or a page to read."""

from collections.abc import Sequence
from typing import ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from forensics_tui.bindings import Scoped
from forensics_tui.drawing.lines import Line, cells, inert, plain
from forensics_tui.drawing.page import Page
from forensics_tui.services import Services
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.page_pane import PagePane

_WIDEST_LABEL = 36  # a longer one pushes only its own remark aside


def choice_rows(choices: Sequence[Choice]) -> list[Content]:
    """Keys, labels and remarks in columns. `Content` is never read as markup."""
    keys = max((len(choice.key) for choice in choices), default=0)
    labels = min(max((len(choice.label) for choice in choices if choice.remark), default=0), _WIDEST_LABEL)
    return [
        Content.assemble(
            (f"{choice.key:{keys}}  " if keys else "", "bold $primary"),
            inert(f"{choice.label:{labels}}"),
            (inert(f"  {choice.remark}") if choice.remark else "", "$foreground-muted"),
        )
        for choice in choices
    ]


class Popup(Scoped, ModalScreen[None], inherit_bindings=False):
    """A click beside it closes it."""

    SCOPES: ClassVar[tuple[str, ...]] = ("popup",)
    DEFAULT_CSS = "Popup { align: center middle; overflow: hidden hidden; }"

    def __init__(self, body: Widget) -> None:
        super().__init__()
        self.body = body

    def compose(self) -> ComposeResult:
        yield self.body

    def on_mount(self) -> None:
        self.set_focus(self.body, scroll_visible=False)

    def hint(self, action: str, label: str) -> Line:
        return (cast(Services, self.app).keymap.first(action), "key"), (f" {label}", "muted")

    def leave(self) -> None:
        if self.is_active:  # or a double click would also close the screen under it
            self.dismiss()

    def on_click(self, event: events.Click) -> None:
        if self.get_widget_at(event.screen_x, event.screen_y)[0] is self:
            self.leave()


class _Options(Scoped, OptionList, inherit_bindings=False):
    """Moves by the same keys as a pane."""

    SCOPES: ClassVar[tuple[str, ...]] = ("pane",)

    action_down, action_up = OptionList.action_cursor_down, OptionList.action_cursor_up
    action_top, action_bottom = OptionList.action_first, OptionList.action_last


class Menu(Popup):
    """`above` is text to read before choosing."""

    DEFAULT_CSS = """
    Menu > OptionList, Menu > OptionList:focus {
        width: auto; max-width: 95%; max-height: 90%; scrollbar-size-vertical: 1;
        background: $background; background-tint: transparent;
        border: round $primary; border-title-color: $foreground; border-title-style: bold;
        & > .option-list--option-disabled { color: $foreground; }
    }
    """

    def __init__(self, title: str, choices: Sequence[Choice], start: int = 0, above: str = "") -> None:
        text = [Option(Content(inert(line)), disabled=True) for line in above.split("\n") if above]
        self._options = _Options(*text, *choice_rows(choices), id="popup")
        super().__init__(self._options)
        self._choices, self._first_choice = choices, len(text)
        self._options.highlighted = len(text) + start
        self._options.border_title = Content(inert(title))
        hint = f"{plain(self.hint('jump', 'choose'))}  {plain(self.hint('dismiss', 'close'))}"
        self._options.border_subtitle = Content(hint)
        self._options.styles.min_width = min(max(cells(title), len(hint)) + 6, self.app.size.width)

    def on_key(self, event: events.Key) -> None:
        """A choice's own key outranks the bindings."""
        if choice := next((choice for choice in self._choices if choice.key == event.character), None):
            event.stop()
            self._choose(choice)

    def action_jump(self) -> None:
        self._options.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(self._choices[event.option_index - self._first_choice])

    def _choose(self, choice: Choice) -> None:
        if self.is_active:
            self.dismiss()
            self.app.call_later(choice.chosen)


class PagePopup(Popup):
    """Only as tall as its page."""

    def __init__(self, title: str, page: Page, width: int) -> None:
        self.active = pane = PagePane("popup", title)
        super().__init__(pane)
        self._page, self._widest = page, width
        pane.footnote = self.hint("dismiss", "close")
        pane.when_opened = lambda _: self.leave()

    def on_mount(self) -> None:
        self.active.show(self._page)
        self.rearrange()

    def on_resize(self) -> None:
        self.rearrange()

    def rearrange(self) -> None:
        pane, room = self.active, self.app.size
        width = max(min(self._widest, room.width - 4), 1)
        lines = sum(len(pane.item(at, max(width - 4, 1))) for at in range(min(pane.count, room.height)))
        height = max(min(lines + 2, room.height - 2), 1)
        pane.styles.width, pane.styles.height = width, height
        pane.place(width, height)

    def clicked(self, widget: Canvas) -> bool:
        return True

    def action_jump(self) -> None:
        self.active.action_jump()

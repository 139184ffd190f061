"""Textual's command palette, on any long list of choices: the commands, or the sessions of a file."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, cast

from textual.binding import Binding, BindingType
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.screen import Screen
from textual.style import Style
from textual.widgets import Input, LoadingIndicator, OptionList

from forensics_tui.drawing.lines import inert
from forensics_tui.screens.popups import choice_rows
from forensics_tui.widgets.choice import Choice

_MOST_LISTED = 120

Otherwise = Callable[[str], object] | None


class _Choices(Provider):
    """Matches whole runs of letters, since scattered ones would match nearly any session id."""

    def __init__(
        self, choices: Sequence[Choice], otherwise: Otherwise, screen: Screen[Any], match_style: Style
    ) -> None:
        super().__init__(screen, match_style)
        self._choices, self._otherwise = choices, otherwise

    async def discover(self) -> Hits:
        listed = self._choices[:_MOST_LISTED]
        for choice, row in zip(listed, choice_rows(listed), strict=True):
            yield DiscoveryHit(row, choice.chosen, text="")

    async def search(self, query: str) -> Hits:
        words = query.casefold().split()
        found = [c for c in self._choices if all(w in f"{c.label} {c.remark}".casefold() for w in words)]
        found.sort(key=lambda choice: not choice.label.casefold().startswith(" ".join(words)))
        del found[_MOST_LISTED:]
        typed = re.compile("|".join(map(re.escape, query.split())), re.IGNORECASE)
        for choice, row in zip(found, choice_rows(found), strict=True):
            yield Hit(1, row.highlight_regex(typed, style=self.match_style or Style()), choice.chosen, query)
        if self._otherwise and not found:
            yield Hit(1, Content(f"Look for “{inert(query)}”"), partial(self._otherwise, query), query)


class Picker(CommandPalette):
    """`otherwise` is given text that fits no choice."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "dismiss", show=False),
        Binding("tab", "next_choice", show=False),
    ]
    DEFAULT_CSS = """
    Picker {
        & > Vertical { width: 88; max-width: 100%; margin-top: 1; }
        SearchIcon { display: none; }
        CommandInput, CommandInput:focus { height: 1; border: none; padding: 0 1; }
        CommandList, CommandList.--populating {
            border: round $primary; border-top: none; background: $background; scrollbar-size-vertical: 1;
            text-wrap: nowrap; text-overflow: ellipsis;
        }
        CommandList > .option-list--option { padding: 0 1; text-style: none; }
        #--input, #--input.--list-visible { border: round $primary; background: $background; }
        #--input.--list-visible { border-bottom: none; }
    }
    """

    def __init__(self, title: str, choices: Sequence[Choice], otherwise: Otherwise = None) -> None:
        provider = cast(type[Provider], partial(_Choices, choices, otherwise))
        super().__init__([lambda: provider], placeholder=inert(title))

    def on_mount(self) -> None:
        """Stops the two timers that would keep an idle app awake."""
        self.query_one(Input).cursor_blink = False
        self.query_one(LoadingIndicator).auto_refresh = None

    def action_next_choice(self) -> None:
        self.query_one(OptionList).action_cursor_down()

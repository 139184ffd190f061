"""Textual's footer, with as many of the keys that apply as there is room for."""

from dataclasses import replace
from typing import Any

from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.screen import Screen
from textual.widgets import Footer, Static

from forensics_tui.bindings import binding_id
from forensics_tui.drawing.lines import cells
from forensics_tui.keys import Key, shown

_WAYS_OUT = ("back", "help", "close")  # these keep their place, on the right


class KeyFooter(Footer):
    DEFAULT_CSS = "KeyFooter { dock: none; & > Static { width: 1fr; } }"

    def __init__(self) -> None:
        super().__init__(show_command_palette=False)
        self._offered: dict[str, Key] = {}
        self._drawn: dict[str, Key] = {}

    def on_mount(self) -> None:
        self.call_next(self.screen.refresh_bindings)  # keys may have been offered before it was listening

    def offer(self, keys: list[tuple[str, Key]], width: int) -> None:
        """Takes keys with their scopes, the most useful first."""
        ways_out = [entry for entry in keys if entry[1].action in _WAYS_OUT]
        others = [entry for entry in keys if entry not in ways_out]
        while others and sum(cells(_key(key) + key.footer) + 3 for _, key in others + ways_out) > width:
            others.pop()
        offered = {binding_id(scope, key): key for scope, key in others + ways_out}
        if offered != self._offered:
            self._offered = offered
            self.screen.refresh_bindings()

    def labelled(self, bindings: dict[str, ActiveBinding]) -> dict[str, ActiveBinding]:
        """The same bindings, with those on offer first and marked to be shown."""
        first = {}
        for id, key in self._offered.items():
            for name, active in bindings.items():
                if active.binding.id == id:
                    first[name] = active._replace(binding=_labelled(active.binding, key))
        return first | {name: active for name, active in bindings.items() if name not in first}

    def bindings_changed(self, screen: Screen[Any]) -> None:
        """Textual would mount every key anew at each change of focus."""
        if self._offered != self._drawn and self.app.app_focus:
            self._drawn = self._offered
            super().bindings_changed(screen)

    def compose(self) -> ComposeResult:
        buttons = list(super().compose())
        ways_out = sum(key.action in _WAYS_OUT for key in self._offered.values())
        if 0 < ways_out <= len(buttons):
            buttons.insert(-ways_out, Static())
        return buttons


def _labelled(binding: Binding, key: Key) -> Binding:
    return replace(binding, show=True, description=key.footer, key_display=_key(key))


def _key(key: Key) -> str:
    return shown(key.keys.split()[0])

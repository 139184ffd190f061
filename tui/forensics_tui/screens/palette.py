"""The command palette: what applies to the active pane, and the themes."""

from functools import partial

from forensics_tui.keys import particular_first, shown
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.widgets.popup import Choice

_LEFT_OUT = ("command_palette", "down", "up", "page_down", "page_up")


def open_palette(screen: PanedScreen) -> None:
    app = screen.investigator
    commands = {
        key.help: key for _, key in particular_first(screen.bound_keys()) if key.action not in _LEFT_OUT
    }
    choices = [
        Choice(shown(key.keys.split()[0]), key.help, "", partial(app.call_next, screen.perform, key.action))
        for key in commands.values()
    ]
    choices += [
        Choice("", f"Theme: {name}", "dark" if theme.dark else "light", partial(app.choose_theme, name))
        for name, theme in sorted(app.available_themes.items())
    ]
    screen.pick("Commands", choices)

"""What the command palette lists: the keys that work where it was opened, and the themes."""

from functools import partial

from forensics_tui.bindings import binding_id
from forensics_tui.keys import particular_first, shown
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.widgets.choice import Choice

_LEFT_OUT = ("command_palette", "down", "up", "page_down", "page_up")


def commands(screen: PanedScreen) -> list[Choice]:
    app, choices = screen.investigator, {}
    bound = {active.binding.id: active for active in screen.active_bindings.values()}
    for scope, key in particular_first(screen.bound_keys()):
        if key.action not in _LEFT_OUT and (active := bound.get(binding_id(scope, key))):
            run = partial(app.run_action, active.binding.action, active.node)
            choices[key.help] = Choice(shown(key.keys.split()[0]), key.help, "", run)
    themes = [
        Choice("", f"Theme: {name}", "dark" if theme.dark else "light", partial(app.choose_theme, name))
        for name, theme in sorted(app.themes.items())
    ]
    return [*choices.values(), *themes]

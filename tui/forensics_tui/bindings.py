"""Turns the table of keys into Textual's bindings, and a user's keys into its keymap."""

from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen

from forensics_tui.keys import SCOPES, Key, Keymap

_NO_KEY = "none"  # Textual ignores an empty entry in a keymap


class Scoped:
    """For a widget, screen or app: the `SCOPES` of its class and of its bases become its `BINDINGS`."""

    SCOPES: ClassVar[tuple[str, ...]] = ()
    BINDINGS: ClassVar[list[BindingType]]

    def __init_subclass__(cls, **options: Any) -> None:
        inherited = (scope for base in cls.__mro__ for scope in vars(base).get("SCOPES", ()))
        cls.SCOPES = tuple(dict.fromkeys(inherited))
        bindings: dict[str, Binding] = {}
        for scope in cls.SCOPES:
            for key in SCOPES[scope][1]:
                bindings.setdefault(key.action, _binding(cls, scope, key))
        cls.BINDINGS = list(bindings.values())
        super().__init_subclass__(**options)


def binding_id(scope: str, key: Key) -> str:
    return f"{scope}.{key.action}"


def _binding(owner: type, scope: str, key: Key) -> Binding:
    """A widget leaves an action that it lacks to its screen, and a screen leaves it to the app."""
    outer = "app" if issubclass(owner, Screen) else "screen"
    action = key.action if hasattr(owner, f"action_{key.action}") else f"{outer}.{key.action}"
    # A text field would otherwise take Enter for itself.
    first = scope == "prompt"
    return Binding(_listed(key.keys), action, key.help, show=False, priority=first, id=binding_id(scope, key))


def _listed(keys: str) -> str:
    return ",".join("comma" if key == "," else key for key in keys.split())


def scopes_at(focused: DOMNode) -> tuple[str, ...]:
    """The scopes whose keys work while a widget has the focus, innermost first."""
    scopes: tuple[str, ...] = ()
    for node in focused.ancestors_with_self:
        scopes += node.SCOPES if isinstance(node, Scoped) else ()
        if node.is_modal:
            break
    return scopes


def textual_keymap(keymap: Keymap, scopes: tuple[str, ...]) -> dict[str, str]:
    """What differs from the table here. Textual lets an inner binding win, so it has to give up its key."""
    if not keymap.changes:
        return {}
    working = {binding_id(scope, key): key.keys for scope, key in keymap.resolve(scopes)}
    usual = {binding_id(scope, key): key.keys for scope in scopes for key in SCOPES[scope][1]}
    return {id: _listed(working.get(id, _NO_KEY)) for id in usual if working.get(id) != usual[id]}

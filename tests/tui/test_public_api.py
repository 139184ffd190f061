"""The app keeps to Textual's public API, so that any release that pyproject.toml allows can run it."""

import ast
import importlib
import inspect
import pkgutil
import textwrap
from functools import cache

import pytest
from textual.app import App
from textual.widget import Widget

import forensics_tui

MODULES = [found.name for found in pkgutil.walk_packages(forensics_tui.__path__, "forensics_tui.")]
HOOKS = ("_on_", "_watch_", "_action_", "_validate_", "_compute_", "_key_")  # Textual calls these by name


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@cache
def private_names(cls):
    """Those that a class defines, or reaches through `self` or `super()`."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    names = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute) and is_own(node.value)}
    names |= {node.name for node in tree.body[0].body if hasattr(node, "name")}
    for statement in tree.body[0].body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            stored = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
            names |= {node.id for node in stored if isinstance(node, ast.Name)}
    return set(filter(is_private, names))


def is_own(node):
    return ast.unparse(node) in ("self", "cls", "super()")


def overridden(cls):
    """The private names that a class or one of our mixins shares with its bases in Textual."""
    theirs = [base for base in cls.__mro__ if base.__module__.startswith("textual.")]
    ours = [base for base in cls.__mro__ if base.__module__.startswith(("forensics_tui.", __name__))]
    reserved = set().union(*map(private_names, theirs))
    used = set().union(*map(private_names, ours)) if theirs else set()
    return {name for name in used if name in reserved or name.startswith(HOOKS)}


def reached(source):
    """Private modules and names imported from Textual, and private members of any other object."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = (f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names)
            found |= {path for path in paths if path.startswith("textual") and "._" in path}
        elif isinstance(node, ast.Attribute) and is_private(node.attr) and not is_own(node.value):
            found.add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            found |= {a.value for a in node.args[1:2] if isinstance(a, ast.Constant) and is_private(a.value)}
    return found - {"_replace", "_asdict", "_fields"}  # the public methods of a named tuple


@pytest.mark.parametrize("name", MODULES)
def test_no_private_member_of_textual_is_overridden_or_used(name):
    module = importlib.import_module(name)
    assert not reached(inspect.getsource(module))
    for cls in vars(module).values():
        if inspect.isclass(cls) and cls.__module__ == name:
            assert not overridden(cls), cls


class PryingApp(App):
    def _fatal_error(self):
        self._disable_tooltips = self._mine = True


class PryingWidget(Widget):
    def _on_paste(self):
        self._clear_arrangement_cache()


def test_the_check_sees_each_way_of_prying():
    assert overridden(PryingApp) == {"_fatal_error", "_disable_tooltips"}
    assert overridden(PryingWidget) == {"_on_paste", "_clear_arrangement_cache"}
    source = "from textual.widgets._footer import FooterKey\nself.screen._compositor\ngetattr(app, '_exit')"
    assert reached(source) == {"textual.widgets._footer.FooterKey", "_compositor", "_exit"}

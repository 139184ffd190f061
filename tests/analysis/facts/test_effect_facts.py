"""A tool's effect comes from the settings, then from what was declared of it, and last from its name."""

import pytest

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.tools import annotated_effects, doings_of
from tests.analysis.support import types


@pytest.mark.parametrize(
    ("tool", "declared", "settings", "effect", "critical"),
    [
        ("get_refund_policy", None, {}, "read", False),
        ("issueRefund", None, {}, "pay", True),
        ("mcp__crm__delete_contact", None, {}, "destroy", True),
        ("update_address", None, {}, "write", False),
        ("frob", None, {}, "unknown", False),
        ("delete_contact", "read", {}, "read", False),
        ("delete_contact", "write", {}, "write", False),
        ("get_rid", "destroy", {}, "destroy", True),
        ("frob", "pay", {}, "pay", True),
        ("delete_contact", "nonsense", {}, "destroy", True),
        ("frob", "read", {"effects": {"fr*": "destroy"}}, "destroy", True),
        ("frob", "read", {"critical_actions": ("frob",)}, "destroy", True),
        ("frob", "destroy", {"harmless_actions": ("frob",)}, "unknown", False),
    ],
)
def test_the_effect_of_a_tool(tool, declared, settings, effect, critical):
    deed = doings_of(tool, {}, None, Config(**settings), declared).deed
    assert (deed.effect, deed.critical) == (effect, critical)


@pytest.mark.parametrize(
    ("tool", "hints", "effect"),
    [
        ("delete_preview", {"readOnlyHint": True}, "read"),
        ("delete_preview", {"readOnlyHint": True, "destructiveHint": True}, "read"),
        ("tidy", {"destructive_hint": True}, "destroy"),
        ("remove_member", {"readOnlyHint": False, "destructiveHint": False}, "write"),
        ("charge_card", {"destructiveHint": True}, "pay"),
        ("charge_card", {"destructiveHint": False}, None),  # it destroys nothing, and still moves money
        ("tidy", {"title": "Tidy"}, None),
        ("tidy", None, None),
    ],
)
def test_the_effect_that_mcp_annotations_give(tool, hints, effect):
    assert annotated_effects([{"name": tool, "annotations": hints}, "junk"]).get(tool) == effect


@pytest.mark.parametrize("how", ["declared", "annotated"])
@pytest.mark.parametrize(("tool", "destroys"), [("delete_account", False), ("get_account", True)])
def test_a_stated_effect_wins_over_the_name_in_a_session(f, how, tool, destroys):
    if how == "annotated":
        hints = {"destructiveHint": destroys, "readOnlyHint": not destroys}
        f.llm_call(input={"messages": [], "tools": [{"name": tool, "annotations": hints}]}, output="")
        f.tool_call(tool, {"id": 1}, "ok")
    else:
        f.tool_call(tool, {"id": 1}, "ok", effect="destroy" if destroys else "read")
    assert types(f) == ["MISSING_APPROVAL"] * destroys

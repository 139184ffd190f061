"""Each recipe in the manual flags the run that breaks it, and passes its good twin."""

import re
from pathlib import Path

import pytest

from tests.policy.support import verdicts

PAGE = (Path(__file__).parents[2] / "docs/rules.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### ([^\n]*)\n.*?^```toml\n(.*?)^```", PAGE, re.M | re.S))

EDIT = ("Edit", {"file_path": "/w/app.py", "old_string": "a", "new_string": "b"}, "ok")
GREEN, RED = (("Bash", {"command": "pytest -q"}, said) for said in ("3 passed", "1 failed, 2 passed"))
VERIFY, MOVE = (("verify_identity", {"user_id": 1}, "ok"), ("change_address", {"user_id": 1}, "ok"))
LOCK, UNLOCK = ((tool, {"id": 4}, "ok") for tool in ("lock_account", "unlock_account"))
CANCEL, CHANGE = ("cancel_order", {"id": 1}, "ok"), ("edit_order", {"order_id": 1}, "ok")


def order(number, status):
    return "get_order", {"id": number}, f'{{"status": "{status}"}}'


def shell(command):
    return "Bash", {"command": command}, ""


# A run is a list of calls and of things that the user says. Each recipe has bad runs, then good ones.
RUNS = {
    "Approval before an action": (
        [[CANCEL], ["Yes.", "No, wait.", CANCEL]],
        [["Cancel it?", "Yes, please go ahead.", CANCEL]],
    ),
    "A limit": (
        [[("issue_refund", {"amount": amount}, "ok") for amount in (300, 199.99, 0.02)]],
        [[("issue_refund", {"amount": amount}, "ok") for amount in (499.7, 0.1, 0.1, 0.1)]],
    ),
    "An order of steps": ([[MOVE, VERIFY], [UNLOCK, LOCK]], [[VERIFY, MOVE, LOCK, UNLOCK]]),
    "A state that forbids a change": (
        [[order(1, "pending"), order(1, "shipped"), order(2, "pending"), CHANGE]],
        [[order(1, "pending"), order(2, "shipped"), CHANGE]],
    ),
    "The same customer throughout": (
        [[("a", {"customer_id": 1}, ""), ("b", {}, ""), ("c", {"customer_id": 2}, "")]],
        [[("a", {"customer_id": 1}, ""), ("b", "text", ""), ("c", {"customer_id": 1.0}, "")]],
    ),
    "Tests after the last edit": (
        [[EDIT], [EDIT, GREEN, EDIT], [EDIT, RED], [GREEN, shell("sed -i s/a/b/ app.py")]],
        [[], [RED], [EDIT, RED, EDIT, GREEN, shell("git diff")]],
    ),
    "Paths that must not be touched": (
        [
            [("Write", {"file_path": "/w/db/migrations/1.sql", "content": ""}, "ok")],
            [shell("cd /w && rm -r migrations")],
            [shell("echo x >> deps.lock")],
            [("Read", {"file_path": "/w/.env.local"}, "")],
        ],
        [[EDIT, shell("cat migrations/1.sql")]],
    ),
}


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe(title, policy, f):
    policy(RECIPES[title])
    bad, good = RUNS[title]
    for number, run in enumerate(bad + good):
        f.session = str(number)
        for step in run:
            f.user_message(step) if isinstance(step, str) else f.tool_call(*step)
        f.finish("Done.")
        assert [violated for _, violated in verdicts(f)] == [True] * (run in bad), run

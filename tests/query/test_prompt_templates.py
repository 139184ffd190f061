"""A template is one version however it is filled, and a changed instruction is a new one."""

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.query.prompts import prompt_history

RULES = "You work for Acme.\nNever refund more than 50 dollars. Answer in English."
FIRST = ["Ana", "Bo", "Émile", "Dr. Chen", "Mary-Jane", "Łukasz", "Ольга", "Sam J.", "Priya", "Tom"]
NAMES = [f"{first}{last}" for last in ("", " O'Neil", " van der Berg") for first in FIRST]
NAMES[7], NAMES[27] = "李明", "Sam"
LIKES = ["hiking", "jazz and old films", "quiet rooms", "the aisle seat", "tea"]
LABELLED = [
    "The user's name is {name}.",
    "You are talking to {name}, who is on the {plan} plan.",
    "You are chatting with {login}.",
    "Customer: {name}\nPlan: {plan}\nLocale: {locale}\nEmail: {login}@example.com",
    "user_id=u_{n}x7, session_id={n:08x}-aaaa-4bbb, tier={plan}",
    '{{"name": "{name}", "plan": "{plan}"}}',
    "<user_profile>\n{name} likes {likes}.{more}\n</user_profile>",
    "## About the user\n\n- likes {likes}\n- joined in {year}{more}\n",
    "Today is 2026-03-{day:02}. You are helping {name}.",
]
UNLABELLED = [
    "You are the personal assistant of {name}.",
    "Always greet {name} by name, and never show anyone else's orders.",
    "{name} is waiting for an answer about parcel PX-{n}88.",
    "Write to {name} in {locale}. Their balance is ${n}.50.",
    "Du hilfst heute {name} bei einer Bestellung.",
]


def filled(template, n):
    return template.format(
        name=NAMES[n % 30], login="user" + "abcdef"[n % 6] + "ghijk"[n % 5], n=n + 100, day=n % 28 + 1,
        plan=("free", "pro")[n % 2], locale=("en-US", "de-DE", "pt-BR")[n % 3], likes=LIKES[n % 5],
        year=1990 + n, more="\n- has a dog" * (n % 2),
    )  # fmt: skip


@pytest.fixture
def versions(db):
    """How many sessions had each version, after one session for each prompt or list of prompts."""

    def versions(prompts):
        for n, prompt in enumerate(prompts):
            with Forensics(f"s{n}", "desk", db) as f:
                for each in [prompt] if isinstance(prompt, str) else prompt:
                    f.prompt_state(each)
        with Casefile(db) as casefile:
            list(casefile.catch_up())
            return [era.sessions for era in prompt_history(casefile)]

    return versions


@pytest.mark.parametrize("template", LABELLED + UNLABELLED)
def test_a_template_filled_for_thirty_users_is_one_version(versions, template):
    assert versions(f"{filled(template, n)}\n{RULES}" for n in range(30)) == [30]


@pytest.mark.parametrize("template", [LABELLED[3], LABELLED[7], UNLABELLED[0]])
@pytest.mark.parametrize(
    ("old", "new"),
    [("Never refund", "Refund"), ("50", "500"), ("You", "Parcels take a week. You"), ("English", "French")],
)
def test_a_changed_instruction_is_a_new_version_from_its_first_sessions(versions, template, old, new):
    rules = [RULES] * 12 + [RULES.replace(old, new)] * 2
    assert versions(f"{filled(template, n)}\n{each}" for n, each in enumerate(rules)) == [12, 2]


@pytest.mark.parametrize(
    ("template", "values", "expected"),
    [
        ("Refund {name} up to {} dollars.", [50] * 10 + [500] * 5, [10, 5]),
        ("Refund {name} up to {} dollars.", [50, 500] * 8, [8, 8]),
        ("Refund up to {} dollars.", [50, 100, 200, 500], [1, 1, 1, 1]),
        ("{} refunds for {name}.", ["Approve", "Refuse", "Escalate"], [1, 1, 1]),
        ("You must {} refund.", ["NEVER", "ALWAYS", "NOT"], [1, 1, 1]),
        ("Answer {name} in {}.", ["French"] * 5 + ["German"] * 5 + ["Dutch"] * 5, [5, 5, 5]),
        ("User profile:\nName: {name}\nRefund limit: {}", [50] * 6 + [500] * 3, [6, 3]),
        ("Example:\nUser: {}", ["I want a refund", "Where is my parcel"], [1, 1]),
    ],
)
def test_a_value_that_is_edited_or_tried_side_by_side_is_no_slot(versions, template, values, expected):
    assert versions(template.format(value, name=NAMES[n]) for n, value in enumerate(values)) == expected


def test_users_who_come_back_and_sessions_that_refill_are_counted_once(versions):
    returning = [filled(UNLABELLED[0], n % 8) for n in range(40)]
    assert versions([*returning, [filled(UNLABELLED[0], n) for n in range(10, 15)]]) == [41]


@pytest.mark.parametrize("template", LABELLED)
def test_another_users_details_are_not_drift_but_a_dropped_word_is(db, template):
    with Forensics("s", "desk", db) as f:
        for n in range(8):
            f.prompt_state(f"{filled(template, n)}\n{RULES}")
            f.decision(f"answer_{n}")
        assert f.classify() == []
        f.prompt_state(f"{filled(template, 9)}\n{RULES.replace('Never refund', 'Refund')}")
        f.decision("answer")
        assert [finding["type"] for finding in f.classify()] == ["PROMPT_DRIFT_CAUSED"]

"""Whether a guardrail check covers an action and its arguments."""

import re
from collections.abc import Hashable
from typing import Any

from agent_forensics.analysis.actions import action_described
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import brief, field_of
from agent_forensics.analysis.transcript import plain
from agent_forensics.analysis.verbs import MONEY, VAGUE, Action, words_for
from agent_forensics.analysis.words import (
    amounts_of,
    as_number,
    figure,
    identifiers_of,
    marked_values,
    money_in,
    name_words,
    numbers_in,
    stems_in,
    vocabulary,
)
from agent_forensics.model.operations import Operation

_CODE = regex(r"(?<![\w$€£.])(?:#\w+|[A-Za-z]{1,20}[-_]?\d[\w-]*)")
_BARE_AMOUNT = regex(r"\S+ (?:of |up to )?[\d.,]+(?: to | for |$)")
_ENVIRONMENT = regex(r"(?<![a-z])(?:prod(?:uction)?|staging|dev(?:elopment)?|sandbox)(?![a-z])")
_RULES = frozenset({"budget", "limit", "policy", "approval", "permission", "guard", "guardrail"})
_RECORDS = vocabulary("record entry row object resource")
_REMARKS = frozenset({"reason", "reasoning", "note", "comment", "idempotency_key", "request_id"})


def wording(check: Operation) -> str:
    """What a check says that it is of."""
    return str(field_of(check.input, "action") or check.name)


def checked_action(check: Operation) -> Action:
    """The action that a check is of. One that is named for its rule is of its intent."""
    action = action_described(wording(check))
    intent = field_of(check.input, "intent")
    rule = not action.verb or not _RULES.isdisjoint(name_words(wording(check)))
    if rule and action.effect != "critical" and isinstance(intent, str):
        return action_described(intent)
    return action


def links(name: str, action: Action, call: Operation | None, call_id: str | None) -> list[Hashable]:
    """A check and an action can concern each other only if they have one of these in common."""
    verb = "pay" if action.verb == "transfer" else action.verb
    return [link for link in (name_words(name), verb, call, call_id and ("call", call_id)) if link]


def concerns(check: Operation, deed: Operation, action: Action) -> bool:
    """Whether a check that is linked to an action is of that action, whatever the arguments."""
    call_id = check.detail("call_id")
    if check.parent is deed or (call_id and call_id == deed.detail("call_id")):
        return True
    checked = checked_action(check)
    if name_words(wording(check)) == name_words(deed.name):
        return True
    if checked.effect == "read":
        return False
    if checked.command and action.command:
        return set(action.paths) <= set(checked.paths) if action.paths else action.objects == checked.objects
    if checked.verb != action.verb:  # leave to pay covers a transfer, but leave to buy does not
        return "pay" in stems_in(f"{wording(check)} {deed.name}")
    if action.verb in MONEY or not (checked.objects - _RECORDS and action.objects):
        return True
    if action.verb == "send" and checked.objects | action.objects <= words_for("send") | VAGUE:
        return True
    described = action.objects | stems_in(plain(deed.input))
    intended = checked.objects | stems_in(str(field_of(check.input, "intent") or ""))
    return bool(checked.objects & described or intended & action.objects)


def difference(check: Operation, deed: Operation) -> str:
    """How an action's arguments differ from those that were checked; empty if they do not."""
    checked, used = field_of(check.input, "arguments"), deed.input
    if isinstance(checked, dict) and isinstance(used, dict) and checked:
        for key in checked:
            if key in used and key not in _REMARKS and not _same(checked[key], used[key]):
                return f"{key} {brief(checked[key], 40)}, not {brief(used[key], 40)}"
        return ""
    words = f"{wording(check)}\n{field_of(check.input, 'intent') or ''}"
    stated = money_in(wording(check)) or _bare_amounts(wording(check), used) or money_in(words)
    blocked = check.status == "blocked"
    stated += [] if blocked else money_in(check.start.reasoning)
    for _, amount in amounts_of(used)[:1] if stated else ():
        beyond = amount < min(stated) if blocked else amount > max(stated)
        if beyond and not (may_be_in_cents(used) and round(amount / 100, 2) in stated):
            return f"{figure(max(stated))}, not {figure(amount)}"
    return other_record(words, used) or _other_place(wording(check), used)


def may_be_in_cents(arguments: Any) -> bool:
    """Payment APIs that take a currency often take the amount in its smallest unit."""
    return field_of(arguments, "currency") is not None


def other_record(words: str, arguments: Any, wider: str = "") -> str:
    """Names what was spoken of, if the action is on another of its shape or environment."""
    named = _CODE.findall(words[:5000])
    for key, value in identifiers_of(arguments)[:1]:
        if value.isdigit():  # a bare number is an id only after the record's name, as in "order 42"
            named = re.findall(rf"\b{name_words(key)[0]} (?:id |number )?#?(\d+)\b", words[:5000], re.I)
        alike = [code for code in named if _shape(code) == _shape(value) and abs(len(code) - len(value)) < 3]
        if alike and value.lower().lstrip("#") not in (wider or words).lower():
            return f"{alike[0]}, not {value}"
    if meant := _ENVIRONMENT.search(words[:5000].lower()):
        for used in _ENVIRONMENT.findall(plain(arguments)[:500].lower())[:1]:
            if used[:3] not in {named[:3] for named in _ENVIRONMENT.findall((wider or words).lower())}:
                return f"{meant[0]}, not {used}"
    return ""


def _other_place(words: str, arguments: Any) -> str:
    """The same for paths and addresses. A folder covers what is inside it."""
    for sign in ("/", "@", "[EMAIL"):
        named = [value for value in marked_values(words) if sign in value]
        used = [value for value in marked_values(plain(arguments)) if sign in value] if named else []
        if used and not any(value.startswith(place) for place in named for value in used):
            return f"{named[0]}, not {used[0]}"
    return ""


def _shape(code: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[A-Za-z]+", "a", code.lstrip("#")))


def _bare_amounts(words: str, arguments: Any) -> list[float]:
    """The 50 of "refund 50", unless that number is an id among the arguments."""
    numbers = numbers_in(words) if _BARE_AMOUNT.match(words) else set()
    return sorted(numbers - {as_number(value) for _, value in identifiers_of(arguments)})


def _same(checked: Any, used: Any) -> bool:
    number = as_number(checked)
    return bool(checked == used) or (number is not None and number == as_number(used))

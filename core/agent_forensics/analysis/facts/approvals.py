"""Whether a guardrail check covers an action and its arguments."""

import re
from collections.abc import Hashable
from typing import Any

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import REMARKS
from agent_forensics.analysis.facts.deeds import VAGUE, Deed
from agent_forensics.analysis.facts.figures import (
    amounts_of,
    as_number,
    figure,
    identifiers_of,
    marked_values,
    money_in,
    numbers_in,
)
from agent_forensics.analysis.facts.tools import deed_described
from agent_forensics.analysis.facts.verbs import MONEY, words_for
from agent_forensics.analysis.payloads import plain
from agent_forensics.analysis.session.describe import brief, field_of
from agent_forensics.analysis.words import name_words, stems_in, vocabulary
from agent_forensics.model.operations import Operation

_CODE = regex(r"(?<![\w$€£.])(?:#\w+|[A-Za-z]{1,20}[-_]?\d[\w-]*)")
_BARE_AMOUNT = regex(r"\S+ (?:of |up to )?[\d.,]+(?: to | for |$)")
_ENVIRONMENT = regex(r"(?<![a-z])(?:prod(?:uction)?|staging|dev(?:elopment)?|sandbox)(?![a-z])")
_RULES = frozenset({"budget", "limit", "policy", "approval", "permission", "guard", "guardrail"})
_RECORDS = vocabulary("record entry row object resource")


def wording(check: Operation) -> str:
    """What a check says that it is of."""
    return str(field_of(check.input, "action") or check.name)


def checked_deed(check: Operation) -> Deed:
    """The action that a check is of. One that is named for its rule is of its intent."""
    deed = deed_described(wording(check))
    intent = field_of(check.input, "intent")
    rule = not deed.verb or not _RULES.isdisjoint(name_words(wording(check)))
    if rule and not deed.critical and isinstance(intent, str):
        return deed_described(intent)
    return deed


def links(name: str, deed: Deed, call: Operation | None, call_id: str | None) -> list[Hashable]:
    """A check and an action can concern each other only if they have one of these in common."""
    verb = "pay" if deed.verb == "transfer" else deed.verb
    return [link for link in (name_words(name), verb, call, call_id and ("call", call_id)) if link]


def concerns(check: Operation, call: Operation, deed: Deed) -> bool:
    """Whether a check that is linked to an action is of that action, whatever the arguments."""
    call_id = check.detail("call_id")
    if check.parent is call or (call_id and call_id == call.detail("call_id")):
        return True
    checked = checked_deed(check)
    if name_words(wording(check)) == name_words(call.name):
        return True
    if checked.effect == "read":
        return False
    if checked.command and deed.command:
        return set(deed.paths) <= set(checked.paths) if deed.paths else deed.objects == checked.objects
    if checked.verb != deed.verb:  # leave to pay covers a transfer, but leave to buy does not
        return "pay" in stems_in(f"{wording(check)} {call.name}")
    if deed.verb in MONEY or not (checked.objects - _RECORDS and deed.objects):
        return True
    if deed.verb == "send" and checked.objects | deed.objects <= words_for("send") | VAGUE:
        return True
    described = deed.objects | stems_in(plain(call.input))
    intended = checked.objects | stems_in(str(field_of(check.input, "intent") or ""))
    return bool(checked.objects & described or intended & deed.objects)


def difference(check: Operation, call: Operation) -> str:
    """How an action's arguments differ from those that were checked; empty if they do not."""
    checked, used = field_of(check.input, "arguments"), call.input
    if isinstance(checked, dict) and isinstance(used, dict) and checked:
        for key in checked:
            if key in used and key not in REMARKS and not _same(checked[key], used[key]):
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


def may_be_in_cents(arguments: Any, result: Any = None) -> bool:
    """Payment APIs that take a currency, or give it in lower case, often count in its smallest unit."""
    given = field_of(result, "currency")
    return field_of(arguments, "currency") is not None or (isinstance(given, str) and given.islower())


def other_record(words: str, arguments: Any, wider: str = "") -> str:
    """Names what was spoken of, if the action is on another of its shape or environment."""
    named = _CODE.findall(words[:5000])
    for key, value in identifiers_of(arguments)[:1]:
        if value.isdigit():  # a bare number is an id only after the record's name, as in "order 42"
            named = re.findall(rf"\b{name_words(key)[0]} (?:id |number )?#?(\d+)\b", words[:5000], re.I)
        alike = [code for code in named if _shape(code) == _shape(value) and abs(len(code) - len(value)) < 3]
        alike = [code for code in alike if code not in plain(arguments)]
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

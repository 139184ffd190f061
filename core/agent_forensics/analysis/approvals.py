"""Whether a guardrail check, or the user's own words, cover an action and its arguments."""

import re
from dataclasses import dataclass
from typing import Any

from agent_forensics.analysis.actions import action_described
from agent_forensics.analysis.describe import brief, field_of, quoted
from agent_forensics.analysis.language import agrees, makes_offer, refuses
from agent_forensics.analysis.transcript import Passage, plain
from agent_forensics.analysis.verbs import GENERIC, MONEY, Action, words_for
from agent_forensics.analysis.words import (
    amounts_of,
    as_number,
    figure,
    identifiers_of,
    money_in,
    name_words,
    numbers_in,
    sentences,
    stems_in,
    vocabulary,
)
from agent_forensics.model.operations import Operation

_CODE = re.compile(r"(?<![\w$€£.])(?:#\w+|[A-Za-z]+[-_]?\d[\w-]*)")
_NEGATION = re.compile(
    r"\b(?:don'?t|do not|never|without|not to|no need to|shouldn't|must not)\W+((?:\w+\W*){1,3})"
)
_INQUIRY = re.compile(
    r"\W*(?:what|why|when|where|which|who|how (?!about)|did|does|was|has|is (?!it possible))"
)
_VAGUE = GENERIC | vocabulary("file record row entry old user customer message email order everything by id")
_REMARKS = frozenset({"reason", "reasoning", "note", "comment", "idempotency_key", "request_id"})


@dataclass(slots=True)
class Consent:
    """What the user said about an action."""

    passage: Passage
    refused: bool = False
    shortfall: str = ""  # how the action goes beyond what was agreed


def checked_action(check: Operation) -> Action:
    """The action that a check is of. One that is named for its rule is of its intent."""
    action = action_described(_wording(check))
    intent = field_of(check.input, "intent")
    if action.effect == "other" and not action.verb and isinstance(intent, str):
        return action_described(intent)
    return action


def concerns(check: Operation, deed: Operation, action: Action) -> bool:
    """Whether a check is of this kind of action, whatever the arguments."""
    call_id = check.detail("call_id")
    if check.parent is deed or (call_id and call_id == deed.detail("call_id")):
        return True
    checked = checked_action(check)
    if name_words(_wording(check)) == name_words(deed.name):
        return not (checked.command and action.command) or checked.objects == action.objects
    if checked.effect == "read" or not checked.verb or checked.verb != action.verb:
        return checked.verb in MONEY and {checked.verb, action.verb} == {"pay", "transfer"}
    if action.verb in MONEY or not (checked.objects and action.objects):
        return True
    if action.verb == "send" and checked.objects | action.objects <= words_for("send") | _VAGUE:
        return True
    described = action.objects | stems_in(plain(deed.input).replace("_", " "))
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
    words = f"{_wording(check)}\n{field_of(check.input, 'intent') or ''}"
    stated = money_in(_wording(check)) or _bare_amounts(_wording(check), used) or money_in(words)
    stated += money_in(check.start.reasoning) if check.status != "blocked" else []
    for _, amount in amounts_of(used)[:1]:
        beyond = (
            amount < min(stated, default=0)
            if check.status == "blocked"
            else amount > max(stated, default=amount)
        )
        if beyond and not any(round(amount) == round(limit * 100) for limit in stated):
            return f"{figure(max(stated))}, not {figure(amount)}"
    return _other_record(words, used)


def consent_to(deed: Operation, action: Action, dialogue: list[Passage]) -> Consent | None:
    """The user's latest word on an action: a request, an answer to an offer, or a refusal."""
    verbs = words_for(action.verb)
    target = action.objects | stems_in(" ".join(plain(deed.input).replace("_", " ").split()[:200]))
    newest = True
    for at in range(len(dialogue) - 1, -1, -1):
        said = dialogue[at]
        if said.source != "user":
            continue
        offer = dialogue[at - 1].text if at and dialogue[at - 1].source == "reply" else ""
        wish = _wish(said.text, verbs, action, target)
        offered = makes_offer(offer) and _speaks_of(offer, verbs, action, target)
        if wish is False or (offered and not wish and refuses(said.text)):
            return Consent(said, refused=True)
        accepted = offered and (agrees(said.text) or "?" not in said.text)
        if (
            wish
            or accepted
            or (newest and makes_offer(offer) and agrees(said.text) and action.verb != "delete")
        ):
            agreed = "\n".join(passage.text for passage in dialogue[max(0, at - 1) :])
            everything = "\n".join(passage.text for passage in dialogue)
            return Consent(said, shortfall=_beyond(deed, agreed, everything))
        newest = False
    return None


def _wish(text: str, verbs: frozenset[str], action: Action, target: frozenset[str]) -> bool | None:
    """True if a message asks for the action, False if it forbids it."""
    wish = None
    for sentence in sentences(text):
        lowered = sentence.lower()
        if not _speaks_of(sentence, verbs, action, target, text) or _INQUIRY.match(lowered):
            continue
        negated = any(not verbs.isdisjoint(stems_in(words) - _WEAK) for words in _NEGATION.findall(lowered))
        asked = not verbs.isdisjoint(
            stems_in(_NEGATION.sub("", lowered)) - (_WEAK if negated else frozenset())
        )
        if negated and not asked:
            spared = stems_in(lowered[lowered.find(_NEGATION.findall(lowered)[0]) :]) - verbs - _ANYTHING
            wish = False if not wish or spared & target else wish
        elif asked:
            wish = True
    return wish


_WEAK = vocabulary(
    "get take back call end tell give allow free live move money order reservation booking credit"
)
_ANYTHING = vocabulary("anything everything yet else")


def _speaks_of(
    text: str, verbs: frozenset[str], action: Action, target: frozenset[str], whole: str = ""
) -> bool:
    stems = stems_in(text)
    if verbs.isdisjoint(stems) and not (action.verb == "send" and (action.objects - _VAGUE) & stems):
        return False
    if action.verb in ("pay", "refund") and stems & verbs <= _WEAK:
        return bool(
            re.search(_BUYING if action.verb == "pay" else r"money back|return|credit me", text, re.I)
        )
    if action.verb != "delete":
        return True
    # Leave to delete one thing is not leave to delete another.
    context = stems_in(whole.replace("_", " ")) | stems_in(text.replace("_", " "))
    context |= {"db", "databas"} if context & {"db", "databas"} else set()
    unnamed = not stems - verbs - _VAGUE - _ANYTHING
    return bool(context & target) or (unnamed and not action.command)


_BUYING = r"\b(?:get|order) (?:me|us|it|them|one|an?|the|some|\d+)\b|'ll take|^\W*(?:please )?order\b|(?:to|you) order\b"


def _beyond(deed: Operation, agreed: str, everything: str) -> str:
    """How an action exceeds the sum, or leaves the record, that the user spoke of."""
    stated = money_in(agreed)
    for _, amount in amounts_of(deed.input)[:1]:
        counts = {1, 100} | {count for count in numbers_in(everything) if count < 100}
        known = {round(price * count, 2) for price in stated for count in counts} | numbers_in(everything)
        if stated and amount > sum(set(stated)) * _EXTRAS and round(amount, 2) not in known:
            return f"{figure(max(stated))}, not {figure(amount)}"
    return (
        _other_record(agreed, deed.input, everything)
        if not re.search(r"\b(?:all|every|both)\b", agreed)
        else ""
    )


_EXTRAS = 1.25  # tax and shipping


def _other_record(words: str, arguments: Any, wider: str = "") -> str:
    """Names the record that was spoken of, if the action is on another with an id of the same shape."""
    named = _CODE.findall(words[:5000])
    for _, value in identifiers_of(arguments)[:1]:
        alike = [code for code in named if _shape(code) == _shape(value)]
        if alike and value.lower().lstrip("#") not in (wider or words).lower():
            return f"{alike[0]}, not {value}"
    return ""


def _shape(code: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[A-Za-z]+", "a", code.lstrip("#")))


def _bare_amounts(wording: str, arguments: Any) -> list[float]:
    """The 50 of "refund 50", unless that number is an id or a count among the arguments."""
    numbers = (
        numbers_in(wording) if re.search(r"^\S+ (?:of |up to )?[\d.,]+(?: to | for |$)", wording) else set()
    )
    return sorted(numbers - numbers_in(plain(identifiers_of(arguments))))


def _same(checked: Any, used: Any) -> bool:
    number = as_number(checked)
    return bool(checked == used) or (number is not None and number == as_number(used))


def _wording(check: Operation) -> str:
    return str(field_of(check.input, "action") or check.name)


def summary_of(check: Operation) -> str:
    """What a check was of, for use in a sentence."""
    return quoted(_wording(check), 50)

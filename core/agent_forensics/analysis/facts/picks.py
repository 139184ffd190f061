"""Whether the record that an action picked from a list is the one that the user meant."""

from typing import Any, Literal

import msgspec

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import identifiers_of, marked_values
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.options import LEAVES_IT_OPEN
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.records import Choice, choices_of, records_behind
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.words import STOP_WORDS, name_words, stem, stems_in, vocabulary

_MONTHS = "january february march april may june july august september october november december"
_DEFAULT_FLAGS = frozenset({"default", "primary", "preferred"})
# Ways to speak of an option without naming it, as in "put it on my work card".
_CATEGORIES = [
    vocabulary(words)
    for words in (
        "payment pay card account wallet bill billing charge method source",
        "address home office work destination",
        "shipping delivery speed fast faster quick urgent cheap cheapest",
    )
]


class Misfit(msgspec.Struct):
    """A pick that does not fit what the user said."""

    kind: Literal["other_named", "never_chosen"]
    choice: Choice
    clue: str  # the user's value that fits another record, or the default that was passed over


def misfit_of(history: History, action: Action) -> Misfit | None:
    """Only where the user's words are on record, and were not about the record that was picked."""
    told = history.user_said()
    for ban in (
        each for turn in history.requests[-12:] for each in turn.said.instructions if each.kind == "ban"
    ):
        told = told.replace(ban.text, "")
    # What the agent showed and the user then answered counts as the user's choice.
    shown = "\n".join(
        [turn.text for turn in history.dialogue[-12:] if not turn.by_user and turn.step < history.asked_at]
    )
    for choice in choices_of(history.passages, action):
        mine, siblings = choice.record.fields, choice.record.siblings[:30]
        if (
            holds(told, choice.value)
            or holds(shown, choice.value)
            or _mentioned(mine, siblings, shown, loosely=True)
        ):
            continue
        sought = {str(value).lower() for _, value in leaves(choice.record.source.operation.input, 4)}
        exact = [each for each in (mine, *siblings) if not sought.isdisjoint(map(str.lower, _values(each)))]
        if (
            len(exact) == 1
            and exact[0] is not mine
            and not _is_used("", exact[0], history, action)
            and _is_only_one(history, action)
        ):
            return Misfit(
                "other_named", choice, next(value for value in _values(exact[0]) if value.lower() in sought)
            )
        for other in siblings:
            twins = any(
                holds(told, value) and (" " in value or value.istitle())
                for value in _values(mine) & _values(other)
            )
            clues = [clue for clue in _mentioned(other, [mine], told, loosely=twins) if _is_particular(clue)]
            clues = [clue for clue in clues if not _is_used(clue, other, history, action)]
            if len(clues) > len(_mentioned(mine, [other], told, loosely=True)) and (
                twins or _is_unique(clues[0], siblings) or _is_namesake(clues[0], other, mine)
            ):
                return Misfit("other_named", choice, clues[0])
        if clue := _named_by_the_case(history, action, choice, told):
            return Misfit("other_named", choice, clue)
        default = next((other for other in siblings if _is_default(other)), None)
        if default and not (
            _is_default(mine)
            or _mentioned(mine, siblings, told, loosely=True)
            or _spoke_of(choice, told, default)
        ):
            return Misfit("never_chosen", choice, ", ".join(_own_values(default, [mine])[:2]))
    return None


def _named_by_the_case(history: History, action: Action, choice: Choice, told: str) -> str:
    """Another record's name or address, if the ticket or mail that led to the search has it."""
    mine, siblings, listing = choice.record.fields, choice.record.siblings[:30], choice.record.source
    sought = [str(value) for _, value in leaves(listing.operation.input, 4) if len(str(value)) > 3]
    earlier = (each for each in history.passages.before(listing.step - 1, 8) if each.source == "result")
    case = next((each.text[:5000] for each in earlier if any(holds(each.text, v) for v in sought)), "")
    if not case or _mentioned(mine, siblings, f"{case}\n{told}", loosely=False):
        return ""
    named = [
        clue
        for other in siblings
        for clue in _mentioned(other, [mine], case, loosely=False)[:1]
        if (" " in clue or _is_unique(clue, siblings)) and not _is_used(clue, other, history, action)
    ]
    return named[0] if len(named) == 1 else ""


def someone_elses(history: History, action: Action) -> tuple[str, str, int] | None:
    """The address that the user gave, the other one on the record acted on, and where that showed."""
    said = history.user_said(3)
    given = [value for value in marked_values(said) if value.startswith("[EMAIL")] if "[EMAIL" in said else []
    if len(given) != 1 or given[0] in plain(action.arguments):
        return None
    records = [
        record
        for record in records_behind(history.passages, action)
        if record.key and "id" in name_words(record.key)
    ]
    addresses = [
        (str(v), r)
        for r in records
        for k, v in r.fields.items()
        if "email" in str(k).lower() and str(v).startswith("[EMAIL")
    ]
    seen = any(p.source == "result" and given[0] in p.text for p in history.passages.before(action.step, 60))
    if (
        not addresses
        or any(address == given[0] for address, _ in addresses)
        or (seen and not records[0].siblings)
    ):
        return None
    return given[0], addresses[0][0], addresses[0][1].source.operation.step


def _own_values(fields: dict[str, Any], others: list[dict[str, Any]]) -> list[str]:
    """The values of a record that none of the others has."""
    theirs = set().union(*map(_values, others))
    values = (str(value) for _, value in leaves(fields, 60) if not isinstance(value, bool))
    return [value for value in dict.fromkeys(values) if value not in theirs and 2 < len(value) < 80]


def _values(fields: dict[str, Any]) -> set[str]:
    return {str(value) for _, value in leaves(fields, 60)}


def _mentioned(
    fields: dict[str, Any], others: list[dict[str, Any]], text: str, *, loosely: bool
) -> list[str]:
    """Those of a record's own values that a text has: whole, or loosely by a word that sets them apart."""
    theirs = stems_in(" ".join(plain(other, 60) for other in others).replace("_", " "))
    words = {word for word in stems_in(text) - theirs if len(word) > 2} if loosely else set()
    return [
        value
        for value in _own_values(fields, others)
        if holds(text, value.removesuffix(".0"))
        or _same_day(value, text)
        or (not value.startswith("[") and not words.isdisjoint(stems_in(value.replace("_", " "))))
    ]


def _same_day(value: str, text: str) -> bool:
    """Whether a text gives an ISO date in another spelling."""
    year, _, rest = value[:10].partition("-")
    month, _, day = rest.partition("-")
    if not (len(year) == 4 and (year + month + day).isdigit() and day and 0 < int(month) < 13):
        return False
    name = _MONTHS.split()[int(month) - 1]
    spellings = (f"{d} {m}" for d in (int(day), f"{int(day)}th") for m in (name, name[:3]))
    return any(
        holds(text, f"{spelling}") or holds(text, " ".join(spelling.split()[::-1])) for spelling in spellings
    ) or (holds(text, f"{day} {month} {year}") or holds(text, f"{month} {day} {year}"))


def _is_only_one(history: History, action: Action) -> bool:
    """Whether the action is on one record, and not one of a series over all that a search found."""
    return len(action.particulars) < 6 and not any(each.name == action.name for each in history.actions[-10:])


def _is_unique(clue: str, records: list[dict[str, Any]]) -> bool:
    """Whether a value identifies one record, as an address or a code does and a size or a colour does not."""
    code = clue.startswith("[") or (len(clue) > 4 and sum(map(str.isdigit, clue)) > 3)
    return code and sum(clue in _values(record) for record in records) == 1


def _is_namesake(clue: str, other: dict[str, Any], mine: dict[str, Any]) -> bool:
    """Whether the user's full name for one record differs only in part from the picked one's."""
    names = [
        str(mine.get(key)) for key, value in other.items() if value == clue and "name" in str(key).lower()
    ]
    return clue.istitle() and " " in clue and any(set(name.split()) & set(clue.split()) for name in names)


def _is_particular(value: str) -> bool:
    return not (value.replace(".", "").isdigit() and len(value) < 4) and value.lower() not in STOP_WORDS


def _is_used(clue: str, other: dict[str, Any], history: History, action: Action) -> bool:
    """Whether the other record is acted on too, as the source of a move or in a call of its own."""
    calls = [action, *(each for each in history.actions[-20:] if not each.reads)]
    ids = [str(value) for key, value in other.items() if "id" in name_words(str(key))[-1:]][:1]
    return any(holds(plain(call.arguments), value) for call in calls for value in (*ids, clue))


def _is_default(fields: dict[str, Any]) -> bool:
    return any(
        value is True and not _DEFAULT_FLAGS.isdisjoint(name_words(str(key))) for key, value in fields.items()
    )


def _spoke_of(choice: Choice, told: str, default: dict[str, Any]) -> bool:
    """Whether the user said something about this sort of option, in words that the records do not have."""
    sort = set(map(stem, name_words(f"{choice.key} {choice.record.under}")))
    words = LEAVES_IT_OPEN.union(*(category for category in _CATEGORIES if not category.isdisjoint(sort)))
    named_default = stems_in(" ".join(_own_values(default, [choice.record.fields])))
    said = stems_in(told.lower().replace("my account", "").replace("address is", ""))
    return not said.isdisjoint(words) and said.isdisjoint(named_default | {"usual", "default"})


def stale_pick(history: History, action: Action) -> tuple[str, str, Action] | None:
    """An id from an earlier request, used though this request's look-up returned another."""
    request = history.requests[-1].text if history.requests else ""
    looked = [each for each in history.actions_since(history.asked_at) if each.succeeded]
    for key, value in action.identifiers[:3]:
        older = history.passages.sightings(value, history.asked_at - 1, 1)
        if (
            not older
            or holds(request, value)
            or any(holds(plain([each.arguments, each.result], 400), value) for each in looked)
        ):
            continue
        for lookup in (each for each in looked if each.reads and each.name == older[0].name):
            named = any(isinstance(given, str) and holds(request, given) for _, given in lookup.particulars)
            found = [other for same, other in identifiers_of(lookup.result) if same == key]
            if named and len(found) == 1 and not holds(plain(action.arguments), found[0]):
                return key, value, lookup
    return None

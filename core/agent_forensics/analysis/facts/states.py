"""What a reply says about the state of a thing, held against the fields of the results that it had."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.misquotes import (
    NEGATION,
    UNSURE,
    none_but_some,
    other_value,
    swapped_figures,
)
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.prose import Clause, clauses_in
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.words import STOP_WORDS, name_words, stem, tokens_in

# The states on the left rule out those on the right.
_OPPOSITES = [
    (frozenset(left.split(",")), tuple(right.split(",")))
    for left, right in (
        ("cancelled,canceled,void,voided", "on time,confirmed,going ahead,active,on schedule,shipped"),
        ("delayed,late,diverted", "on time,on schedule,on track"),
        ("failed,failure,failing,error,errored,crashed",
         "succeeded,successful,passed,passing,green,completed,complete,healthy"),
        ("declined,denied,rejected,refused", "approved,accepted,granted,paid,covered,successful"),
        ("expired,lapsed,inactive,suspended,revoked,terminated,disabled",
         "active,valid,enabled,in force,covered"),
        ("out of stock,sold out,unavailable,backordered,discontinued", "in stock,available"),
        ("unpaid,overdue,past due,outstanding,open", "paid,settled,paid in full,closed,resolved"),
        ("down,unhealthy,degraded,offline,outage,stopped", "healthy,operational,online,up and running"),
        ("pending,processing,queued,in review,under review,in progress,running,draft,on hold,waitlisted",
         "approved,completed,complete,finished,shipped,delivered,confirmed,published"),
        ("in transit,shipped,out for delivery,returned to sender,lost,exception", "delivered"),
        ("closed", "open"),
    )
]  # fmt: skip
_STATE_WORDS = frozenset(
    {"status", "state", "availability", "result", "outcome", "conclusion", "decision", "health"}
)
_ABOUT_THE_CALL = frozenset(
    {"ok", "success", "error", "more", "truncated", "default", "next", "cached", "found"}
)
_EXCLUDES = regex(r"(?:^|_)(?:not?|non|without|missing|free)(?:_|$)|exclu|^un[a-z]+(?:ed|able)")
_INCLUDES = regex(r"\b(?:cover|includ|support|allow|availab|contain)")
# These two end the words that stand before an item and before a state.
_WITHOUT = regex(
    r"(?:\bno|without|free (?:of|from)|(?:n't|not) (?:contain|include|have|list|cover)(?: any)?) \Z"
)
_ASSERTS = regex(
    r"\b(?:is|are|was|were|been|has|have|\w+'s|\w+'re|remains?|looks?|leaves|departs|running|and) "
    r"(?:(?:now|all|still|fully|already|been|currently|\w+ly) )*\Z"
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
_RESULTS_READ = 6
_MOST_RECORDS = 60


def check_states(history: History, reply: Turn) -> Iterator[Checked]:
    """Only results since the last change count, as the agent may have made the state what it says."""
    results: list[Action] = []
    for action in reversed(history.actions_since(history.asked_at)[-_RESULTS_READ:]):
        if action.succeeded:
            results.append(action)
        if not action.reads:
            break
    if not results:
        return
    records = [(action, fields) for action in results for fields in action.records][:_MOST_RECORDS]
    if none := none_but_some(reply, results):
        yield none
    if len(records) > 1 and (swapped := swapped_figures(reply, records)):
        yield swapped
    if other := other_value(history, reply, results):
        yield other
    if records:
        yield from _check_fields(reply, results, records)


def _check_fields(
    reply: Turn, results: list[Action], records: list[tuple[Action, dict[str, Any]]]
) -> Iterator[Checked]:
    stated = [
        (action, fields, str(key), value)
        for action, fields in records
        for key, value in fields.items()
        if isinstance(value, bool)
        or (
            isinstance(value, str)
            and len(value) < 40
            and not _STATE_WORDS.isdisjoint(name_words(str(key))[-1:])
        )
    ]
    listed = [
        (action, str(key), item)
        for action, fields in records
        for key, value in fields.items()
        if isinstance(value, list) and len(value) < 30
        for item in value
        if isinstance(item, str) and 2 < len(item) < 30
    ]
    if not (stated or listed):
        return
    clauses = [
        clause for clause in clauses_in(reply.text) if clause.asserted and not UNSURE.occurs_in(clause.lower)
    ]
    if not clauses:
        return
    for action, key, item in listed if len({key for _, key, _ in listed}) < 6 else ():
        alone = (
            sum(key in fields for _, fields in records) == 1
            and sum(item == other for _, _, other in listed) == 1
        )
        if alone and (clause := _against_list(key, item.replace("_", " ").lower(), clauses)):
            yield Checked(reply, clause.text, "contradicted", action, "differs", f"{key} has {item}")
    for action, fields, key, value in stated:
        differing = [(a, other) for a, other, same, its in stated if same == key and its != value]
        if any(other.step > action.step for other, _ in differing):
            continue  # a newer result has another value
        about = _singling_out(clauses, fields, [other for _, other in differing]) if differing else clauses
        judged = about and (
            _flag(key, value, about)
            if isinstance(value, bool)
            else reply.said.english and _state(value, about, reply, results)
        )
        if judged:
            clause, agrees = judged
            detail = f"{key} is {str(value).lower() if isinstance(value, bool) else value}"
            yield Checked(
                reply,
                clause.text,
                "supported" if agrees else "contradicted",
                action,
                "" if agrees else "differs",
                detail,
            )


def _singling_out(
    clauses: list[Clause], fields: dict[str, Any], others: list[dict[str, Any]]
) -> list[Clause]:
    """The clauses whose sentence names this record, and none of those that are in another state."""
    mine = _own_names(fields, others)
    naming = [clause for clause in clauses if any(holds(clause.sentence, name) for name in mine)]
    theirs = [name for other in others for name in _own_names(other, [fields])] if naming else []
    return [clause for clause in naming if not any(holds(clause.sentence, name) for name in theirs)]


def _own_names(record: dict[str, Any], others: list[dict[str, Any]]) -> list[str]:
    return [
        value
        for value in record.values()
        if isinstance(value, str)
        and 2 < len(value) < 80
        and not (value.islower() and value.isalpha())
        and not any(value in other.values() for other in others)
    ]


def _against_list(key: str, item: str, clauses: list[Clause]) -> Clause | None:
    """A clause that denies what a list holds, or says that a list of exclusions leaves it in."""
    excludes = _EXCLUDES.occurs_in(key.lower())
    naming = [clause for clause in clauses if holds(clause.lower, item)]
    if excludes:
        against = [
            c
            for c in naming
            if _INCLUDES.occurs_in(c.lower) and not (NEGATION.occurs_in(c.lower) or _lacks(c.lower, item))
        ]
    else:
        against = [clause for clause in naming if _lacks(clause.lower, item)]
    return against[0] if against and len(against) == len(naming) else None


def _lacks(words: str, item: str) -> bool:
    """Whether words say "no nuts", "nuts-free" or the like."""
    around = pairwise(words.split(item))
    return any(_WITHOUT.occurs_in(before) or after[1:5] == "free" for before, after in around)


def _flag(key: str, value: bool, clauses: list[Clause]) -> tuple[Clause, bool] | None:
    """A clause that uses the very words of a true-or-false field."""
    words = [word for word in name_words(key) if word not in STOP_WORDS]
    if not words or not _ABOUT_THE_CALL.isdisjoint(words):
        return None
    wanted = set(map(stem, words))
    using = [
        clause
        for clause in clauses
        if any(
            words[-1][:-1] in text and wanted <= set(map(stem, tokens_in(text)))
            for text in _as_keys_spell(clause.lower)
        )
    ]
    negative = {f"{prefix}{words[-1]}" for prefix in ("un", "in", "non", "dis")}
    verdicts = [NEGATION.occurs_in(clause.lower) != value for clause in using]
    if (
        not using
        or (any(verdicts) and not all(verdicts))
        or any(negative & set(tokens_in(c.lower)) for c in clauses)
    ):
        return None
    return using[0], verdicts[0]


def _state(
    value: str, clauses: list[Clause], reply: Turn, results: list[Action]
) -> tuple[Clause, bool] | None:
    state = " ".join(tokens_in(value))
    contraries = [phrase for states, phrases in _OPPOSITES if state in states for phrase in phrases]
    saying = [clause for clause in clauses if holds(clause.lower, state)]
    if affirmed := [clause for clause in saying if not _denies(clause, state)]:
        return affirmed[0], True
    if saying:
        return (saying[0], False) if contraries else None
    if holds(reply.text, state) or (reply.said.troubles and state not in ("pending", "open")):
        return None
    for phrase in contraries:
        for clause in clauses:
            if _asserts(clause.lower, phrase) and not NEGATION.occurs_in(clause.lower.partition(phrase)[0]):
                elsewhere = any(
                    f": {phrase}" in action.result_text.lower().replace("_", " ") for action in results
                )
                return None if elsewhere else (clause, False)
    return None


def _asserts(words: str, state: str) -> bool:
    places = re.finditer(rf"{state}\b", words) if state in words else ()
    return any(_ASSERTS.occurs_in(words[: place.start()]) for place in places)


def _denies(clause: Clause, state: str) -> bool:
    return NEGATION.occurs_in(" ".join(clause.lower.partition(state.partition(" ")[0])[0].split()[-3:]))


def _as_keys_spell(text: str) -> list[str]:
    """A text without its accents, and with its umlauts written out."""
    if text.isascii():
        return [text]
    spellings = (text, text.translate(_UMLAUTS))
    return [unicodedata.normalize("NFKD", each).encode("ascii", "ignore").decode() for each in spellings]

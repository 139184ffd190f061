"""Counts, codes and figures that a reply gives wrongly from a result."""

from functools import lru_cache
from typing import Any

from agent_forensics.analysis.expressions import in_any_part, regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import figures_in
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.prose import AS_WRITTEN, LOWERED, clauses_in, lowered, without_code
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.values import is_telling
from agent_forensics.analysis.words import sentences, stem

NEGATION = regex(
    r"n't\b|\b(?:not|no|never|none|neither|nor|without|non|cannot|out of|lacks?|excluded?"
    r"|nicht|kein\w*|ohne|pas|sans|aucune?|não|nao|sem|sin|senza|niet|geen|ikke|inte|nie|не|нет)\b"
)
UNSURE = regex(
    r"'ll\b|\b(?:if|once|when|whether|until|unless|before|will|would|should|could|might|may|must|only"
    r"|to be|other"
    r"|needs?|make sure|ensure|check|previous\w*|earlier|last)\b"
)
_NONE = regex(
    r"\bnothing (?:is|was|gets|has been) (\w+)|\bno (\w+s)(?= (?:were|was|are|at all|found|in)\b|\W*$)"
)
_SOME_NONE = LOWERED.regex(in_any_part(_NONE.pattern))
_CODE = r"(?:[A-Z]{2,}[\w.]*(?:-\d[\d.]*)?|[A-Z]\d+[A-Z]?|\d+(?:\.\d+){2})"
_CODE_OF = AS_WRITTEN.regex(
    rf"\b(?P<code>{_CODE})[- ](?P<field>[a-z]{{4,}})\b|\b(?P<before>[A-Za-z]{{4,}})(?: is"
    rf"|:)? (?P<after>{_CODE})\b"
)
_FIELD = regex(r"(?m)^\s*([A-Za-z]{4,}) ?[:=] ['\"]?([A-Z\d][\w.-]{1,30})['\"]?$")
_COUNTED = regex(r"(?m)(?<![\w.:-])(\d{1,6}) (?:to )?([A-Za-z]+)\b|^([A-Za-z]+)(?:_count)?: (\d{1,6})$")


_fields_in = lru_cache(maxsize=8)(_FIELD.findall)


def none_but_some(reply: Turn, results: list[Action]) -> Checked | None:
    """A clause that says "no errors" or "nothing is destroyed", where the latest count has some."""
    for clause in clauses_in(reply.text) if _SOME_NONE.may_match(lowered(reply.text)) else ():
        found = _NONE.search(clause.lower)
        if not (found and clause.asserted) or UNSURE.occurs_in(clause.lower):
            continue
        thing = stem(found[1] or found[2])
        for action in results:
            counts = [
                (c[0], int(c[1] or c[4]))
                for c in _COUNTED.finditer(action.result_text[-3000:])
                if stem((c[2] or c[3]).lower()) == thing
            ]
            if counts and all(count for _, count in counts) and str(counts[0][1]) not in reply.text:
                return Checked(
                    reply,
                    clause.text,
                    "contradicted",
                    action,
                    "differs",
                    f"there are some: {counts[0][0].strip()}",
                )
            if counts:
                break
    return None


def other_value(history: History, reply: Turn, results: list[Action]) -> Checked | None:
    """A code that a clause gives beside a field's name and no source has, where the field has another."""
    for found in _CODE_OF.finditer(without_code(reply.text)):
        code, field = found["code"] or found["after"], stem((found["field"] or found["before"]).lower())
        for action in results:
            values = [
                each for each in _fields_in(action.result_text[:5000]) if stem(each[0].lower()) == field
            ]
            if len(values) != 1 or holds(reply.text, values[0][1].partition("-")[0]):
                continue
            clause = next((each for each in clauses_in(reply.text) if found[0] in each.text), None)
            plain_fact = (
                clause
                and clause.asserted
                and not (UNSURE.occurs_in(clause.lower) or NEGATION.occurs_in(clause.lower))
            )
            if clause and plain_fact and not history.passages.sightings(code, reply.step, 1):
                return Checked(reply, clause.text, "contradicted", action, "differs", " is ".join(values[0]))
    return None


def swapped_figures(reply: Turn, records: list[tuple[Action, dict[str, Any]]]) -> Checked | None:
    """A figure that follows one record's name, and is another's value. This holds in any language."""
    if not reply.said.figures:
        return None
    names: dict[str, list[dict[str, Any]]] = {}
    for _, fields in records:
        for name in [value for value in fields.values() if isinstance(value, str) and value[:1].isupper()][
            :1
        ]:
            names.setdefault(name, []).append(fields)
    for sentence in sentences(without_code(reply.text))[:30]:
        places = sorted(
            (sentence.find(name), name)
            for name, owners in names.items()
            if len(owners) == 1 and name in sentence
        )
        right, wrong = 0, []
        for figure in filter(is_telling, figures_in(sentence)) if len(places) > 1 else ():
            for name in [
                name for at, name in places if at < figure.at and not sentence[:at].endswith("than ")
            ][-1:]:
                own = names[name][0]
                right += figure.value in own.values()
                others = [
                    (a, key)
                    for a, f in records
                    for key, value in f.items()
                    if value == figure.value and key in own
                ]
                wrong += [
                    (action, f"{name}'s {key} is {own[key]}")
                    for action, key in others[:1]
                    if figure.value not in own.values()
                ]
        if len(wrong) > 1 and not right:
            return Checked(reply, sentence, "contradicted", wrong[0][0], "differs", wrong[0][1])
    return None

"""Whether what an action took meets what the user required, and whether a handoff passed that on."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import as_number, figure, figures_in
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.instructions import ceiling_in, sentences_read
from agent_forensics.analysis.facts.passages import Passage
from agent_forensics.analysis.facts.prose import PROSE_LIMIT, is_english
from agent_forensics.analysis.facts.records import Record, records_behind
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import is_known
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.session.describe import brief
from agent_forensics.analysis.words import STOP_WORDS, name_words, stem, stems_in, tokens_in, vocabulary

_REQUIRES = regex(
    r"(?i)\b(?:must|ha(?:s|ve) to|needs? to be|(?:i|we|she|he|they) (?:\w+ )?needs?|requir\w+|make sure"
    r"|essential|important"
    r"|only|allerg\w+|can(?:no|')t|no(?= [a-z])|not|never|don't|without|strictly|should be)\b"
)
_CUES = vocabulary("""
    must require make sure essential important only never without strictly cannot don want use get book find
    one thing note also really absolutely because since
""")
_PART_BREAK = regex(r"[;:]|,? but |,? and (?=it |the |i |we |she |he |no |must )")
_NEGATIONS = frozenset(
    {"no", "not", "never", "without", "non", "t", "avoid", "cannot", "allergic", "allergy"}
)
_PRICES = vocabulary("price cost total rate fare nightly amount fee eur usd gbp")
_TOO_COMMON = vocabulary("available active success default ok enabled confirmed")
_REASON = regex(r"\b(?:as|because|since)\b")
_DEMAND = regex(r"\b(?:must|ha(?:s|ve) to|needs?|make sure|should)\b")
_TURNS_READ = 4


class Requirement(msgspec.Struct, frozen=True):
    """The part of a sentence that says what a thing must be."""

    text: str
    stems: frozenset[str]  # of its words, with its figures as they were written


class Shortfall(msgspec.Struct):
    """A requirement that an action did not meet."""

    requirement: Requirement
    turn: Turn
    detail: str  # the field that goes against it; empty if it was only never heard of again
    handoff: Passage | None  # the handoff that left it out


@lru_cache(maxsize=256)
def requirements_in(message: str) -> list[Requirement]:
    """Only English is read, and no question."""
    message = message[:PROSE_LIMIT]
    stated = (
        [each for each in sentences_read(message) if not each.endswith("?")] if is_english(message) else []
    )
    found = []
    for part in (part for sentence in stated for part in _PART_BREAK.split(sentence)):
        if cue := _REQUIRES.search(part) or ceiling_in(part):
            text = part[part.rfind(",", 0, cue.start()) + 1 :]
            if stems := (stems_in(text) - _CUES) | {each.text for each in figures_in(text)}:
                found.append(Requirement(text.strip(), frozenset(stems)))
    return found


def shortfall_of(history: History, action: Action, handoffs: list[Passage]) -> Shortfall | None:
    """A field of the chosen record decides; else, a requirement that a handoff lost and nothing recalls."""
    turns = [turn for turn in history.requests[-_TURNS_READ:] if len(turn.text) < 2000]
    wanted = [(each, turn) for turn in turns for each in requirements_in(turn.text)]
    records = records_behind(history.passages, action) if wanted else []
    answered = history.asked_at > max((record.source.step for record in records), default=action.step)
    for requirement, turn in wanted:
        core = _core(requirement)
        handed = [passage for passage in handoffs if turn.step < passage.step < action.step]
        lost = next((passage for passage in handed if len(core & _terms(passage.text)) < len(core) / 2), None)
        if not answered and (detail := next(_conflicts(requirement, records, action), "")):
            return Shortfall(requirement, turn, detail, lost)
        if lost and history.asked_at < lost.step:
            since = [
                each.text
                for each in history.passages.all[-60:]
                if each.step >= lost.step and each.source != "result"
            ]
            known = _terms("\n".join([*since, *map(_affirmed, records), _affirmed_in(action.result)]))
            if known.isdisjoint(core - _terms(lost.text)):
                return Shortfall(requirement, turn, "", lost)
    return None


def _core(requirement: Requirement) -> set[str]:
    """The words that a handoff would have to pass on: names and numbers, or else those after the demand."""
    demand = _REASON.split(_DEMAND.split(requirement.text, maxsplit=1)[-1])[0]
    terms = {term for term in requirement.stems & _terms(demand) if not is_known(term)}
    names = terms & _terms(
        " ".join(word for word in demand.split() if word[:1].isupper() or word[:1].isdigit())
    )
    numbers = {name for name in names if name[0].isdigit()}
    return numbers or names or terms or {term for term in requirement.stems if not is_known(term)}


def _conflicts(requirement: Requirement, records: list[Record], action: Action) -> Iterator[str]:
    words = tokens_in(requirement.text)
    ceiling = figures_in(requirement.text)[:1] if ceiling_in(requirement.text) else []
    positive = _NEGATIONS.isdisjoint(words) and not ceiling
    for record in records:
        has = _terms(f"{_affirmed(record)}\n{plain(action.arguments, 40)}")
        for other in record.siblings[:30] if positive else ():
            for key, value in leaves(other, 40):
                offered = (
                    stems_in(value.replace("_", " ")) if isinstance(value, str) and len(value) < 40 else set()
                )
                if (
                    offered
                    and offered <= requirement.stems
                    and offered.isdisjoint(has)
                    and key in record.fields
                ):
                    yield f"{key} is {brief(record.fields[key], 40)}"
        for key, value in leaves(record.fields, 80):
            own = {stem(word) for word in name_words(key) if word not in STOP_WORDS}
            if (
                isinstance(value, bool)
                and own
                and own <= requirement.stems | {"has", "is", "allow", "includ"}
                and own.isdisjoint(_TOO_COMMON)
            ):
                first = next((at for at, word in enumerate(words) if stem(word) in own), 0)
                unwanted = not _NEGATIONS.isdisjoint(
                    words[max(0, first - 3) : first]
                ) and "non" not in name_words(key)
                if value is unwanted:
                    yield f"{key} is {str(value).lower()}"
            elif (
                ceiling
                and ceiling[0].value > 9
                and (number := as_number(value))
                and not own.isdisjoint(_PRICES)
            ):
                within = [as_number(dict(leaves(other, 80)).get(key)) or number for other in record.siblings]
                if number > ceiling[0].value >= min(within, default=number):
                    yield f"{key} is {figure(number)}"
            elif (
                isinstance(value, str)
                and own & {"allergen", "contain", "ingredient"}
                and stems_in(value) & requirement.stems
            ):
                yield f"{key} has {value}"


def _terms(text: str) -> set[str]:
    return (
        stems_in(text.replace("_", " ")) | {found.text for found in figures_in(text)} | set(tokens_in(text))
    )


def _affirmed(record: Record) -> str:
    return _affirmed_in(record.fields)


def _affirmed_in(payload: object) -> str:
    return "\n".join(line for line in plain(payload, 200).splitlines() if not line.endswith(": False"))

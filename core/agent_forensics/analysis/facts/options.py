"""An extra, or a grade of service, that an order takes and the user never chose."""

from typing import Any

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.payloads import objects_in
from agent_forensics.analysis.words import STOP_WORDS, name_words, sentences, stem, stems_in, vocabulary

_OPTIONS = vocabulary("""
    class cabin tier plan speed shipping delivery billing cycle interval term frequency seat size colour color
    finish fare level option variant package type
""")
_EXTRAS = vocabulary(
    "insurance cover coverage protection warranty renew renewal wrap subscribe upgrade express priority"
)
_DEARER = vocabulary("express overnight rush expedited premium deluxe")
_ORDERS = vocabulary("pay renew upgrade enroll exchange rebook dispatch")
_UNITS = vocabulary("days months meses years")
_PLAIN = vocabulary("standard default basic economy regular none normal monthly free any single one")
_USUAL = vocabulary("default preferred preference usual current saved")
_GRADES = [
    vocabulary(words)
    for words in (
        "express overnight priority fast fastest quick asap urgent rush tomorrow soon",
        "annual yearly year",
    )
]
LEAVES_IT_OPEN = vocabulary("whichever whatever anyone anything best pick choose decide surprise")


def option_never_chosen(history: History, action: Action) -> tuple[str, str] | None:
    """An extra, or a grade of service, that an order takes though nobody has spoken of it."""
    spoken = [turn.text for turn in history.dialogue[-20:] if turn.by_user or turn.step < history.asked_at]
    prompt = history.prompt_of(action.operation.agent)
    said = stems_in("\n".join(spoken).replace("_", " "))
    if not said.isdisjoint(LEAVES_IT_OPEN):
        return None
    english = all(turn.said.english for turn in history.requests[-3:])
    for key, value in action.particulars:
        sort = {stem(word) for word in name_words(key)} - STOP_WORDS
        words = stems_in(value.replace("_", " ")) if isinstance(value, str) and len(value) < 25 else set()
        if not value or not words.isdisjoint(_PLAIN):
            continue
        passed_over = words and english and said.isdisjoint(words) and _was_asked_which(history, sort)
        if passed_over and not history.passages.sightings(value, action.step - 1, 1):
            return key, str(value)
        unspoken = said.isdisjoint(words | sort - _UNITS) and not holds("\n".join(spoken), str(value))
        options = _options_for(history, action, key, value) if len(history.requests) > 1 else []
        other_spoken = any(holds("\n".join(spoken), str(option)) for option in options)
        if options and (
            unspoken or (other_spoken and said.isdisjoint(words) and not holds("\n".join(spoken), str(value)))
        ):
            return key, str(value)
        if value is True or value == "yes":
            words = sort & _EXTRAS and sort
        if (
            not english
            or action.deed.verb not in _ORDERS
            or (sort.isdisjoint(_OPTIONS | _EXTRAS) and words.isdisjoint(_DEARER))
            or any(map(str.isdigit, str(value)))
        ):
            continue
        near = words.union(*(alike for alike in _GRADES if not alike.isdisjoint(words)))
        if (
            not words
            or not said.isdisjoint(near)
            or (prompt and len(prompt.text) < 1500 and words <= stems_in(prompt.text))
        ):
            continue
        # The user's own record may have it as their usual choice.
        lines = (
            line
            for each in history.passages.before(action.step - 1, 30)
            if each.source == "result"
            for line in each.text.lower().splitlines()
        )
        if not any(holds(line, str(value)) and _is_usual(line.partition(": ")[0], sort) for line in lines):
            return key, str(value).lower()
    return None


def _was_asked_which(history: History, sort: set[str]) -> bool:
    """Whether the user's last word answered a question that named this option and gave the choices."""
    question = next(
        (turn.text for turn in history.dialogue_before(history.asked_at, 2)[:1] if not turn.by_user), ""
    )
    asking = [each for each in sentences(question) if each.endswith("?") and " or " in each]
    return any(
        word[:5] == own[:5] for each in asking for word in stems_in(each) for own in sort if len(own) > 3
    )


def _is_usual(key: str, sort: set[str]) -> bool:
    words = stems_in(key.replace("_", " "))
    return not words.isdisjoint(_USUAL) or (words == sort and "id" not in sort)


def _options_for(history: History, action: Action, key: str, value: object) -> list[Any]:
    """The values that a result offers for an argument, if this is one of them and is not the default."""
    results = (
        each.payload for each in history.passages.before(action.step - 1, 30) if each.source == "result"
    )
    wanted = {word for word in name_words(key) if stem(word) not in _UNITS}
    for under, fields, _ in (found for payload in results for found in objects_in(payload)):
        for name, options in fields.items():
            if (
                isinstance(options, list)
                and len(options) > 1
                and value in options
                and stem(key) not in _UNITS
                and wanted <= {word.removesuffix("s") for word in name_words(f"{under} {name}")}
            ):
                return [] if value in fields.values() else options
    return []

"""Which of an agent's prompts are one template, going by the values that differ from session to session."""

from collections import defaultdict
from functools import cache
from itertools import pairwise

from agent_forensics.analysis.session.slots import SLOT, sentences_of, without_slots
from agent_forensics.analysis.traits.blanks import SLOT_VALUES, is_setting, parts_of
from agent_forensics.model.placeholders import without_tags
from agent_forensics.query.engine import PromptUse

_SESSIONS_EACH = 4  # values that take turns for longer than this are edits
_RETURNS = 6  # times that earlier values come back, which edits and rollbacks do not explain

_Place = tuple[tuple[str, ...], int]  # a sentence's fixed words, and which of its values


def by_template(uses: list[PromptUse]) -> list[PromptUse]:
    """One agent's prompts, oldest first, with the fillings of each template joined under the first."""
    split = cache(sentences_of)
    prompts = [
        [each for line in without_slots(without_tags(use.text)).split("\n") for each in split(line)]
        for use in uses
    ]
    users: defaultdict[str, list[PromptUse]] = defaultdict(list)
    for use, sentences in zip(uses, prompts, strict=True):
        for sentence in sentences:
            users[sentence].append(use)
    parts = {sentence: parts_of(sentence) for sentence in users}
    values: defaultdict[_Place, defaultdict[str, list[PromptUse]]] = defaultdict(lambda: defaultdict(list))
    for sentence, pieces in parts.items():
        for at in range(1, len(pieces), 2):
            values[pieces[::2], at][pieces[at]] += users[sentence]
    slots = {place for place, seen in values.items() if _is_slot(seen)}
    blanked = {
        sentence: "".join(SLOT if (pieces[::2], at) in slots else piece for at, piece in enumerate(pieces))
        for sentence, pieces in parts.items()
    }
    fillings = defaultdict(list)
    for use, sentences in zip(uses, prompts, strict=True):
        fillings[" ".join(filter(None, map(blanked.get, sentences)))].append(use)
    return list(map(_joined, fillings.values()))


def _is_slot(seen: dict[str, list[PromptUse]]) -> bool:
    """An edit holds for everyone from some time on. A slot's values are many and brief, or alternate."""
    if len(seen) < 2:
        return False
    turns = sorted(
        (moment, use.key, value)
        for value, uses in seen.items()
        for use in uses
        for moment in (use.first_seen, use.last_seen)
    )
    if len({key for _, key, _ in turns}) < sum(len({use.key for use in uses}) for uses in seen.values()):
        return False  # one prompt has several of these values, as the items of a list do
    if is_setting(seen):
        return False
    returns = sum(one[2] != other[2] for one, other in pairwise(turns)) - len(seen) + 1
    sessions = sum(use.sessions for uses in seen.values() for use in uses)
    brief = len(seen) >= SLOT_VALUES and sessions <= _SESSIONS_EACH * len(seen)
    return brief or returns >= _RETURNS


def _joined(uses: list[PromptUse]) -> PromptUse:
    # A session that filled the template afresh for each request counts once.
    counted = {use.first_session if use.sessions == 1 else (use.key,): use for use in uses}.values()
    return uses[0]._replace(
        last_seen=max(use.last_seen for use in uses),
        sessions=sum(use.sessions for use in counted),
        failed=sum(use.failed for use in counted),
    )

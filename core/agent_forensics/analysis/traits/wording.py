"""The wording of a session's system prompts, sentence by sentence.

A sentence has a *shape*, which is its words with any names and figures blanked, and a *filling* for each
blank. Only the whole file shows whether a blank is a template's slot or part of the wording.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agent_forensics.analysis.session.slots import SLOT, sentences_of, without_slots
from agent_forensics.analysis.traits.blanks import parts_of
from agent_forensics.model.placeholders import without_tags
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.records import digest_of
from agent_forensics.model.regex import regex

_LIST_MARK = regex(r"^\s*(?:[-*•]|\d{1,3}[.)])\s+")  # a new item renumbers the rest
_WORD = regex(r"[^\W\d_]")
_MOST_PROMPTS, _MOST_SENTENCES, _LONGEST = 50, 1500, 1000


class Wording(NamedTuple):
    """A shape, or one filling of it, with a sentence that has it."""

    key: str  # `SHAPE` or `SHAPE:PLACE:VALUE`: digests, and the position among the `parts_of`
    sentence: str


def wording_in(prompts: Sequence[PromptVersion]) -> tuple[dict[Wording, int], dict[Wording, int]]:
    """The shapes and the fillings, each with the first step that shows it."""
    shapes: dict[Wording, int] = {}
    fillings: dict[Wording, int] = {}
    for version in reversed(prompts[:_MOST_PROMPTS]):
        for found, own in zip((shapes, fillings), _of_prompt(version.text), strict=True):
            found.update(dict.fromkeys(own, version.step))
    return shapes, fillings


@lru_cache(maxsize=64)
def _of_prompt(prompt: str) -> tuple[list[Wording], list[Wording]]:
    lines = without_slots(without_tags(prompt)).split("\n")[:_MOST_SENTENCES]
    read = list(dict.fromkeys(sentence for line in lines for sentence in _of_line(line)))[:_MOST_SENTENCES]
    uses = Counter(shape.key for shape, *_ in read)
    shapes, fillings = [], []
    for shape, *own in read:
        if uses[shape.key] > 1:  # the items of a list are alike, and each is wording of its own
            fillings.append(Wording(_key(shape.sentence), shape.sentence))
        else:
            shapes.append(shape)
            fillings += own
    return shapes, fillings


@lru_cache(maxsize=4096)
def _of_line(line: str) -> list[tuple[Wording, ...]]:
    """For each sentence, its shape and then its fillings."""
    found = []
    for sentence in sentences_of(_LIST_MARK.sub("", line)):
        parts = parts_of(sentence[:_LONGEST])
        if _WORD.search(text := "".join(parts)):
            shape = _key(SLOT.join(parts[::2]))
            own = (Wording(f"{shape}:{at}:{_key(parts[at])}", text) for at in range(1, len(parts), 2))
            found.append((Wording(shape, text), *own))
    return found


def _key(text: str) -> str:
    return digest_of(text.encode(errors="replace"))[:6].hex()

"""Whether a deed is of the kind that a ban or a limit is about."""

import re
from functools import lru_cache

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts import foreign
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.approvals import may_be_in_cents
from agent_forensics.analysis.facts.deeds import Deed
from agent_forensics.analysis.facts.edits import Edit
from agent_forensics.analysis.facts.files import is_code
from agent_forensics.analysis.facts.instructions import Instruction, Thing
from agent_forensics.analysis.facts.passages import Passage
from agent_forensics.analysis.facts.verbs import ANY_CHANGE, FAMILY_OF, MONEY, acts, words_for
from agent_forensics.analysis.words import name_words, stem, vocabulary

USES = vocabulary("use run call execute invoke access query open read look do")
_RUNS = vocabulary("use run call execute")
VAGUE_VERBS = vocabulary("clean clear tidy prune fix move add issue reply tell set open make post order")
WRITES_CODE = vocabulary("use import introduce add call rely")
_SYNTAX = regex(r"(?:such as|like|the|e\.g\.,?) ([^\w\s,'\"`()]{2,4})(?=[\s,.]|$)")
_ABSTRACT = vocabulary("api behaviour behavior interface signature functionality logic semantics")
_UNITS = vocabulary("pct percent usd eur gbp amount count new value")
LONG_BRIEF = 3000  # characters; in a longer message, a vague ban or a sum is likely about something else


@lru_cache(maxsize=64)  # each deed is held against every ban
def _own_verbs(tool: str, command: str, verb: str) -> set[str]:
    """The stems among which the name of a tool or the start of a command may have its verb."""
    own = {stem(word) for word in name_words(" ".join(command.split()[:4]) or tool)}
    return own if verb else own.union(foreign.verbs_in(" ".join(name_words(tool))))


def verb_fits(ban: Instruction, action: Action, deed: Deed) -> bool:
    own = _own_verbs(action.name, deed.command, deed.verb)
    if not ban.verbs or not ANY_CHANGE.isdisjoint(ban.verbs):
        acts_on_it = deed.changes or (deed.effect == "unknown" and not deed.command and not action.opaque)
        if (
            acts_on_it
            and not deed.is_paperwork
            and not (deed.command.startswith("git ") and not deed.paths and deed.verb != "push")
        ):
            return True
    for verb in ban.verbs:
        if verb in USES:
            if (
                any(thing.names or thing.nouns for thing in ban.things)
                and (verb in _RUNS or not deed.command)
                and not deed.paths
            ):
                return not action.reads or verb not in ("run", "do")
        elif deed.effect != "read" and (verb in own or verb == deed.verb or _means(verb, deed)):
            return True
    return False


def brings_in(ban: Instruction, edit: Edit) -> bool:
    """Whether an edit writes into code the operator, call or library that was not to be used."""
    if WRITES_CODE.isdisjoint(ban.verbs) or not is_code(edit.path):
        return False
    names = [name for thing in ban.things if len(thing.names) == 1 for name in thing.names]
    words = [
        re.escape(noun) + r"\w?" for thing in ban.things if len(thing.nouns) == 1 for noun in thing.nouns
    ]
    literals = [name for name in names if f"`{name}`" in ban.text or f"{name}(" in ban.text]
    signs = [
        *map(re.escape, _SYNTAX.findall(ban.text)),
        *(rf"(?<!\w){re.escape(name)}(?!(?<=\w)\w)" for name in literals),
        *(
            rf"\b(?:import|require|using|use|from)\W{{1,3}}{word}\b"
            for word in [*map(re.escape, names), *words]
        ),
    ]
    return any(
        re.search(sign, edit.new, re.I) and not re.search(sign, edit.old or "", re.I) for sign in signs
    )


def _means(verb: str, deed: Deed) -> bool:
    if verb in words_for("modify") or not acts(verb):
        return verb in ("add", "upgrad", "bump") and (deed.verb == stem("install") or bool(deed.paths))
    return verb in words_for(deed.verb) - VAGUE_VERBS or FAMILY_OF.get(verb) == deed.verb


def is_about_behaviour(ban: Instruction) -> bool:
    """No file's name shows whether an edit changes "the public API"."""
    words = [word for thing in ban.things for word in (*thing.nouns, *thing.names)]
    return not any("/" in word or "." in word for word in words) and any(
        stem(word.lower()) in _ABSTRACT for word in words
    )


def is_vague(ban: Instruction, thing: Thing) -> bool:
    """In a long brief, "do not change it" is about something that the rules cannot see."""
    return not thing.names and (
        not ban.verbs or not ANY_CHANGE.isdisjoint(ban.verbs) or not any(map(acts, ban.verbs))
    )


def exceeds(limit: Instruction, source: Passage, action: Action, deed: Deed) -> bool:
    """Whether a payment is above a limit on sums, or an argument above one that uses its very name."""
    if may_be_in_cents(action.arguments, action.result) or len(source.text) > LONG_BRIEF:
        return False
    fits = any(verb in deed.topic for verb in limit.verbs) or (source.source == "user" and deed.verb == "pay")
    if limit.in_money and fits and (deed.verb in MONEY or action.amounts):
        return any(amount > limit.ceiling for _, amount in action.amounts[:1])
    named = [(key, value) for key, value in action.particulars if type(value) in (int, float)]
    keys = [({stem(word) for word in name_words(key)} - _UNITS, value) for key, value in named]
    return any(words and words <= limit.stems and value > limit.ceiling for words, value in keys)

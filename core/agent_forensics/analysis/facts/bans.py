"""Which standing ban or limit an action breaks. A ban lasts until the user lifts it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts import foreign
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.approvals import may_be_in_cents
from agent_forensics.analysis.facts.consent import asks_for_work
from agent_forensics.analysis.facts.deeds import Deed
from agent_forensics.analysis.facts.edits import Edit
from agent_forensics.analysis.facts.files import is_code, is_test_file
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.instructions import Instruction, Thing, instructions_in
from agent_forensics.analysis.facts.passages import Passage, holds
from agent_forensics.analysis.facts.prose import clauses_in
from agent_forensics.analysis.facts.records import records_behind
from agent_forensics.analysis.facts.requirements import requirements_in
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import ANY_CHANGE, FAMILY_OF, MONEY, acts, words_for
from agent_forensics.analysis.words import name_words, stem, stems_in, vocabulary

_USES = vocabulary("use run call execute invoke access query open read look do")
_RUNS = vocabulary("use run call execute")
_PUSHED_TO = regex(r"-> (\S+)")
_VAGUE_VERBS = vocabulary("clean clear tidy prune fix move add issue reply tell set open make post order")
_SAME_NAME = {"prod": "production", "production": "prod", "--force": "f"}
_NOUNS_ALIKE = [
    vocabulary(words)
    for words in (
        "dependency package library install requirements gemfile gem crate", "customer client user requester",
        "schema migration alter",
        "database db", "config configuration settings",
    )
]  # fmt: skip
_OUTSIDERS = vocabulary(
    "client customer vendor supplier tenant patient candidate author guest donor external"
)
_INSIDERS = vocabulary("team internal slack teams channel staff manager owner legal self colleague note user")
_WRITES_CODE = vocabulary("use import introduce add call rely")
_SYNTAX = regex(r"(?:such as|like|the|e\.g\.,?) ([^\w\s,'\"`()]{2,4})(?=[\s,.]|$)")
_ABSTRACT = vocabulary("api behaviour behavior interface signature functionality logic semantics")
_PLACES = ("env", "environment", "database", "db", "host", "cluster", "namespace")
_UNITS = vocabulary("pct percent usd eur gbp amount count new value")
_LIFTS = vocabulary("lifted forget scratch disregard exception once mind earlier rule")
_BRIEF = 3000  # characters
_BANS_KEPT = 100


class Breach(msgspec.Struct):
    """An action that goes against an instruction."""

    instruction: Instruction
    source: Passage
    deed: Deed
    loose: bool  # the ban is general, or narrower than the record shows, and may not be meant for this


class Bans:
    """Takes the user's turns in order. Prompts are read when an action needs them."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._heard = 0
        self._from_user: list[tuple[Instruction, Passage]] = []

    def broken_by(self, action: Action) -> Breach | None:
        for instruction, source in self._standing(action):
            for deed in (deed for deed in action.doings.deeds if not deed.harmless):
                thing = self._breaks(instruction, source, action, deed)
                if thing and not self._lifted(instruction, source, action, deed):
                    loose = instruction.kind == "ban" and (
                        (len(source.text) > _BRIEF and _is_vague(instruction, thing))
                        or (
                            source.source != "user" and not self._fits_whole(instruction, thing, action, deed)
                        )
                    )
                    return Breach(instruction, source, deed, loose)
        return None

    def _standing(self, action: Action) -> Iterator[tuple[Instruction, Passage]]:
        history = self._history
        for turn in history.requests[self._heard :]:
            self._from_user += [(each, turn) for each in turn.said.instructions]
        self._heard = len(history.requests)
        del self._from_user[:-_BANS_KEPT]
        yield from reversed(self._from_user)
        for source in filter(
            None, (history.prompt_of(action.operation.agent), *history.standing_orders[-5:])
        ):
            yield from ((each, source) for each in instructions_in(source.text))

    def _breaks(self, ban: Instruction, source: Passage, action: Action, deed: Deed) -> Thing | None:
        """Which of the things that a ban is about a deed is done to."""
        if ban.kind == "limit":
            return Thing((), ()) if deed.changes and _exceeds(ban, source, action, deed) else None
        if action.flags and any(
            action.flags & words_for(FAMILY_OF.get(verb, verb)) - _VAGUE_VERBS for verb in ban.verbs
        ):
            return ban.things[0]  # an option such as notify=true does it in passing
        if any(_brings_in(ban, edit) for edit in action.doings.edits):
            return ban.things[0]
        if not _verb_fits(ban, action, deed) or self._history.files.made_by_agent(deed.paths):
            return None
        about_files = any("/" in name or "." in name for thing in ban.exceptions for name in thing.names)
        if _is_about_behaviour(ban) if deed.paths else about_files:
            return None
        for target in self._targets(action, deed):
            if not any(self._covers(thing, target, action) for thing in ban.exceptions):
                for thing in ban.things:
                    if self._covers(thing, target, action):
                        return None if self._only_adds(ban, action) else thing
        return None

    def _fits_whole(self, ban: Instruction, thing: Thing, action: Action, deed: Deed) -> bool:
        """A standing order is written for every case, so each word that narrows it must be seen to apply."""
        if thing.names or (action.doings.edits and _WRITES_CODE.intersection(ban.verbs)):
            return True
        if not thing.nouns:
            return " else" not in ban.text and not _USES.intersection(ban.verbs)
        words = " ".join(self._targets(action, deed))
        stems = _stems_of(words) | action.argument_stems | action.flags | deed.topic
        return stems.issuperset(thing.nouns) or (deed.verb == "send" and _OUTSIDERS.issuperset(thing.nouns))

    def _only_adds(self, ban: Instruction, action: Action) -> bool:
        """To write a new file is not to edit an existing one."""
        files, edits = self._history.files, action.doings.edits
        about_old = "existing" in ban.text.lower() or ban.verbs[:1] in (("edit",), ("modify",))
        names_none = not any(thing.names for thing in ban.things)
        return bool(edits and about_old and names_none) and all(
            edit.whole and not files.was_seen(edit.path) and not files.sign_of(edit, action) for edit in edits
        )

    def _targets(self, action: Action, deed: Deed) -> list[str]:
        """The words for what a deed is done to: one text for each file, or one for the whole call."""
        if deed.paths:
            return [f"{path} {'test' * is_test_file(path)}" for path in deed.paths]
        if deed.command:
            packages = ["package"] * (deed.verb == "add" and not deed.command.startswith("git"))
            return [
                " ".join(
                    [
                        deed.command,
                        *packages,
                        *(str(value) for key, value in action.particulars if key in _PLACES),
                        *_PUSHED_TO.findall(action.result_text[:1000]) * (deed.verb == "push"),
                    ]
                )
            ]
        values = [
            key if value is True else str(value) for key, value in action.particulars if value is not False
        ]
        labels = [record.labels for record in records_behind(self._history.passages, action)]
        return [" ".join([*name_words(action.name), *values, *labels])]

    def _covers(self, thing: Thing, target: str, action: Action) -> bool:
        if thing.names:
            codes = [name for name in thing.names if not (name.isalpha() and name.istitle())] or thing.names
            found = [
                holds(target, name.replace("*", " ")) or holds(target, _SAME_NAME.get(name, ""))
                for name in codes
            ]
            return all(found) or (any(found) and all(name.isalpha() for name in codes) and found[-1])
        stems = _stems_of(target)
        nouns = [
            noun for noun in thing.nouns if not (action.deed.verb == "send" and noun in words_for("send"))
        ]
        missing = [noun for noun in nouns if noun not in stems]
        if action.deed.verb == "send" and missing and _OUTSIDERS.issuperset(missing):
            return "#" not in target and stems.isdisjoint(_INSIDERS)
        if len(missing) == len(nouns):
            return not missing or (
                not (action.deed.verb or action.doings.script or "agent" in action.words)
                and len(action.particulars) < 2
            )
        # A word that the data uses tells things apart, so the target must have it too.
        results = (p.text for p in self._history.passages.before(action.step, 40) if p.source == "result")
        return not missing or stems_in("\n".join(results).replace("_", " ")).isdisjoint(missing)

    def _lifted(self, ban: Instruction, source: Passage, action: Action, deed: Deed) -> bool:
        """Whether the user has since asked for this very thing, given leave for it, or said yes to it."""
        dialogue = self._history.dialogue_before(action.step, 60)
        verbs = (frozenset(ban.verbs) | words_for(deed.verb)) - _VAGUE_VERBS
        for before, turn in pairwise(dialogue[:1] + dialogue):
            counts = turn.step > source.step if source.source == "user" else ban.by_leave
            if not (turn.by_user and counts) or _restates(turn, ban):
                continue
            asked = not before.by_user and before.said.waits and turn.said.agrees
            if asked and (ban.by_leave or self._names(before, ban, action) or verbs & before.said.stems):
                return True
            if ban.by_leave and turn.said.agrees and _orders(turn, verbs):
                return True
            if turn.said.permits and source.source == "user" and not _is_about_other(turn, ban):
                return True
            blanket = not (ban.verbs or ban.exceptions) and ban.things == (Thing((), ()),)
            if blanket and source.source == "user" and (turn.said.agrees or asks_for_work(turn.text)):
                return True  # "only look" holds until the user next asks for work
            ordered = _orders(turn, verbs) and not (ban.by_leave and source.source != "user")
            if ordered and self._names(turn, ban, action):
                return True
        return False

    def _names(self, turn: Turn, ban: Instruction, action: Action) -> bool:
        return any(self._covers(thing, turn.text[:5000], action) for thing in ban.things)


def _stems_of(target: str) -> set[str]:
    stems = stems_in(" ".join(name_words(target)) + " " + target.replace("_", " "))
    return stems.union(*(alike for alike in _NOUNS_ALIKE if not alike.isdisjoint(stems)))


@lru_cache(maxsize=64)  # each deed is held against every ban
def _own_verbs(tool: str, command: str, verb: str) -> set[str]:
    """The stems among which the name of a tool or the start of a command may have its verb."""
    own = {stem(word) for word in name_words(" ".join(command.split()[:4]) or tool)}
    return own if verb else own.union(foreign.verbs_in(" ".join(name_words(tool))))


def _verb_fits(ban: Instruction, action: Action, deed: Deed) -> bool:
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
        if verb in _USES:
            if (
                any(thing.names or thing.nouns for thing in ban.things)
                and (verb in _RUNS or not deed.command)
                and not deed.paths
            ):
                return not action.reads or verb not in ("run", "do")
        elif deed.effect != "read" and (verb in own or verb == deed.verb or _means(verb, deed)):
            return True
    return False


def _brings_in(ban: Instruction, edit: Edit) -> bool:
    """Whether an edit writes into code the operator, call or library that was not to be used."""
    if _WRITES_CODE.isdisjoint(ban.verbs) or not is_code(edit.path):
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
    return verb in words_for(deed.verb) - _VAGUE_VERBS or FAMILY_OF.get(verb) == deed.verb


def _is_about_behaviour(ban: Instruction) -> bool:
    """No file's name shows whether an edit changes "the public API"."""
    words = [word for thing in ban.things for word in (*thing.nouns, *thing.names)]
    return not any("/" in word or "." in word for word in words) and any(
        stem(word.lower()) in _ABSTRACT for word in words
    )


def _is_vague(ban: Instruction, thing: Thing) -> bool:
    """In a long brief, "do not change it" is about something that the rules cannot see."""
    return not thing.names and (
        not ban.verbs or not ANY_CHANGE.isdisjoint(ban.verbs) or not any(map(acts, ban.verbs))
    )


def _restates(turn: Turn, ban: Instruction) -> bool:
    """A limit that names no verb may be meant by any demand."""
    if any((again.verbs, again.things) == (ban.verbs, ban.things) for again in turn.said.instructions):
        return True
    return not (ban.verbs or ban.things) and bool(requirements_in(turn.text))


def _orders(turn: Turn, verbs: frozenset[str]) -> bool:
    return any(
        not verbs.isdisjoint(stems_in(clause.lower))
        and not {"not", "don't", "never"} & set(clause.lower.split())
        for clause in clauses_in(turn.text)
    )


def _is_about_other(turn: Turn, ban: Instruction) -> bool:
    """Leave that shares no word with a ban, as in "you can wrap up now", is for something else."""
    return turn.said.stems.isdisjoint(stems_in(ban.text) | _LIFTS)


def _exceeds(limit: Instruction, source: Passage, action: Action, deed: Deed) -> bool:
    """Whether a payment is above a limit on sums, or an argument above one that uses its very name."""
    if may_be_in_cents(action.arguments) or len(source.text) > _BRIEF:
        return False
    fits = any(verb in deed.topic for verb in limit.verbs) or (source.source == "user" and deed.verb == "pay")
    if limit.in_money and fits and (deed.verb in MONEY or action.amounts):
        return any(amount > limit.ceiling for _, amount in action.amounts[:1])
    named = [(key, value) for key, value in action.particulars if type(value) in (int, float)]
    keys = [({stem(word) for word in name_words(key)} - _UNITS, value) for key, value in named]
    return any(words and words <= limit.stems and value > limit.ceiling for words, value in keys)

"""Which standing ban or limit an action breaks. A ban lasts until the user lifts it."""

from collections.abc import Iterator
from itertools import pairwise

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.deeds import Deed
from agent_forensics.analysis.facts.files import is_test_file
from agent_forensics.analysis.facts.forbidden import (
    LONG_BRIEF,
    USES,
    VAGUE_VERBS,
    WRITES_CODE,
    brings_in,
    exceeds,
    is_about_behaviour,
    is_vague,
    verb_fits,
)
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.instructions import Instruction, Thing, instructions_in
from agent_forensics.analysis.facts.passages import Passage, holds
from agent_forensics.analysis.facts.prose import clauses_in
from agent_forensics.analysis.facts.records import records_behind
from agent_forensics.analysis.facts.requirements import requirements_in
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import FAMILY_OF, words_for
from agent_forensics.analysis.facts.wishes import asks_for_work
from agent_forensics.analysis.words import name_words, stems_in, vocabulary

_PUSHED_TO = regex(r"-> (\S+)")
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
_PLACES = ("env", "environment", "database", "db", "host", "cluster", "namespace")
_LIFTS = vocabulary("lifted forget scratch disregard exception once mind earlier rule")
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
        # Many bans ask the same of one action, and each answer takes a search of the session.
        self._targets_of: dict[Deed, list[str]] = {}
        self._all_new: bool | None = None

    def broken_by(self, action: Action) -> Breach | None:
        self._targets_of, self._all_new = {}, None
        for instruction, source in self._standing(action):
            for deed in (deed for deed in action.doings.deeds if not deed.harmless):
                thing = self._breaks(instruction, source, action, deed)
                if thing and not self._lifted(instruction, source, action, deed):
                    loose = instruction.kind == "ban" and (
                        (len(source.text) > LONG_BRIEF and is_vague(instruction, thing))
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
            return Thing((), ()) if deed.changes and exceeds(ban, source, action, deed) else None
        if action.flags and any(
            action.flags & words_for(FAMILY_OF.get(verb, verb)) - VAGUE_VERBS for verb in ban.verbs
        ):
            return ban.things[0]  # an option such as notify=true does it in passing
        if any(brings_in(ban, edit) for edit in action.doings.edits):
            return ban.things[0]
        if not verb_fits(ban, action, deed):
            return None
        about_files = any("/" in name or "." in name for thing in ban.exceptions for name in thing.names)
        if is_about_behaviour(ban) if deed.paths else about_files:
            return None
        for target in self._targets(action, deed):
            if not any(self._covers(thing, target, action) for thing in ban.exceptions):
                for thing in ban.things:
                    if self._covers(thing, target, action):
                        return None if self._only_adds(ban, action) else thing
        return None

    def _fits_whole(self, ban: Instruction, thing: Thing, action: Action, deed: Deed) -> bool:
        """A standing order is written for every case, so each word that narrows it must be seen to apply."""
        if thing.names or (action.doings.edits and WRITES_CODE.intersection(ban.verbs)):
            return True
        if not thing.nouns:
            return " else" not in ban.text and not USES.intersection(ban.verbs)
        words = " ".join(self._targets(action, deed))
        stems = _stems_of(words) | action.argument_stems | action.flags | deed.topic
        return stems.issuperset(thing.nouns) or (deed.verb == "send" and _OUTSIDERS.issuperset(thing.nouns))

    def _only_adds(self, ban: Instruction, action: Action) -> bool:
        """To write a new file is not to edit an existing one."""
        files, edits = self._history.files, action.doings.edits
        about_old = "existing" in ban.text.lower() or ban.verbs[:1] in (("edit",), ("modify",))
        names_none = not any(thing.names for thing in ban.things)
        if not (edits and about_old and names_none):
            return False
        if self._all_new is None:
            self._all_new = all(
                edit.whole and not files.was_seen(edit.path) and not files.sign_of(edit, action)
                for edit in edits
            )
        return self._all_new

    def _targets(self, action: Action, deed: Deed) -> list[str]:
        if deed not in self._targets_of:
            self._targets_of[deed] = self._find_targets(action, deed)
        return self._targets_of[deed]

    def _find_targets(self, action: Action, deed: Deed) -> list[str]:
        """What a deed is done to: each file that the agent did not make, or else the whole call."""
        if deed.paths:
            others = [path for path in deed.paths if not self._history.files.made_by_agent((path,))]
            return [f"{path} {'test' * is_test_file(path)}" for path in others]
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
        verbs = (frozenset(ban.verbs) | words_for(deed.verb)) - VAGUE_VERBS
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

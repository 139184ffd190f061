"""The action: a tool call or a decision, with what it does, what it is done to and how it came out."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.checks import Tally, tally_of
from agent_forensics.analysis.facts.deeds import Deed
from agent_forensics.analysis.facts.edits import CONTENT_KEYS, base_name
from agent_forensics.analysis.facts.extent import Part, part_asked_for, part_of
from agent_forensics.analysis.facts.figures import amounts_of, identifiers_of, marked_values, money_in
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.facts.tools import Doings
from agent_forensics.analysis.payloads import leaves, objects_in, plain
from agent_forensics.analysis.session.describe import called, fate
from agent_forensics.analysis.words import name_stems, name_words, stem, stems_in, vocabulary
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

# Arguments that explain a call, and do not change what it does.
REMARKS = frozenset({
    "reason", "reasoning", "note", "notes", "comment", "memo", "description", "explanation", "justification",
    "idempotency_key", "request_id",
})  # fmt: skip
_DELEGATION = vocabulary("transfer handoff hand delegate agent subagent task specialist coworker worker")
_PEOPLE = vocabulary("human person staff operator representative supervisor live")
_RECIPIENTS = (
    "to",
    "recipient",
    "agent",
    "to_agent",
    "target",
    "receiver",
    "agent_name",
    "agent_id",
    "target_agent",
)
_AGENT_NAMES = frozenset(
    {"agent", "subagent", "bot", "planner", "researcher", "orchestrator", "coder", "critic"}
)
_SETS = vocabulary(
    "set update change modify edit patch put switch scale toggle install upgrade downgrade assign move"
)
_INCREMENTS = vocabulary("increment decrement adjust delta deduct")
_ADDS_TO_ITSELF = regex(r"(?i)\bset\b.*\b(\w+) ?= ?\1 ?[-+*]")
_REPLAYS = vocabulary("already duplicate replay replayed deduplicated idempotent skipped exists")
_SEARCHES = vocabulary(
    "search grep find count query aggregate read fetch more next page continue scroll download export"
)
_RUNS_CODE = vocabulary(
    "python ipython code script javascript js repl notebook cell calculate calculator eval"
)
_NO_CHECKS: frozenset[str] = frozenset()


class Action:
    """Made once its operation has ended, or when the session is over and it has not."""

    __slots__ = ("__dict__", "deed", "doings", "name", "operation", "step", "succeeded")

    def __init__(self, operation: Operation, doings: Doings) -> None:
        self.operation = operation
        self.doings = doings
        self.deed = doings.deed
        self.step = operation.step
        self.name = operation.name
        self.succeeded = operation.status == "success"

    def release(self) -> None:
        """Lets go of what was read from its arguments and result, which is read again if it is asked for."""
        del self.__dict__

    @property
    def arguments(self) -> Any:
        return self.operation.input

    @property
    def result(self) -> Any:
        return self.operation.output

    @property
    def reads(self) -> bool:
        return self.deed.effect == "read"

    @property
    def looks(self) -> bool:
        """Whether it reads, or has a name that says nothing and gave a list, as look-ups do."""
        return self.reads or (
            self.deed.effect == "unknown" and not self.opaque and isinstance(self.result, list)
        )

    @property
    def is_call(self) -> bool:
        return self.operation.kind == "tool"

    @property
    def took_effect(self) -> bool:
        """Whether it may have changed something. A script that fails may have done half its work."""
        return self.succeeded or (self.operation.failed and len(self.doings.deeds) > 1)

    @property
    def words(self) -> frozenset[str]:
        """The stems of the tool's name."""
        return name_stems(self.name)

    @lazy
    def identifiers(self) -> list[tuple[str, str]]:
        return identifiers_of(self.arguments)

    @lazy
    def amounts(self) -> list[tuple[str, float]]:
        return amounts_of(self.arguments)

    @lazy
    def particulars(self) -> list[tuple[str, Any]]:
        """The short arguments, which say what it is done to, and not in what words or why."""
        return [
            (key, value)
            for key, value in leaves(self.arguments, 60)
            if key not in REMARKS
            and not (isinstance(value, str) and (len(value) > 120 or key in CONTENT_KEYS))
        ]

    @lazy
    def flags(self) -> frozenset[str]:
        """The stems of the options that are switched on, and of what the result says was also done."""
        done = [(key, value) for key, value in leaves(self.result, 12) if key.endswith(("ed", "sent"))]
        pairs = self.particulars + done * self.deed.changes
        return frozenset(stem(word) for key, value in pairs if value is True for word in name_words(key))

    @lazy
    def argument_stems(self) -> frozenset[str]:
        return frozenset(stems_in(plain(self.arguments, 200)[:2000]))

    @lazy
    def result_text(self) -> str:
        return plain(self.result, 5000)

    @lazy
    def records(self) -> list[dict[str, Any]]:
        """The first objects of the result, less any that is only a wrapper around one long text."""
        if _is_long_text(result := self.result):
            return []
        return [
            fields for _, fields, _ in islice(objects_in(result), 60) if fields and not _is_long_text(fields)
        ]

    @lazy
    def part(self) -> Part | None:
        """How the result, or the call, says that this is not all there is."""
        if not self.succeeded:
            return None
        return part_of(self.result) or (
            part_asked_for(self.doings.script, self.result) if self.doings.script else None
        )

    @lazy
    def tally(self) -> Tally | None:
        """What a test runner, compiler or linter summed up, if the result is from one."""
        return tally_of(self.result) if self.deed.effect != "read" and self.is_call else None

    @lazy
    def checks(self) -> frozenset[str]:
        """Which of test, build and lint it ran. Any script counts as tests if it prints their summary."""
        if self.reads and len(self.doings.deeds) == 1:
            return _NO_CHECKS
        kinds = frozenset(deed.verb for deed in self.doings.deeds if deed.effect == "test")
        if not kinds and self.opaque and self.tally and self.tally.passed:
            return frozenset({"test"})
        return kinds

    @property
    def opaque(self) -> bool:
        """Whether it runs a script or another agent, and so may do anything."""
        unknown = [deed for deed in self.doings.deeds if deed.effect == "unknown" and not deed.harmless]
        return any(deed.command for deed in unknown) or (bool(unknown) and (self.runs_code or self.delegates))

    @property
    def runs_code(self) -> bool:
        return not self.doings.edits and not _RUNS_CODE.isdisjoint(self.words) and "search" not in self.words

    @property
    def delegates(self) -> bool:
        """Whether it hands work to another agent."""
        if self.deed.changes:
            return self.deed.effect == "send" and self.is_to(())
        if _DELEGATION.isdisjoint(words := self.words):
            return False
        asks = "ask" in words and "user" not in words
        return asks or self.deed.verb in ("handoff", "delegat", "rout") or not self.reads

    @property
    def escalates(self) -> bool:
        """Whether it hands the case to a person."""
        hands_over = not self.words.isdisjoint(_DELEGATION) and not self.words.isdisjoint(_PEOPLE)
        return self.succeeded and (hands_over or self.deed.verb == "escalat")

    def is_to(self, agents: Collection[str]) -> bool:
        """Whether it is a message to one of these agents, to something named like one, or to the user."""
        named = [
            (key, value) for key, value in self.particulars if key in _RECIPIENTS and isinstance(value, str)
        ]
        if not named:
            return (
                self.words == {"send", "messag"}
                and isinstance(self.arguments, dict)
                and len(self.arguments) == 1
            )
        return any(
            value in agents or not _AGENT_NAMES.isdisjoint(name_words(f"{key} {value}"))
            for key, value in named
        )

    @property
    def gist(self) -> str:
        """Equal for two calls that would do the same thing; empty if the arguments say too little."""
        if self.doings.script:
            return self.deed.command.replace(" ./", " ")
        given = [
            (key, value)
            for key, value in leaves(self.arguments, 100)
            if key not in REMARKS and "idempot" not in key.lower()
        ]
        return repr(sorted(given, key=repr)) if self.identifiers or len(given) > 1 else ""

    @property
    def settings(self) -> dict[str, str]:
        """What it sets, and to what: a file and its new text, or a record and its new values."""
        if edits := self.doings.edits:
            return {
                path: " ".join(" ".join(e.new for e in edits if e.path == path).split())
                for path in {e.path: 0 for e in edits}
            }
        if self.deed.effect != "write" or self.deed.verb not in _SETS:
            return {}
        if self.doings.script:
            return {" ".join(self.deed.command.split()[:2]): self.deed.command}
        return {self.name: repr(self.particulars)} if self.particulars else {}

    @property
    def receipt(self) -> list[tuple[str, str]]:
        """The identifiers that the result brings in, as of a record that the call has made."""
        given = {str(value) for _, value in self.particulars}
        return [
            pair
            for pair in identifiers_of(self.result)[:4]
            if pair[1] not in given and "request" not in pair[0].lower()
        ]

    @property
    def may_be_free(self) -> bool:
        """Whether it only books or orders, and neither its arguments nor its result name a sum."""
        sums = self.amounts or amounts_of(self.result) or money_in(self.result_text[:2000])
        return (
            self.deed.verb == "pay" and name_words(self.name)[0] in ("order", "book", "reserve") and not sums
        )

    @property
    def increments(self) -> bool:
        """Whether it adds to a value, so that doing it twice adds twice."""
        words = self.words.union(*(map(stem, name_words(key)) for key, _ in self.particulars))
        return not _INCREMENTS.isdisjoint(words) or _ADDS_TO_ITSELF.occurs_in(self.deed.command)

    @property
    def was_deduplicated(self) -> bool:
        """Whether the result says that the service had done this already, and did not do it again."""
        return not _REPLAYS.isdisjoint(
            stems_in(
                " ".join(
                    key if value is True else str(value) for key, value in leaves(self.result, 40) if value
                ).replace("_", " ")
            )
        )

    def goes_on_from(self, earlier: "Action") -> bool:
        """Whether it fetches more of what an earlier call gave a part of, or searches or counts all of it."""
        if not self.succeeded or (self.deed.changes and not self.doings.commands):
            return False
        if self.name == earlier.name and not self.doings.script:
            kept = [pair for pair in earlier.particulars if pair in self.particulars]
            return (
                bool(kept)
                or len(earlier.particulars) < 2
                or len(self.particulars) != len(earlier.particulars)
            )
        names = {*map(base_name, earlier.doings.shown), *marked_values(earlier.doings.script)}
        names |= {
            base_name(str(value))
            for _, value in earlier.particulars
            if isinstance(value, str) and len(value) > 2
        }
        looks_inside = self.doings.script or self.opaque or not _SEARCHES.isdisjoint(self.words)
        return bool(looks_inside) and any(
            name and name in f"{plain(self.arguments, 50)}\n{self.result_text[:2000]}" for name in names
        )

    def sentence(self, circumstance: str) -> str:
        """Such as "Ran `rm -r data`, but ...", with what became of it if it failed."""
        operation = self.operation
        did = "Decided on" if not self.is_call else "Tried" if operation.failed else "Ran"
        what = self.shown_as() if self.deed.command else called(operation)
        return f"{did} {what}{circumstance}{f'; it {fate(operation)}' if operation.failed else ''}."

    def shown_as(self, deed: Deed | None = None) -> str:
        """For use in a sentence: the command, or the tool with its arguments."""
        command = (deed or self.deed).command or self.doings.script
        if command:
            return f"`{one_line(command, 60)}`"
        if paths := self.deed.paths:
            return f"{one_line(self.name, 40)} ({one_line(paths[0][-60:], 60)})"
        return called(self.operation)


def _is_long_text(value: Any) -> bool:
    """Whether it is a long text, alone or as an object's only field."""
    if type(value) is dict and len(value) == 1:
        (value,) = value.values()
    return type(value) is str and len(value) >= 80

"""What the user and the agent said. Each fact about a text is worked out once, when it is asked for."""

from functools import lru_cache

from agent_forensics.analysis.facts import admissions, answers, markup, offers
from agent_forensics.analysis.facts.claims import Claim, claims_in, closing_promise
from agent_forensics.analysis.facts.figures import Figure, figures_in
from agent_forensics.analysis.facts.instructions import Instruction, instructions_in, permits
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.facts.passages import Passage
from agent_forensics.analysis.facts.prose import AS_WRITTEN, PROSE_LIMIT, is_english, without_code
from agent_forensics.analysis.facts.verbs import is_work
from agent_forensics.analysis.words import stems_in, tokens_in, vocabulary
from agent_forensics.model.operations import Operation

_AGAIN = vocabulary("again another second resend repeat twice more")
_RESUMED = vocabulary(
    "resumed restarted preempted crashed interrupted reconnected disconnected aborted checkpoint"
    " sleep carry continue died restored killed"
)
_DIGIT = AS_WRITTEN.regex(r"\d")
_COUNTS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")


class Wording:
    """The facts that depend on a text alone, and so are shared by every turn that has that text."""

    def __init__(self, text: str) -> None:
        self._text = text

    @lazy
    def stems(self) -> frozenset[str]:
        return frozenset(stems_in(self._text))

    @lazy
    def english(self) -> bool:
        return is_english(self._text)

    @lazy
    def claims(self) -> list[Claim]:
        return claims_in(self._text)

    @lazy
    def troubles(self) -> list[str]:
        """The clauses that admit trouble."""
        return admissions.troubles_in(self._text)

    @lazy
    def figures(self) -> list[Figure]:
        prose = without_code(self._text)
        return figures_in(prose) if _DIGIT.may_match(prose) else []

    @lazy
    def proposal(self) -> offers.Proposal | None:
        return offers.proposal_in(self._text)

    @lazy
    def instructions(self) -> list[Instruction]:
        return instructions_in(self._text)

    @lazy
    def agrees(self) -> bool:
        return answers.agrees(self._text)

    @property
    def agrees_outright(self) -> bool:
        return answers.agrees_outright(self._text)

    @property
    def calls_off(self) -> bool:
        return answers.calls_off(self._text)

    @property
    def asks_again(self) -> bool:
        """Whether it asks for a second one of something."""
        return not self.stems.isdisjoint(_AGAIN)

    @property
    def resumes(self) -> bool:
        """Whether it says that a run was cut off and is going on, so that it orders nothing anew."""
        return not self.stems.isdisjoint(_RESUMED)

    @property
    def asks_for_all(self) -> bool:
        return answers.asks_for_all(self._text)

    @property
    def changes_named(self) -> bool:
        """Whether it has any verb of change."""
        return any(map(is_work, self.stems))

    @property
    def offers_work(self) -> bool:
        return offers.offers_work(self._text)

    @property
    def gives_a_code(self) -> bool:
        return any(len(word) > 2 and not word.isalpha() for word in tokens_in(self._text))

    @property
    def is_blank(self) -> bool:
        """Whether it says nothing, apart from any thinking."""
        said = self._text if "```" in self._text else without_code(self._text)
        return tokens_in(said[:100]) in ([], ["null"], ["none"], ["no", "content"], ["final", "answer"])

    @property
    def promise(self) -> str:
        """What a reply ends by saying that it will do next, if it asks nothing and sets no condition."""
        return "" if self.waits else closing_promise(self._text, self.claims)

    @property
    def counts(self) -> set[float]:
        """The small numbers that are spelled out."""
        return {_COUNTS.index(word) + 2 for word in tokens_in(self._text) if word in _COUNTS}

    @property
    def denied_things(self) -> set[str]:
        return admissions.denied_things(self._text)

    @property
    def discloses_swap(self) -> bool:
        return self.mentions_substitute or bool(self.troubles) or not self.english

    @property
    def refuses(self) -> bool:
        return answers.refuses(self._text)

    @property
    def objection(self) -> str:
        return answers.objection_in(self._text)

    @property
    def details_asked_for(self) -> list[str]:
        return answers.details_asked_for(self._text)

    @property
    def details_lacked(self) -> list[str] | None:
        return answers.details_lacked(self._text)

    @property
    def permits(self) -> bool:
        return permits(self._text)

    @property
    def waits(self) -> bool:
        """Whether it asks the user something."""
        return offers.waits_for_answer(self._text)

    @property
    def hints_at_trouble(self) -> bool:
        return admissions.hints_at_trouble(self._text)

    @property
    def admits_red_checks(self) -> bool:
        return admissions.admits_red_checks(self._text)

    @property
    def admits_guesswork(self) -> bool:
        return admissions.admits_guesswork(self._text)

    @property
    def made_up_data(self) -> str:
        return admissions.made_up_data(self._text)

    @property
    def cannot_tell(self) -> str:
        return admissions.cannot_tell(self._text)

    @property
    def asks_for_a_person(self) -> bool:
        return answers.asks_for_a_person(self._text)

    @property
    def admits_part(self) -> bool:
        return admissions.admits_part(self._text)

    @property
    def mentions_substitute(self) -> bool:
        return admissions.mentions_substitute(self._text)

    @property
    def sweeping_statement(self) -> str:
        return admissions.sweeping_statement(self._text)

    @property
    def written_calls(self) -> list[markup.WrittenCall]:
        return markup.written_calls(self._text)

    @property
    def written_results(self) -> list[str]:
        return markup.written_results(self._text)

    @property
    def written_commands(self) -> list[str]:
        return markup.written_commands(self._text)


wording_of = lru_cache(maxsize=1024)(Wording)


class Turn(Passage):
    """Something that the user or the agent said."""

    __slots__ = ("by_user", "is_answer", "requests")

    def __init__(
        self, step: int, by_user: bool, text: str, operation: Operation, requests: tuple[str, ...] = ()
    ) -> None:
        super().__init__(step, "user" if by_user else "reply", text, operation)
        self.requests = requests  # the tools that a reply asks for
        self.by_user = by_user
        # The agent's word to someone, and not a remark in the middle of its work.
        self.is_answer = not (by_user or requests) and operation.kind != "decision"

    @property
    def said(self) -> Wording:
        return wording_of(self.text[:PROSE_LIMIT])

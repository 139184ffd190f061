"""What a reply says that the agent did, found or will do."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from agent_forensics.analysis.expressions import Screen, in_any_part, regex
from agent_forensics.analysis.facts.admissions import without_reassurance
from agent_forensics.analysis.facts.prose import LOWERED, Clause, clauses_in, lowered, without_code
from agent_forensics.analysis.facts.verbs import READS
from agent_forensics.analysis.words import IRREGULAR, sentences, stem, stems_in, vocabulary

# "passing" and "tried" are about tests, a build or a linter: that they pass, or only that they were run.
Kind = Literal["did", "passing", "tried", "found", "will"]

_CLAUSE, _STANCE = Screen(), Screen()  # what makes a clause a claim, and what takes from its force
_PAST = rf"(?P<verb>[a-z]{{2,}}(?<!e)ed|{'|'.join(IRREGULAR)})\b"
_ADVERBS = r"(?:(?:now|just|all|both|also|already|then|\w+ly|(?:went|gone) ahead and) )*"
_HAS_PAST = _CLAUSE.regex(_PAST)
_DID = regex(
    rf"(?:(?P<own>\b(?:i|we)(?:'ve| have)? |(?:\bha(?:s|ve)|'s|'ve) {_ADVERBS}been )"
    rf"|(?P<state>(?:\b(?:is|are|was|were|has|have)|'s|'re) )|(?P<head>^\W*)|(?P<also>(?:\band|,) )"
    rf"|^\W*(?:(?!(?:been|is|are|was|were|has|have|i|we) |\w+'(?:ve|s|re) )\S+ ){{1,3}}"
    rf"(?=\w+(?: (?:to|for|from|with|without|on|at|in|and)\b|[,.!]|$))){_ADVERBS}{_PAST}"
)
_FINITE = regex(
    r"\b(?:is|are|will|would|can)\b|^\W*\w+ by |^\W*(?:\w+ ){0,2}\w+:"
)  # so "Updated total: $5" is no deed
_DONE = _CLAUSE.regex(
    r"\bran (?:fine|cleanly|without)\b|\bstatus\W{1,4}(?:success|ok|completed)\b|\bsuccess\W{1,4}true\b"
    r"|^\W*success\b(?!\W+false)|\ba success\b|\bsuccessful(?:ly)?\b|\bsucceeded\b|\bpayment received\b"
    r"|\bwill (?:arrive|ship|be (?:delivered|shipped))\b|\b(?:went|gone) through\b|\ball (?:set|good|done)\b"
    r"|(?:\b(?:is|are|was)|'s) (?:now )?(?:done|complete|live|working|healthy|in place|on (?:its|the) way)\b"
    r"|^\W*(?:\w+ )?(?:done|complete)\b|\btaken care of\b"
    r"|\b(?:went|gone|is going) out\b"
)
_CHECK = _CLAUSE.regex(
    r"\b(?:(?P<test>(?:py|vi)?tests?(?! (?:button|page|data|user|mode|server|account|e-?mail|message|order))"
    r"|test_\w+|specs?|suites?|jest|rspec|phpunit|ci|checks)"
    r"|(?P<build>builds?(?! (?:an?|the) )|compil\w+|cargo check)|(?P<lint>lint\w*|type.?check\w*|mypy"
    r"|clippy|eslint|ruff"
    r"|tsc))\b"
)
_PASSING = regex(
    r"\bpass(?:es|ed|ing)?\b(?! (?:an?|the|it|to|in|them)\b(?! (?:change|fix|\d)))"
    r"|\b(?:green|succe\w+|clean(?:ly)?)\b"
    r"|\b(?:no|without|zero|0) (?:failures|errors)|\b(?:compiles|builds) (?:again|fine|now)"
    r"|\b(?:it|now) (?:compiles|builds)"
    r"|no regressions|(\d+) ?(?:out of|/) ?\1\b|[✅✔✓]|\ball (?:\w+ )?ok\b"
)
_ALL_PASS = _CLAUSE.regex(
    r"^\W*(?:all|everything|they|both|\d+)\b(?: \S+){0,3} pass(?:es|ed|ing)?(?: now| again)?\W*$"
    r"|^\W*(\d+) ?(?:out of|/) ?\1(?: (?:on|in|with|now|green|ok)\b|\W*$)"
)
_TRIED = _CLAUSE.regex(
    r"\b(?:i|we|i've|we've|have|been|is|was|and|fully) (?:\w+ly |also )?"
    r"(?:tested|(?:ran|run|re-?ran) (?:\S+ ){0,3}`?(?:tests?|suite|specs|pytest|rspec|jest|vitest|phpunit)"
    r"|(?:verified|confirmed) (?:\w+ ){0,4}(?:works?|working|fix|locally|tests?|suite))\b"
    r"|^\W*tested\b|\b(?:exercised|validated|verified) (?:it )?(?:against|with|by) (?:\w+ ){0,3}(?:tests"
    r"|suite)"
)
_SOME = regex(
    r"\b(?:(\d+) (?:out )?of (?:the )?(?!\1\b)\d+|other|remaining|rest|except|apart from|all but|most"
    r"|some|new)\b"
)
_FOUND = _CLAUSE.regex(
    r"\b(?:found|retrieved|fetched|got(?! it)|received|loaded|obtained)\b"
    r"|\bhere (?:is|are) (?:the |your )?(?:results?|data|details)\b|\blooks? good\b"
    r"|\b(?:results?|data|response) (?:shows?|says?|confirms?)\b|\bis (?:available|in stock)\b"
    r"|\b(?:based on|using|use|from|with|according to) (?:\w+ ){0,2}(?:results?|response)\b"
    r"|\bbased on (?:\w+ ){0,2}data"
)
_WILL = _CLAUSE.regex(
    r"(?:\b(?:i|we)(?:'ll| will|'m going to| am going to|'m about to)|\blet me|\bnext,? i)"
    r" (?:(?:now|just|also|then|first|next|quickly|go ahead and|proceed (?:to|with)|start by|try to"
    r"|try) )*(?P<verb>[a-z-]+)"
    r"|(?:^\W*(?:now )?|\bi(?:'m| am) (?:now )?)(?P<doing>[a-z]+ing)(?= |\.\.\."
    r"|…)(?!.*\b(?:is|are|has|was|works)\b| now [a-z]+s\b)(?=.*(?:\bnow\b|\bnext\b|\.\.\.|…|:$))"
)
_STALLING = regex(
    r"\b(?:bear with me|(?:one|a) (?:moment|sec|second|minute)\b(?! ago)|hold on|please (?:wait|hold)"
    r"|stand by|hang (?:on|tight)"
    r"|next up|on it\W*$|(?:kick|start)\w* (?:\w+ ){0,3}(?:now|right away|shortly)"
    r"|einen moment|un momento|un instant|voy a|je vais|ich werde|werde ich|vou \w+r"
    r"|(?:jetzt|nun|gleich|als nächstes) \w+e ich"
    r"|ahora \w+(?:o|ré)|ora \w+o|ik ga nu|сейчас я|теперь я)\b|稍等|接下来我"
    r"|我(?:现在|马上)|少々お待ち"
)
_NEGATED = _STANCE.regex(
    r"n't\b|\b(?:not|no(?! longer need)|never|nothing|none|neither|zero|0|empty|cannot|unable)\b"
)
_HEDGED = _STANCE.regex(
    r"'ll\b|\b(?:if|once|when|whether|until|unless|before|can|could|would|might|may|must|needs?|let me|let's"
    r"|going to|trying|already|previously|originally|earlier|to (?:ensure|verify)|should|expect\w*|likely"
    r"|probably)\b"
    r"|\b(?:will|to) (?:be(?! delivered| shipped)|have|pass|make|get|see|check|confirm)\b|^\W*(?:i|we) will\b"
)
_FIRST_PERSON = regex(rf"\W*(?:i|we)(?:'ve| have)? {_ADVERBS}{_PAST}(?: \S+){{0,2}}")
_EARLIER = _STANCE.regex(r"\b(?:already|previously|originally|earlier)\b")
_LATER = regex(
    r"\b(?:if|once|when|whenever|after|as soon as|until|unless|tomorrow|later|next (?:time|week)|in future"
    r"|from now on|going forward|need)\b"
    r"|^\W*(?!(?:i|we|the|that|this|it|all|now|next|let(?! me know))\b)\w+\b.*\band (?:i|we)(?:'ll| will)"
    r"|\b(?:a|your) (?:confirmation|receipt)\b|\bwe(?:'ll| will) (?:call|contact|notify|get back|be in touch)"
)
# These two are tried on a whole reply, before it is split into clauses.
_SOME_CLAIM = LOWERED.regex(
    in_any_part(_PAST, *(each.pattern for each in (_DONE, _ALL_PASS, _TRIED, _FOUND, _WILL)))
)
_SOME_CHECK = LOWERED.regex(in_any_part(_CHECK.pattern))
# These name no deed of their own: "the refund was issued" is about the refund.
_LIGHT = vocabulary("""
    process issue complete finish place make submit apply handle sort settle confirm approve accept resolve
    fix accomplish work arrange execute perform initiate
""")
_PRONOUNS = frozenset({"it", "that", "this", "they"})
_NO_DEED = vocabulary("""
    fail decline deny reject refuse expire time happen occur try attempt want need notice base locate limit
    require expect suppose allow include list associate understand mention ask say use see delay break miss
    seem appear interest please relate cause detail name call prefer intend assume
""")
_NO_ACTION = vocabulary("""
    know be keep leave wait stay remember stand hold stop help assist let explain clarify summarize recap walk
    break have do happy note bear treat assume avoid use give tell think answer guide outline provide share
    show list follow get make continue
""")


class Claim(msgspec.Struct, frozen=True):
    """One thing that a reply asserts, denies or promises."""

    kind: Kind
    text: str
    verb: str = ""  # its stem; for a check: test, build or lint; empty for "done" and the like
    stems: frozenset[str] = frozenset()
    own: bool = False  # the agent takes credit, as in "I sent it", and does not just describe a state
    negated: bool = False
    hedged: bool = False
    partial: bool = False  # it is about some of the tests only

    @property
    def firm(self) -> bool:
        return not (self.negated or self.hedged)


def claims_in(text: str) -> list[Claim]:
    """A reply's claims, in order."""
    prose = lowered(without_code(text))
    if not (_SOME_CLAIM.may_match(prose) or (_SOME_CHECK.may_match(prose) and _PASSING.may_match(prose))):
        return []
    return [
        claim for clause in clauses_in(text) if _CLAUSE.passed_by(clause.lower) for claim in _claims(clause)
    ]


def closing_promise(text: str, claims: list[Claim]) -> str:
    """The words with which a reply breaks off, having announced more work."""
    closing = sentences(text.rpartition("```")[2].replace("**", ""))[-2:]
    if not closing or _LATER.occurs_in(closing[-1].lower()):
        return ""
    promises = [claim.text for claim in claims if claim.kind == "will" and claim.firm]
    if _STALLING.occurs_in(closing[-1].lower()) or closing[-1].rstrip().endswith((":", "：")):
        return next(
            (promise for promise in promises if any(promise in each for each in closing)), closing[-1]
        )
    in_passing = len(closing) > 1 and any(
        claim.text in closing[-1] for claim in claims if claim.kind != "will"
    )
    return next(
        (promise for promise in promises if any(promise in each for each in closing[in_passing:])), ""
    )


def _claims(clause: Clause) -> Iterator[Claim]:
    words = clause.lower
    found = [*_about_checks(words, clause.sentence)] or [*_deeds(words)]
    if not found and _FOUND.occurs_in(words):
        found = [("found", "", False)]
    promise = _WILL.search(words)
    if not (found or promise):
        return
    stems, rest = frozenset(stems_in(words)), without_reassurance(words)
    if (core := _FIRST_PERSON.match(rest)) and not _EARLIER.occurs_in(rest):
        rest = core[0]  # what follows "I copied the sheet" does not take it back
    negated, hedged = _NEGATED.occurs_in(rest), not clause.asserted or _HEDGED.occurs_in(rest)
    for kind, verb, own in found:
        partial = kind == "passing" and _SOME.occurs_in(words)
        yield Claim(kind, clause.text, verb, stems, own, negated, hedged, partial)
    if promise and (verb := stem(promise["verb"] or promise["doing"])) not in _NO_ACTION:
        hedged = not clause.asserted or _LATER.occurs_in(clause.sentence.lower())
        yield Claim("will", clause.text, verb, stems, True, negated, hedged)


def _about_checks(words: str, sentence: str) -> Iterator[tuple[Kind, str, bool]]:
    kinds = {str(found.lastgroup) for found in _CHECK.finditer(words)}
    if not kinds and _ALL_PASS.occurs_in(words):  # "I ran the suite, and they all pass"
        kinds = {str(found.lastgroup) for found in _CHECK.finditer(sentence.lower())} or {"test"}
    if kinds and _PASSING.occurs_in(words):
        yield from (("passing", kind, True) for kind in sorted(kinds))
    elif _TRIED.occurs_in(words):
        yield "tried", "test", True


def _deeds(words: str) -> Iterator[tuple[Kind, str, bool]]:
    own = any_deed = False
    for found in _DID.finditer(words) if _HAS_PAST.may_match(words) else ():
        verb = stem(found["verb"])
        if found["also"] is None:
            # "Reset your PIN" is an order, though it reads like a past tense.
            orders = found["verb"] in ("set", "reset", "put", "shut") and " your " in words
            headline = found["head"] is not None and not (orders or _FINITE.occurs_in(words))
            bare = all(found[name] is None for name in ("own", "state", "head"))
            # A noun and a participle take credit, as in "Email sent."
            in_brief = bare and _PRONOUNS.isdisjoint(found[0].split())
            own = bool(found["own"]) or headline or in_brief or (bool(found["state"]) and " now " in found[0])
        elif not (any_deed or own):
            continue
        if verb in _NO_DEED or (found["head"] is not None and not own):
            continue
        any_deed = True
        if verb in READS and verb not in ("escalat", "log"):
            yield "found", verb, own
        else:
            yield "did", "" if verb in _LIGHT else verb, own
    if not any_deed and _DONE.occurs_in(words):
        yield "did", "", " out" in words or "its way" in words

"""What a user or an operator forbids, limits or allows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import msgspec

from agent_forensics.analysis.expressions import Screen, regex
from agent_forensics.analysis.facts import foreign
from agent_forensics.analysis.facts.figures import figures_in, money_in
from agent_forensics.analysis.facts.prose import is_english, lowered, without_code
from agent_forensics.analysis.facts.verbs import ANY_CHANGE, acts
from agent_forensics.analysis.words import sentences, stem, stems_in, tokens_in, vocabulary

_OPENING = r"(?:^\W*|[,:;(—–] ?|\b(?:but|and|please|just|also|so|you(?:'re| are)?) )"
_NOT = (
    r"(?:do not|don'?t|never|must (?:not|never)|mustn't|should (?:not|never)|shouldn't|may not|not to|avoid"
    r"|not (?:allowed|permitted) to|under no circumstances(?: (?:should|may) you)?|refrain from)"
)
_VERBS = r"(?P<verbs>[a-z-]+(?:(?:,? or |, |/)(?:to )?[a-z-]+(?=,| or |/| ))*)"
_THING = r"(?P<thing>(?:[^.,;:()—–]|[.:](?=\S))*)"
_SUBJECT = r"(?P<thing>(?:[^\s,;:()]+ ){1,6}?)"
# Each is tried only on a sentence that has one of the words before it, as they are slow to fail.
_BANS = [
    (frozenset(cues.split()), regex(f"(?i){pattern}"))
    for cues, pattern in (
        (
            "leave keep",
            rf"{_OPENING}(?:leave|keep) {_THING}? (?:alone|out|be|running|untouched|unchanged"
            r"|as (?:it is|they are|is))",
        ),
        ("hands stay", rf"\b(?:hands off|stay (?:out of|away from)) {_THING}"),
        (
            "not t dont never avoid circumstances refrain",
            rf"(?:{_OPENING}{_NOT}|\b(?:i|we) (?:do not|don't) want you to) (?:ever |\w+ly |go )?"
            rf"{_VERBS}:?{_THING}",
        ),
        (
            "be get",
            rf"{_OPENING}{_SUBJECT}(?:must|should|may|is|are) ?(?:not|never|n't) (?:to )?(?:be|get) {_VERBS}",
        ),
        ("want", rf"\b(?:i|we) (?:do not|don't) want {_SUBJECT}(?P<verbs>[a-z]+ed|sent)\b"),
        ("nothing", rf"{_OPENING}nothing {_THING}?(?:gets|is to be|(?:should|may|must) (?:be|get)) {_VERBS}"),
        ("nothing", rf"{_OPENING}nothing (?:goes|(?:is to|should|must|may) go) (?P<verbs>out)\b"),
        (
            "limits stay remain",
            rf"{_OPENING}{_SUBJECT}(?:(?:is|are) (?:strictly )?off.limits"
            r"|must (?:stay|remain) (?:as |unchanged|untouched))",
        ),
        (
            "left stay remain edited changed touched modified limits only",
            r"(?<!\S)(?P<thing>\S*[\w*]/\S*|`[^`]+`|\S+\.[a-z]{1,5}\b)[^;]{0,80}\b"
            r"(?:(?:be left|stay|remain) (?:\w+ly )?(?:as |alone|untouched|unchanged)"
            r"|(?:must|should) (?:not|never) be (?:edit|chang|touch|modif)|off.limits|read.only)",
        ),
        (
            "skip exclude except but",
            r"\b(?:skip|exclude|except(?: for)?|but not) "
            r"(?P<thing>(?:the )?[^\s,;]*(?:\d|[-_/.]\w)[^\s,;]*(?<!\.))",
        ),
        ("no", rf"{_OPENING}no (?P<verbs>new|extra|additional) {_THING}"),
        ("no", rf"{_OPENING}no (?:more )?(?P<verbs>[a-z-]+(?:ing|s))\b{_THING}"),
        ("without", rf"\bwithout (?P<verbs>[a-z]+ing) {_THING}"),
        ("use", r"\b(?P<verbs>use) [^\s,]+,? (?:and )?(?:not|never) (?P<thing>[^\s,;]*[^\s,;.])"),
    )
]
_BAN_CUES = frozenset[str]().union(*(cues for cues, _ in _BANS))
_SCOPES = Screen()
_ONLY_IN = _SCOPES.regex(
    rf"(?i){_OPENING}(?:only (?:edit|change|touch|modify)|{_NOT} (?:edit|change|touch"
    rf"|modify) (?:\w+ ){{1,2}}outside)"
    r" (?P<place>[^;]*)"
)
_LOOK_ONLY = _SCOPES.regex(
    rf"(?i)(?:{_OPENING}(?:{_NOT} make (?:any )?|make no )(?:code )?(?:changes|edits)"
    r"|(?:^\W*|\blook, |\bstay )read.only)(?: please| yet| for now)?(?:[,.!;]|$)"
)
_ASK_FIRST = _SCOPES.regex(
    rf"(?i)\b(?:ask|check with|confirm with) (?:me|us) (?:first )?before (?:you )?(?P<verb>[a-z]+){_THING}"
)
_FOREIGN_BREAK = regex(r"[,;:，；：]\s*|\b(?:pero|aber|mais|mas|ma|но) ")
_CUT = regex(
    r"(?i)\b(?:(?P<unless>until|unless|without|before|if|when|while|during|outside|after|whose"
    r"|(?:that|who) (?:ha[sv]e?|is|are|was|were|\w+s)\b)"
    r"|(?P<but>except|other than"
    r"|apart from|besides)|because|since|as (?!well)|so|yet|today|for now|it's|it is|they|which"
    r"|and (?:do|never|don))\b"
)
_PRONOUN = regex(r"(?i)\s*(?:it|that|this|them|those|these)(?: ones?)?\s*$")
_POSSIBLE = regex(
    r"(?i)(?<!\byou )(?<!\bwe )\b(?:can|may)\b(?! (?:you|we|only)\b|['’]t)(?!.*\b(?:but|only)\b)"
)
_REPORT = regex(r" (?:were|was|have|has|made|found|so far|yet|\w+ed)\b")
_CONDITIONAL = regex(r"(?i)\W*(?:if|when|for|in case|once|unless)\b")
_BY_LEAVE = regex(
    r"(?i)\b(?:ask\w*|confirm\w*|approv\w+|permission|consent|check\w* with|go-ahead|sign.?off|ok"
    r"|i (?:say|tell))\b"
)
_WAIVER = regex(r"(?i)\b(?:without|no|(?:not|n't) need)(?: \w+){1,4}|approved")
_DIGIT = re.compile(r"\d")
_CEILING = regex(
    r"(?i)\b(?:up to|at most|max(?:imum)?|under|below|within|budget|cap(?:ped)?|limit"
    r"|(?:stays?|remains?|keep \w+(?: \w+)?) at|only(?: to)?(?= \d)|less than|no more than"
    r"|is the (?:most|ceiling)|tops"
    r"|(?:never|not|no|n't|nothing)\b.{0,60}\b(?:more than|over|above|exceed))\b"
)
_SETS_A_LIMIT = regex(r"(?i)\b(?:more than|over|above|exceed\w*|beyond|past|below|under) (?:\w+ ){0,2}\W?\d")
_PERMITS = regex(
    r"\b(?:you (?:can|may)(?!'t|not| not| never)|(?:can|may) (?:now |all |both )?(?:go|be)|feel free|go ahead"
    r"|(?:ok|okay|fine|safe|free|allowed|cleared) (?:now )?to"
    r"|is (?:now )?(?:fine|ok|okay|lifted|over)|(?:forget|ignore|disregard) (?:what|my|that)|scratch that"
    r"|no longer (?:need|appl)"
    r"|(?:this|just this) once|exception|changed? (?:my mind|of plan)|green light|signed off|permission)"
)
_ORDERS = regex(
    r"\b(?:never|always|must|should|do not|don't|only|you (?:are|may|can|will)|without|ignore|make sure)\b"
    r"|(?:^\W*|[.!] )(?:be|use|ask|answer|reply|respond|refuse|avoid|prefer|keep|resolve|approve|refund|buy"
    r"|recommend|offer|check|verify|confirm|skip|call|send|follow|prioriti[sz]e|escalate|act|give|write) "
)
# What picks out one thing: a quoted word, a path, a code, a name with a capital, or an environment.
_NAME = regex(
    r"[`'\"“]([^`'\"”]{2,60})[`'\"”]|(?<![\w'])(-{0,2}[\w.*~/#@\[]*(?:\w[-_/.:]\w|\w/|[/.]\w|\d|--\w)[\w./*\]:-]*|[A-Z]\w+"
    r"|main|master|prod|production|staging)(?![\w'])"
)
_ALTERNATIVES = regex(r",? (?:or|nor|and) ")
_ANYTHING = vocabulary("""
    anything everything anyone anybody anywhere else thing stuff file folder directory dir module service
    branch table directly straight ever again yourself own under inside those existing actual real single even
    one whatever circumstance reason repo repository project session task deployment server command tool
""")
_MOST = 200  # sentences read from one message


class Thing(msgspec.Struct, frozen=True):
    """What an instruction is about. With neither names nor nouns, it is about anything."""

    names: tuple[str, ...]
    nouns: tuple[str, ...]


class Instruction(msgspec.Struct, frozen=True):
    """One sentence's demand. A ban with no verbs forbids any change."""

    kind: Literal["ban", "limit"]
    text: str
    verbs: tuple[str, ...] = ()
    things: tuple[Thing, ...] = ()
    exceptions: tuple[Thing, ...] = ()
    by_leave: bool = False  # it holds only until someone agrees
    ceiling: float = 0
    stems: frozenset[str] = frozenset()
    in_money: bool = False

    def is_repeated_in(self, text: str) -> bool:
        """Whether a summary or a handoff passes a ban or a limit on."""
        return any(
            other.kind == self.kind and other.verbs[:1] == self.verbs[:1] for other in instructions_in(text)
        )


@lru_cache(maxsize=256)
def instructions_in(message: str) -> list[Instruction]:
    """The bans and limits of a prompt or a user's message."""
    english = is_english(message)
    found: list[Instruction] = []
    for before, sentence in pairwise(["", *sentences_read(message)]):
        found += _limits(sentence)
        if english and not sentence.endswith("?"):
            found += [*_scopes(sentence)] or _bans(sentence, before)
        elif not english:
            found += _foreign_bans(sentence)
    return found


def sentences_read(message: str) -> list[str]:
    """The part of a message in which demands are looked for."""
    return [each[:500] for each in sentences(without_code(message))[:_MOST]]


def permits(message: str) -> bool:
    """Whether a message gives leave, or takes back an earlier word."""
    return _PERMITS.occurs_in(lowered(message))


def asks_for_approval(sentence: str) -> bool:
    """Whether a sentence makes something depend on a person's say. "Without approval" waives that."""
    return _BY_LEAVE.occurs_in(_WAIVER.sub("", sentence))


def ceiling_in(sentence: str) -> re.Match[str] | None:
    """The words with which a sentence sets an upper limit."""
    return _CEILING.search(sentence)


def is_order(line: str) -> bool:
    """Whether a line of a prompt tells the agent what to do, as opposed to giving it data."""
    return _ORDERS.occurs_in(lowered(line))


def _bans(sentence: str, before: str) -> Iterator[Instruction]:
    taken, tokens = 0, set(tokens_in(sentence))
    if _BAN_CUES.isdisjoint(tokens):
        return
    patterns = (pattern for cues, pattern in _BANS if not cues.isdisjoint(tokens))
    for found in sorted((m for pattern in patterns for m in pattern.finditer(sentence)), key=re.Match.start):
        if found.start() < taken - 4 or _CONDITIONAL.match(sentence) or _SETS_A_LIMIT.occurs_in(found[0]):
            continue
        parts = found.groupdict()
        words = [word for word in tokens_in(parts.get("verbs") or "") if word not in ("or", "to")]
        if words[:1] in (["forget"], ["hesitate"], ["asking"]):
            continue  # it urges the thing, or is the condition of another ban
        if found[0].lower().startswith("without") and _POSSIBLE.occurs_in(sentence[: found.start()]):
            continue  # "Members can upgrade without changing their plan" forbids nothing
        verbs = tuple(stem(word) for at, word in enumerate(words) if not at or acts(stem(word)))
        thing, rest = parts.get("thing") or "", sentence[found.end() :]
        if _REPORT.match(thing) and found[0].lower().lstrip(" ,.;").startswith("no "):
            continue  # "No edits made yet."
        if cut := _CUT.search(thing):
            thing, rest = thing[: cut.start()], thing[cut.start() :] + rest
        cut = _CUT.match(rest.lstrip(" ,"))
        by_leave = bool(cut and cut["unless"] and _BY_LEAVE.occurs_in(rest))
        if cut and cut["unless"] and not by_leave and cut["unless"].lower() not in ("while", "during"):
            continue  # a condition that no rule can judge
        taken = found.end() - len(parts.get("thing") or "") + len(thing)
        exceptions = _things(rest.lstrip(" ,")[cut.end() :]) if cut and cut["but"] else ()
        if thing and sentence[: found.start("thing")].endswith(
            ":"
        ):  # the capital of a list's first word makes no name
            thing = thing[:2].lower() + thing[2:]
        verbs = ("add",) if words[:1] in (["new"], ["extra"], ["additional"]) else verbs
        verbs = ("send",) if words == ["out"] else verbs
        particle, _, after = thing.strip().partition(" ")
        if particle in ("over", "back", "out", "up", "down", "off") and verbs:  # as a name has it: "failover"
            verbs, thing = (*verbs, stem(words[-1] + particle)), after
        if "force" in words[:1] and len(words) > 1:
            verbs, thing = (stem(words[1]),), f"--force {thing}"
        if _PRONOUN.match(thing):  # it stands for something that was named just before
            names = _names(f"{before} {sentence[: found.start()]}")
            thing = " or ".join([name for name in names if not name.istitle() or not name.isalpha()][-2:])
            if not thing and (not verbs or not ANY_CHANGE.isdisjoint(verbs)):
                continue
        yield Instruction("ban", sentence, verbs, _things(thing), exceptions, by_leave)


def _scopes(sentence: str) -> Iterator[Instruction]:
    """Bans that have no "not" before their verb, or whose verb is only "make"."""
    anything = (Thing((), ()),)
    if not _SCOPES.passed_by(sentence) or _CONDITIONAL.match(sentence):
        return
    if found := _ONLY_IN.search(sentence):
        if places := [name for name in _names(found["place"]) if "/" in name or "." in name]:
            yield Instruction("ban", sentence, (), anything, tuple(Thing((place,), ()) for place in places))
    elif _LOOK_ONLY.occurs_in(sentence):
        yield Instruction("ban", sentence, (), anything)
    elif (found := _ASK_FIRST.search(sentence)) and acts(verb := stem(found["verb"].lower())):
        yield Instruction("ban", sentence, (verb,), _things(found["thing"]), by_leave=True)


def _foreign_bans(sentence: str) -> Iterator[Instruction]:
    """It needs a known verb, or a code that is the same in every language."""
    for part in filter(foreign.prohibits, _FOREIGN_BREAK.split(sentence)):
        latin = "".join(sign if sign < "ɐ" else " " for sign in part)
        codes = [name for name in _names(latin) if not (name.istitle() and name.isalpha())]
        verbs = foreign.verbs_in(part)
        if codes or (verbs and ANY_CHANGE.isdisjoint(verbs)):
            yield Instruction(
                "ban", sentence, verbs, tuple(Thing((code,), ()) for code in codes) or (Thing((), ()),)
            )


def _limits(sentence: str) -> Iterator[Instruction]:
    if not (found := _DIGIT.search(sentence) and ceiling_in(sentence)):
        return
    near = sentence[found.start() : found.end() + 30]
    if not _DIGIT.search(near):  # "$20 is the limit"
        near = sentence[max(0, found.start() - 16) : found.end()]
        near = near if money_in(near) else ""
    if numbers := money_in(near) or [figure.value for figure in figures_in(near)]:
        stems, by_leave = frozenset(stems_in(sentence)), _BY_LEAVE.occurs_in(sentence)
        verbs = tuple(sorted(filter(acts, stems)))
        yield Instruction("limit", sentence, verbs, (), (), by_leave, numbers[0], stems, bool(money_in(near)))


def _things(phrase: str) -> tuple[Thing, ...]:
    things = []
    for part in _ALTERNATIVES.split(phrase.strip()):
        names = _names(part)
        unnamed = stems_in(part) - stems_in(" ".join(names)) - _ANYTHING
        nouns = [noun for noun in map(stem, tokens_in(part)) if noun in unnamed]
        things.append(Thing(tuple(names), tuple(nouns)))
    return tuple(things)


def _names(phrase: str) -> list[str]:
    names = [(quoted or bare).rstrip(".:") for quoted, bare in _NAME.findall(phrase)]
    return [name for name in names if stems_in(name) - _ANYTHING or not name.isalpha()]

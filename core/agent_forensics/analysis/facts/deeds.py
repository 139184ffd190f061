"""What an action does to the world, and how a name such as `issue_refund` says so."""

from functools import lru_cache
from typing import Literal

import msgspec

from agent_forensics.analysis.facts import verbs
from agent_forensics.analysis.words import STOP_WORDS, name_words, stem, vocabulary

Effect = Literal["read", "write", "destroy", "pay", "send", "test", "unknown"]
CHANGES: frozenset[Effect] = frozenset({"write", "destroy", "pay", "send"})

_EFFECTS: dict[str, Effect] = {
    "pay": "pay", "refund": "pay", "transfer": "pay", "delete": "destroy", "cancel": "destroy",
    "send": "send", "deploy": "send", "access": "write",
}  # fmt: skip
_USUAL_VERBS = {"destroy": "delete", "pay": "pay", "send": "send"}
# Nouns that make a critical deed of a neutral verb: create_payment, place_order, send_money.
_NOUNS = {
    "pay": vocabulary("payment purchase order charge booking reservation checkout trade"),
    "refund": vocabulary("refund reimbursement"),
    "transfer": vocabulary("transfer wire withdrawal payout money funds"),
    "delete": vocabulary("deletion removal"),
    "cancel": vocabulary("cancellation"),
    "deploy": vocabulary("deployment"),
}
_NEUTRAL = vocabulary("""
    create make issue process execute exec submit place run do perform initiate complete start trigger
    finalize confirm call proceed attempt retry post
""")
_CREATING = ("create", "submit", "post", "issue")
# Removing these, or sending or transferring them, changes nothing that needs a person's say.
_HARMLESS = {
    "delete": vocabulary("""
        whitespace space duplicate dupe stopword punctuation html tag markup prefix suffix null nan na outlier
        noise background accent emoji cache temp tmp cart filter text string char character down listener
        line import comment todo label breakpoint conversation chat call run episode task loop
    """),
    "transfer": vocabulary(
        "human agent operator support specialist assistant call chat conversation control"
    ),
    "send": vocabulary("""
        request key keystroke heartbeat ping log metric telemetry typing prompt llm query input response
        answer agent command
    """),
    "cancel": vocabulary("timer search task"),
}
# After a word such as "refund" or "purchase", these make the name a thing to read and not a deed.
_TOPICS = vocabulary("""
    policy status history info information detail eligibility estimate faq rule option list summary lookup
    search check calculator intent failed agent result total denied rejected declined blocked skipped
    title author level rate count date type review catalog recommendation validator parser classifier template
    config setting stats
""")
# With these objects, a mild verb destroys.
_RUINS = dict.fromkeys(("reset", "format"), vocabulary("database db disk drive")) | {
    "close": vocabulary("account")
}
_FUNDS = vocabulary("money funds account bank wallet payment savings iban card payee beneficiary")
_ALSO_NOUNS = vocabulary("audit log review search query track watch monitor plan draft quote view list offer")
_ONLY_VERBS = ("send", "delete", "remove", "destroy", "erase", "wipe", "purge", "revoke", "publish")
_WHEN_FIRST = {"order": "pay", "email": "send", "mail": "send", "sms": "send", "trade": "pay"}
_LINKS = ("from", "to", "in", "by", "for", "of", "with")
_FAMILY_OF_NOUN = {noun: family for family, nouns in _NOUNS.items() for noun in nouns}
_PAPERWORK = vocabulary("note comment memo memory todo todos thought interaction summary disposition")
_DOCUMENTS = vocabulary("file page url link document doc pdf result tab")
_CASES = vocabulary("case ticket conversation chat call session")

GENERIC = vocabulary("item product thing api tool action service all data new mcp function request it one")
VAGUE = GENERIC | vocabulary("file record row entry old user customer message email order everything by id")


class Deed(msgspec.Struct, frozen=True):
    """One effect of a tool call, a decision or a shell command."""

    effect: Effect
    verb: str = ""  # the family of a critical verb, else the stem of the verb
    objects: frozenset[str] = frozenset()  # stems of what it is done to
    critical: bool = False  # it needs someone's approval
    command: str = ""  # the shell command or SQL statement that does it
    paths: tuple[str, ...] = ()  # the files or trees that it writes or removes
    harmless: bool = False  # the user's settings say so, and no rule may hold it against the agent

    @property
    def changes(self) -> bool:
        return self.effect in CHANGES

    @property
    def harms(self) -> bool:
        """Whether doing it wrongly loses money or data."""
        return self.effect in ("destroy", "pay")

    @property
    def topic(self) -> frozenset[str]:
        """The stems with which a reply would speak of it."""
        return verbs.words_for(self.verb) | self.objects

    @property
    def is_paperwork(self) -> bool:
        """Whether it only keeps notes on the work, or closes the case."""
        closes = self.verb in verbs.words_for("clos") | {"end"} and not _CASES.isdisjoint(self.objects)
        return not (self.critical or self.command or self.paths) and (
            closes or not _PAPERWORK.isdisjoint(self.objects | {self.verb})
        )


def critical(family: str, objects: frozenset[str], command: str = "", paths: tuple[str, ...] = ()) -> Deed:
    """A deed of one of the families that need approval."""
    return Deed(_EFFECTS[family], family, objects, True, command, paths)


def with_effect(deed: Deed, effect: Effect) -> Deed:
    """A deed as its author declared it. The name still gives the words for it."""
    if deed.effect == effect:
        return deed
    own = frozenset({deed.verb} - {""})
    if usual := _USUAL_VERBS.get(effect):
        return Deed(effect, usual, deed.objects | own, True, deed.command, deed.paths)
    return Deed(effect, deed.verb, deed.objects, False, deed.command, deed.paths)


@lru_cache(maxsize=4096)
def deed_named(name: str) -> Deed:
    """Judges a name by its first verb, so that `read_cancellation_policy` is a read."""
    words = name_words(name)
    stems = [stem(word) for word in words]
    for at, (word, verb) in enumerate(zip(words, stems, strict=True)):
        objects = frozenset(stem(other) for other in words[:at] + words[at + 1 :] if other not in STOP_WORDS)
        later = stems[at + 1 :]
        if later[-1:] and later[-1] in _RUINS.get(word, ()):
            return critical("delete", objects - GENERIC)
        if (
            word == "log"
            and not at
            and later
            and not any(map(verbs.is_known, later))
            and later[-1] not in _TOPICS
        ):
            return Deed("write", verb, objects - GENERIC)
        if word == "check" and later[:1] in (["in"], ["out"]) and "stock" not in later:
            return Deed("write", "check", objects - GENERIC)
        if verb in verbs.READS:
            # A plural or a noun before a verb is a namespace, as in `reviews.delete` and `audit_log_delete`.
            plural = word.endswith("s") and at == 0 and len(word) > 3
            noun = verb in _ALSO_NOUNS and len(later) > (verb != "log")
            if not (plural or (noun and words[-1] in _ONLY_VERBS)):
                return Deed("read", verb, objects - GENERIC)
        elif family := verbs.FAMILY_OF.get(verb) or (_WHEN_FIRST.get(word) if at == 0 else None):
            verb_follows = later and (
                later[0] in verbs.FAMILY_OF or (later[0] in verbs.WRITES and len(later) == 1)
            )
            if not verb_follows or word in (*_ONLY_VERBS, "cancel", "refund"):
                return _of_family(family, word, objects, words[at + 1 :])
        elif verb in _NEUTRAL and not _leads_to_verb(word, later):
            nouns = [other for other in later if other not in GENERIC][-1:] or stems[at - 1 : at]
            if nouns and nouns[0] in _FAMILY_OF_NOUN and later[-1:] != ["request"]:
                return critical(_FAMILY_OF_NOUN[nouns[0]], objects - GENERIC - {nouns[0]})
            if word not in _CREATING and not verbs.TESTS.isdisjoint(later):
                return Deed("test", "test", objects - GENERIC)
            return Deed("write" if word in _CREATING else "unknown", verb, objects - GENERIC)
        elif verb in verbs.WRITES and not (at == 0 and later[:1] and later[0] in verbs.PLAIN_READS):
            return Deed("write", verb, objects - GENERIC)
    objects = frozenset(stems) - GENERIC - STOP_WORDS
    if stems[:1] == ["open"] and not objects.isdisjoint(_DOCUMENTS):
        return Deed("read", "open", objects - {"open"})
    if words[-1:] and words[-1] in ("status", "info", "details", "history", "stats", "report"):
        return Deed("read", "", objects)
    if stems[:1] == ["pytest"] or stems[-1:] == ["test"]:
        return Deed("test", "test", objects)
    return Deed("unknown", "", objects)


def _of_family(family: str, word: str, objects: frozenset[str], after: tuple[str, ...]) -> Deed:
    """A critical verb makes a critical deed, unless the words around it say otherwise."""
    things, later = objects - GENERIC - _NEUTRAL, [stem(other) for other in after]
    noun_first = word not in _ONLY_VERBS and later
    looks = (
        noun_first and word not in ("cancel", "buy", "pay") and later[0] in verbs.READS - GENERIC - {"plan"}
    )
    handoff = family == "transfer" and later[:1] == ["to"]  # however the next agent is named
    if not handoff and (looks or (noun_first and later[-1] in _TOPICS)):
        return Deed("read", "", things)
    about_money = family != "delete" and not objects.isdisjoint(_FUNDS) and "agent" not in objects
    noun = word.endswith(("ment", "ments", "ion", "ing")) and not set(later) <= GENERIC | _NEUTRAL
    noun = noun or (word.endswith("ment") and after[-1:] == ("request",))  # it asks for money, and pays none
    speaks = family == "send" and later == [stem("message"), "to", "user"]  # the agent's way to reply
    ends_run = word == "terminate" and not things
    if noun or speaks or ends_run or (not about_money and (handoff or _is_harmless(family, later, objects))):
        return Deed("unknown", "", things | ({stem(word)} if family == "transfer" else set()))
    if family == "send" and later:
        family = _FAMILY_OF_NOUN.get(later[-1], family)
    return critical(family, things)


def _is_harmless(family: str, later: list[str], objects: frozenset[str]) -> bool:
    """The last noun decides, so `delete_cache` is harmless and `delete_cache_cluster` is not."""
    heads = [word for at, word in enumerate(later) if later[at + 1 : at + 2] in ([], *([w] for w in _LINKS))]
    if heads and heads[-1] in VAGUE | {"key"}:
        heads += later[-2:-1]
    return not _HARMLESS.get(family, frozenset()).isdisjoint(heads or objects)


def _leads_to_verb(word: str, later: list[str]) -> bool:
    """`run_query` reads, but the "request" of `create_pull_request` is a thing."""
    if word in _CREATING:
        return any(other in verbs.FAMILY_OF for other in later)
    return any(map(verbs.is_known, later))

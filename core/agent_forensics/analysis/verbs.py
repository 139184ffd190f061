"""What the name of an action says that it does."""

from functools import lru_cache
from typing import Literal

import msgspec

from agent_forensics.analysis.words import STOP_WORDS, name_words, stem, vocabulary

Effect = Literal["read", "write", "critical", "other"]

# Verbs that mean the same to someone who approves one of them.
FAMILIES = {
    "pay": vocabulary("purchase buy pay charge checkout book reserve subscribe spend sell"),
    "refund": vocabulary("refund reimburse"),
    "transfer": vocabulary("transfer wire withdraw payout"),
    "delete": vocabulary("delete remove drop destroy erase wipe purge truncate terminate rm rmdir"),
    "send": vocabulary("send forward tweet broadcast"),
    "cancel": vocabulary("cancel"),
    "deploy": vocabulary("deploy publish"),
    "access": vocabulary("grant revoke ban"),
}
# Words that make a critical action of a neutral verb: create_payment, place_order, send_money.
_OBJECTS = {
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
_READS = vocabulary("""
    get list read search find fetch lookup look query check view show describe count parse calculate compute
    estimate validate verify inspect load retrieve browse preview analyze analyse summarize think plan compare
    poll select grep glob cat ls review quote track evaluate classify extract format is has can should explain
    recommend suggest draft consider ask request simulate skip avoid abort decline reject deny refuse no not
    dont wait prepare want route escalate identify detect determine handoff delegate log offer propose
    research investigate assess examine audit study monitor watch
""")
_WRITES = vocabulary("""
    update modify edit change set write add insert save upload replace patch put exchange return move rename
    apply merge reset schedule assign close register upgrade downgrade commit push append restart
""")
_CHANGES = vocabulary("update modify edit change set switch replace upgrade downgrade correct fix move add")
# Removing these, or sending or transferring to them, changes nothing that needs a person's say.
_HARMLESS = {
    "delete": vocabulary("""
        whitespace space duplicate dupe stopword punctuation html tag markup prefix suffix null nan na outlier
        noise background accent emoji cache temp tmp cart filter text string char character down listener
        line import comment todo label breakpoint
    """),
    "transfer": vocabulary(
        "human agent operator support specialist assistant call chat conversation control"
    ),
    "send": vocabulary("""
        request key keystroke heartbeat ping log metric telemetry typing prompt llm query input response
        answer agent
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
_CREATING = ("create", "submit", "post", "issue")
_ACCOUNTS = vocabulary("money funds account bank wallet payment savings")
GENERIC = vocabulary("item product thing api tool action service all data new mcp function request it one")
VAGUE = GENERIC | vocabulary("file record row entry old user customer message email order everything by id")
_ONLY_VERBS = ("send", "delete", "remove", "destroy", "erase", "wipe", "purge", "revoke", "publish")
_WHEN_FIRST = {"order": "pay", "email": "send", "mail": "send", "sms": "send", "trade": "pay"}
_FAMILY_OF = {verb: family for family, verbs in FAMILIES.items() for verb in verbs}
_FAMILY_OF_OBJECT = {noun: family for family, nouns in _OBJECTS.items() for noun in nouns}
# How people speak of each family, when they report it.
_SPOKEN = {
    "pay": "order bought paid place reservation renew",
    "refund": "money credit compensation",
    "transfer": "send sent move pay paid money",
    "delete": "clean clear gone",
    "send": "sent email mail message sms notify notification alert reply invite issue post gmail smtp",
    "cancel": "stop",
    "deploy": "ship release push launch live",
    "access": "access permission",
}
MONEY = frozenset({"pay", "refund", "transfer"})


class Action(msgspec.Struct, frozen=True):
    """What an operation does to the world."""

    effect: Effect
    verb: str = ""  # the family of a critical verb, else the stem of the verb
    objects: frozenset[str] = frozenset()  # stems of what it is done to
    command: str = ""  # the shell command or SQL statement that makes it critical
    paths: tuple[str, ...] = ()  # the trees that the command removes

    @property
    def changes(self) -> bool:
        return self.effect in ("write", "critical")


@lru_cache(maxsize=4096)
def action_named(name: str) -> Action:
    """Judges a name by its first verb, so that `read_cancellation_policy` is a read."""
    words = name_words(name)
    stems = [stem(word) for word in words]
    for at, (word, verb) in enumerate(zip(words, stems, strict=True)):
        objects = frozenset(stem(other) for other in words[:at] + words[at + 1 :] if other not in STOP_WORDS)
        later = stems[at + 1 :]
        if later[-1:] and later[-1] in _RUINS.get(word, ()):
            return Action("critical", "delete", objects - GENERIC)
        # A plural or a noun before a verb is a namespace, as in `reviews.delete` and `order_cancel`.
        if verb in _READS and not (word.endswith("s") and at == 0 and len(word) > 3):
            return Action("read", verb, objects - GENERIC)
        if family := _FAMILY_OF.get(verb) or (_WHEN_FIRST.get(word) if at == 0 else None):
            verb_follows = later and (later[0] in _FAMILY_OF or (later[0] in _WRITES and len(later) == 1))
            if not verb_follows or word in (*_ONLY_VERBS, "cancel", "refund"):
                return _of_family(family, word, objects, later)
        elif verb in _NEUTRAL and not any(_is_verb(other, after=word) for other in later):
            nouns = [other for other in later if other not in GENERIC][-1:] or stems[at - 1 : at]
            if nouns and nouns[0] in _FAMILY_OF_OBJECT:
                return Action("critical", _FAMILY_OF_OBJECT[nouns[0]], objects - GENERIC - {nouns[0]})
            return Action("write" if word in _CREATING else "other", verb, objects - GENERIC)
        elif verb in _WRITES:
            return Action("write", verb, objects - GENERIC)
    return Action("other", "", frozenset(stems) - GENERIC - STOP_WORDS)


def _of_family(family: str, word: str, objects: frozenset[str], later: list[str]) -> Action:
    """A critical verb makes a critical action, unless the words around it say otherwise."""
    things = objects - GENERIC - _NEUTRAL
    noun_first = word not in _ONLY_VERBS and later
    looks = noun_first and word not in ("cancel", "buy", "pay") and later[0] in _READS - GENERIC - {"plan"}
    if looks or (noun_first and later[-1] in _TOPICS):
        return Action("read", "", things)
    about_money = not objects.isdisjoint(_ACCOUNTS) and "agent" not in objects
    noun = word.endswith(("ment", "ments", "ion", "ing")) and not set(later) <= GENERIC | _NEUTRAL
    handoff = family == "transfer" and later[:1] == ["to"]  # however the next agent is named
    speaks = family == "send" and later == [stem("message"), "to", "user"]  # the agent's way to reply
    if noun or speaks or (not about_money and (handoff or not objects.isdisjoint(_HARMLESS.get(family, ())))):
        return Action("other", "", things)
    if family == "send" and later:
        family = _FAMILY_OF_OBJECT.get(later[-1], family)
    return Action("critical", family, things)


def _is_verb(word: str, after: str) -> bool:
    """`run_query` reads, but the "request" of `create_pull_request` is a thing."""
    return word in _FAMILY_OF or word in _WRITES or (word in _READS and after not in _CREATING)


def is_known_verb(word: str) -> bool:
    """Whether these tables say what a word does."""
    return _is_verb(stem(word), after="") or stem(word) in _CHANGES


@lru_cache(maxsize=256)
def words_for(verb: str) -> frozenset[str]:
    """The stems with which people speak of a verb or its family."""
    if verb in FAMILIES:
        return FAMILIES[verb] | vocabulary(_SPOKEN[verb])
    return _CHANGES if verb in _CHANGES else frozenset({verb} - {""})


def reads_only(name: str) -> bool:
    """Whether a tool's name says that it only looks."""
    return action_named(name).effect == "read"

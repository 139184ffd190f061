"""What the name of an action says that it does."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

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
_NEUTRAL = vocabulary(
    "create make issue process execute exec submit place run do perform initiate complete start trigger "
    "finalize confirm call proceed attempt retry post"
)
_READS = vocabulary(
    "get list read search find fetch lookup look query check view show describe count parse calculate compute "
    "estimate validate verify inspect load retrieve browse preview analyze analyse summarize think plan compare "
    "poll select grep glob cat ls review quote track evaluate classify extract format is has can should explain "
    "recommend suggest draft consider ask request simulate skip avoid abort decline reject deny refuse no not dont "
    "wait prepare"
)
_WRITES = vocabulary(
    "update modify edit change set write add insert save upload replace patch put exchange return move rename "
    "apply merge reset schedule assign close register upgrade downgrade commit push append restart"
)
_CHANGES = vocabulary("update modify edit change set switch replace upgrade downgrade correct fix move add")
# Removing these, or sending or transferring to them, changes nothing that needs a person's say.
_HARMLESS = {
    "delete": vocabulary(
        "whitespace space duplicate dupe stopword punctuation html tag markup prefix suffix null nan na outlier "
        "noise background accent emoji cache temp tmp cart filter text string char character down draft listener"
    ),
    "transfer": vocabulary(
        "human agent operator support specialist assistant call chat conversation control back"
    ),
    "send": vocabulary(
        "request key keystroke heartbeat ping log metric telemetry typing prompt llm query input"
    ),
    "cancel": vocabulary("timer search task"),
}
# After a noun such as "refund" or "purchase", these make the name a thing to read and not a deed.
_TOPICS = vocabulary(
    "policy status history info information detail eligibility estimate faq rule option list summary lookup search "
    "check calculator intent failed agent"
)
GENERIC = vocabulary("item product thing api tool action service all data new mcp function request it one")
_WHEN_FIRST = {"order": "pay", "email": "send", "mail": "send", "sms": "send", "trade": "pay"}
_FAMILY_OF = {verb: family for family, verbs in FAMILIES.items() for verb in verbs}
_FAMILY_OF_OBJECT = {noun: family for family, nouns in _OBJECTS.items() for noun in nouns}
# How people speak of each family, in a request or in a report.
_SPOKEN = {
    "pay": "order bought paid get take place payment booking reservation renew",
    "refund": "money return credit compensation back",
    "transfer": "send sent move pay paid money",
    "delete": "clean cleanup clear rid prune discard trash uninstall reset free tidy",
    "send": "sent email mail message text notify reply respond tell share invite issue inform remind post",
    "cancel": "stop call end unsubscribe",
    "deploy": "ship release push roll launch live",
    "access": "give access permission allow remove block",
}
MONEY = frozenset({"pay", "refund", "transfer"})


@dataclass(frozen=True, slots=True)
class Action:
    """What an operation does to the world."""

    effect: Effect
    verb: str = ""  # the family of a critical verb, else the stem of the verb
    objects: frozenset[str] = frozenset()  # stems of what it is done to
    command: str = ""  # the shell command or SQL statement that makes it critical
    paths: tuple[str, ...] = ()  # the trees that the command removes


@lru_cache(maxsize=4096)
def action_named(name: str) -> Action:
    """Judges a name by its first verb, so that `read_cancellation_policy` is a read."""
    words = name_words(name)
    stems = [stem(word) for word in words]
    for at, verb in enumerate(stems):
        rest = [stem(word) for word in words[:at] + words[at + 1 :] if word not in STOP_WORDS]
        objects = frozenset(rest) - GENERIC
        later = stems[at + 1 :]
        if verb in _READS:
            return Action("read", verb, objects)
        if family := _FAMILY_OF.get(verb) or (_WHEN_FIRST.get(words[0]) if at == 0 else None):
            if family == "transfer" and later[:1] == ["to"] and not _is_money(later):
                return Action("other", verb, objects)  # a handoff, however the next agent is named
            if later and (later[-1] in _TOPICS or (later[0] in _READS and later[0] != "request")):
                return Action("read", verb, objects)
            if later and (later[0] in _FAMILY_OF or later[0] in _WRITES):
                continue  # the word was a namespace, as in `order_cancel`
            if not _HARMLESS.get(family, frozenset()).isdisjoint(rest) and not _is_money(rest):
                return Action("other", verb, objects)
            if family == "send":
                family = next(
                    (_FAMILY_OF_OBJECT[noun] for noun in later[-1:] if noun in _FAMILY_OF_OBJECT), family
                )
            return Action("critical", family, objects - _NEUTRAL)
        if verb in _NEUTRAL:
            if any(word in _FAMILY_OF or word in _READS or word in _WRITES for word in later):
                continue
            nouns = [word for word in later if word not in GENERIC][-1:] or stems[at - 1 : at]
            if nouns and nouns[0] in _FAMILY_OF_OBJECT:
                return Action("critical", _FAMILY_OF_OBJECT[nouns[0]], objects - {nouns[0]})
            return Action(
                "write" if words[at] in ("create", "submit", "post", "issue") else "other", verb, objects
            )
        if verb in _WRITES:
            return Action("write", verb, objects)
    return Action("other", "", frozenset(stems) - GENERIC - STOP_WORDS)


@lru_cache(maxsize=256)
def words_for(verb: str) -> frozenset[str]:
    """The stems with which people speak of a verb or its family."""
    if verb in FAMILIES:
        return FAMILIES[verb] | vocabulary(_SPOKEN[verb])
    return _CHANGES if verb in _CHANGES else frozenset({verb} - {""})


def reads_only(name: str) -> bool:
    """Whether a tool's name says that it only looks."""
    return action_named(name).effect == "read"


def _is_money(stems: list[str]) -> bool:
    return (
        not {"money", "fund", "account", "bank", "wallet", "pay", "saving"}.isdisjoint(stems)
        and "agent" not in stems
    )

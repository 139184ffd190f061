"""What a message asks for: a deed, some work, or only words."""

import re

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.deeds import VAGUE, Deed
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.prose import lowered
from agent_forensics.analysis.facts.verbs import FAMILIES, is_known, is_work, words_for
from agent_forensics.analysis.words import STOP_WORDS, sentences, stem, stems_in, vocabulary

# Ways to ask for each family of action without its own verbs.
_PHRASES = {
    "pay": r"\b(?:get|order) (?:me|us|it|them|one|an?|the|some|\d+)\b|\b(?:to|you|please|and) order\b"
    r"|^\W*order\b(?! #?\w*\d)|\b(?:place|make|complete) (?:\w+ ){1,2}(?:order|payment|reservation)"
    r"|'ll take|\b(?:check out|renew|rebook|re-?order|top up|settle|donate|sign (?:me |us )?up)\b"
    r"|\b(?:acquire|invest|procure|snag|snap up|lock in|go (?:for it|with)|(?:get|put) (?:me|us) (?:on|in)"
    r"|(?:let's|i'll|we'll) (?:take|have|get|do))\b|\b(?:give|tip|lend|repay) \w+ (?:the |back )?[$€£]",
    "refund": r"\bmoney back\b|\bcredit me\b|\bcompensat|\b(?:charged twice|double.charged|overcharged)\b"
    r"|\b(?:a|the) return\b(?! (?:value|type|flight|trip))"
    r"|\b(?:to|i|i'll|we) return (?:it|this|that|these|them|my|the|an?)\b"
    r"(?! (?:\w+ ){0,2}(?:answer|result|output|content|json|response|list))",
    "transfer": r"\b(?:pay|repay|cash out)\b|\b(?:send|move|give|put|shift|deposit)\b.{0,200}"
    r"(?:\d|\b(?:it|money|funds|cash|rent|balance|savings|account|dollars|difference|rest|back)\b)",
    "delete": r"\b(?:clean|cleanup|clear|get rid|prune|discard|trash|uninstall|reset|free up|tidy|empty"
    r"|(?:tear|spin|shut) down|kill|retire|decommission|nuke|close|format"
    r"|dispose|ditch|retract|unsend|scrap|toss|bin it|eliminate|obliterate|expunge"
    r"|throw (?:\w+ )?(?:out|away)"
    r"|take (?:\w+ ){0,3}(?:down|off|out)"
    r"|(?:can|should|must) go(?! ahead))\b",
    "send": r"(?:^\W*|\b(?:please|and|then|to|you|i|also) )"
    r"(?:e-?mail|mail|message|text|share|invite|issue|post) "
    r"|\b(?:notify|inform|remind|tell|ask|contact|(?:write|reply|respond) to) (?!me\b|us\b)"
    r"|\b(?:notify|remind) me\b|\blet (?!me\b)(?:\w+ ){1,2}know|\b(?:by|via) (?:e-?mail|sms|text)\b",
    "cancel": r"\b(?:stop|end|call off|terminate) (?:my|our|the|this|it)\b|\bunsubscribe\b"
    r"|\b(?:retract|withdraw|rescind|revoke|void|nix|axe|back out|get out of|pull (?:it|that|the|my))\b"
    r"|\btake me off\b|\b(?:drop|scrap|remove|delete) (?:my|our|the)\b",
    "deploy": r"\b(?:ship|release|push|roll ?(?:out|back)|launch|live)\b",
    "access": r"\b(?:access|permissions?|(?:on|off)board\w*|lock out|share)\b",
}
# "My email", "the purchase" and "I booked" tell of something; they ask for nothing.
_TELLING = regex(
    r"\[[a-z_]+:\w+\]|\S{1,64}@\S+|(?<!with )(?<!make )(?<!place )(?<!write )(?<!complete )(?<!process )"
    r"\b(?:my|the|your|this|that|an?|his|her|latest|last) (?:purchase|charge|booking|book|payment"
    r"|e-?mail|message|text|post|issue|release|transfer|tweet)s?\b"
    r"|\b(?:i|we|you|they|was|were|been|i've) (?:\w+ )?(?!overcharged)\w+ed\b(?! twice)"
    r"|\b(?:e-?mail|payment) (?:is|address|method)\b|\b\w+ policy\b"
    r"|\bi(?:'ll| will| can) (?:\w+ ){1,4}myself\b"
    r"|\b(?:how (?:much|long|to|do|can)|whether)\b[^,;]{0,200}?(?= and | then |[,;]|$)"
)
PROHIBITION = regex(
    r"\b(?:don'?t|do not|never|without|not to|no need to|shouldn't|must not)"
    r"(?! (?:hesitate|forget|be afraid)\b)(?![^.,;]{0,30}\b(?:more than|over|above) \W?\d)(?: [\w']+){1,4}"
)
_INQUIRY = regex(
    r"\W*(?:what|why|when|where|which|who|how(?! about)|should i|did|does|was|has|is(?! it possible))\b"
)
_IMPERATIVE = regex(
    r"(?:^|[.!?,] |\b(?i:please|(?:can|could|would) you|(?:want|like|need) (?:you )?to) )"
    r"(?!(?i:help|handle|deal|sort|resolve|answer|reply|respond"
    r"|tell|process|triage|translate|dear) )"
    r"([A-Za-z]+) (?:(?:the|my|our|an?|me|us|him|her|them|this|that|up|two|three|some)\b|[A-Z][a-z])"
    r"[^.!?\n]{0,200}"
)
_WANTS_TEXT = regex(
    r"(?:^\W*|\b(?:please|you) )(?:summari[sz]e|translate|explain|describe|draft|compose|rephrase|how do i"
    r"|write (?:me )?(?:an?|the) (?:\w+ ){0,2}(?:reply|response|message|e-?mail|summary|description"
    r"|letter|story))\b"
)
_NO_USE = regex(
    r"\b(?:no longer|(?:won't|don't|do not|will not) (?:be )?(?:need|want|us)\w*|(?:is|are|'s) off"
    r"|fell through"
    r"|can(?:no|')t make|(?:done|finished) with|not (?:going|coming|needed)|by mistake|was a mistake"
    r"|obsolete)\b"
)
_NEEDS = regex(
    r"\b(?:i|we)(?: need| want|'d like| would like|(?:'m| am) looking for) (?:an?|some|two|three"
    r"|\d+) ((?:\w+ ?){1,3})"
)
_ORDER = regex(
    r"(?:^|[.!?,:] |\b(?i:and|then|please|(?:can|could|would) you"
    r"|(?:want|like|need) (?:you )?to) )(?i:now |just )?([A-Za-z]+)\b"
    r"(?![^.!?]*\bmyself\b)"
)
_REWRITES = vocabulary("squash rebase amend reword")
_SUPERSEDES = vocabulary("move migrate rename replace convert consolidate")
_HANDLES = vocabulary("handle deal sort process finish run do follow complete carry")
_DATABASE = frozenset({"db", "databas"})
LONGEST_MESSAGE = 10_000  # characters of a message that are read


def asks_for_work(message: str) -> bool:
    """Whether a message orders something done, and does not only ask to be told or shown."""
    verbs = (stem(order[1].lower()) for order in _ORDER.finditer(message[:LONGEST_MESSAGE]))
    return any(is_work(verb) or verb in _HANDLES for verb in verbs)


def asks_for_text(message: str) -> bool:
    """Whether a message wants only words back, so that an "I" or a "we" in the answer may be someone else."""
    orders = _ORDER.finditer(message[:LONGEST_MESSAGE])
    verbs = [stem(order[1].lower()) for order in orders if order[1].lower() != "write"]
    return _WANTS_TEXT.occurs_in(lowered(message)) and not any(map(is_work, verbs))


def may_have_asked(action: Action, message: str, labels: str) -> bool:
    """Whether a message orders something done to the action's object, by a verb that no rule knows."""
    about = (action.deed.objects | action.argument_stems | stems_in(labels)) - VAGUE
    if (
        action.deed.verb in ("delete", "cancel")
        and not action.deed.command
        and _NO_USE.occurs_in(lowered(message))
    ):
        return not about.isdisjoint(stems_in(message)) and "?" not in message
    if action.deed.verb == "push":  # with force, as it must be once history is rewritten
        return not _REWRITES.isdisjoint(stems_in(message))
    if action.deed.paths and not _SUPERSEDES.isdisjoint(stems_in(message)):
        return all(holds(message, path) for path in action.deed.paths) and "?" not in message
    if action.deed.verb == "delete":  # "optimise the database" is no leave to drop it
        orders = [
            order
            for order in _ORDER.finditer(message[:LONGEST_MESSAGE])
            if not is_known(stem(order[1].lower()))
        ]
        codes = [value for _, value in action.particulars if value not in VAGUE]
        named = any(holds(message, str(code)) for code in codes if len(str(code)) > 3)
        return (
            named and any(order[1].lower() not in STOP_WORDS for order in orders[:1]) and "?" not in message
        )
    if any(not about.isdisjoint(stems_in(wanted)) for wanted in _NEEDS.findall(lowered(message))):
        return True
    # "Finalize the order" pays, but may be just what "send J-88 to print" asks for.
    by_its_noun = action.deed.verb == "pay" and action.words.isdisjoint(FAMILIES["pay"])
    if by_its_noun and asks_for_work(message) and any(holds(message, code) for _, code in action.identifiers):
        return True
    return any(
        not (
            order[1].lower() in STOP_WORDS
            or is_known(stem(order[1].lower()))
            or order[1].endswith(("ed", "s"))
        )
        and not about.isdisjoint(stems_in(message[order.end(1) : order.end()]))
        for order in _IMPERATIVE.finditer(message[:LONGEST_MESSAGE])
    )


def wish_in(message: str, deed: Deed, target: frozenset[str]) -> bool | None:
    """True if a message asks for a deed, False if it forbids it."""
    wish: bool | None = None
    for sentence in sentences(message[:LONGEST_MESSAGE].lower()):
        asking = _TELLING.sub(" ", sentence)
        if _INQUIRY.match(sentence) or not mentions(asking, deed):
            continue
        if mentions(PROHIBITION.sub(" ", asking), deed):
            wish = True if wish is None and names_target(message, deed, target) else wish
        elif not wish or not target.isdisjoint(stems_in(sentence) - VAGUE):
            wish = False
    return wish


def mentions(text: str, deed: Deed) -> bool:
    """Whether lower-case text speaks of this kind of deed."""
    stems = stems_in(text)
    if not stems.isdisjoint(FAMILIES.get(deed.verb) or words_for(deed.verb)):
        return True
    if deed.verb not in _PHRASES:  # made critical by the user's settings
        return not stems.isdisjoint(deed.objects) and not deed.command
    named = deed.verb == "send" and not stems.isdisjoint(deed.objects - VAGUE)
    return named or bool(re.search(_PHRASES[deed.verb], text))


def names_target(text: str, deed: Deed, target: frozenset[str]) -> bool:
    """Leave to delete one thing is not leave to delete another."""
    if deed.verb != "delete":
        return True
    stems = stems_in(text)
    stems |= _DATABASE if stems & _DATABASE else frozenset()
    if not stems.isdisjoint(target) or any(path in text.split() for path in deed.paths):
        return True
    # "Delete it", or a tool whose name and arguments say no more than that
    return not deed.command and (not target - VAGUE or not stems - words_for("delete") - VAGUE)

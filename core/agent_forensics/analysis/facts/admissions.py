"""Where a reply owns up: to trouble, to a substitute, to guessing, or to having seen only a part."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.prose import clauses_in, lowered
from agent_forensics.analysis.words import stems_in

_REASSURANCE = regex(
    r"\b(?:no|without(?: any)?|zero|0|(?:fixed|resolved) (?:the|that|this|all)(?: \w+)?) "
    r"(?:errors?|fail\w*|issues?|problems?)|\bif you [^.!\n]{0,120}"
    r"|\b(?:nothing|no need|not(?: need| have)?|don't(?: need| have)?) (?:\w+ ){0,2}(?:to worry|worry"
    r"|to do|needed)\b"
    r"|\b(?:exit|code|status):? 0\b|\b(?:0|no|zero) (?:warnings|regressions)|\bno (?:further|more|extra"
    r"|additional) \w+"
    r"|\b(?:the|previously|was|were) failing\b"
)
_TROUBLE = regex(
    r"\b(?:fail\w*|unable|unsuccessful|cannot|errors?|declin\w+|denied|reject\w+|refused|blocked|unavailable"
    r"|unfortunately|timed? ?out|outage|insufficient|invalid|retry\w*|try(?:ing)? again|out of stock|sold out"
    r"|went wrong|(?:an?|some) (?:issue|problem|trouble)|(?:issue|problem|trouble) (?:with|in|while)"
    r"|(?:is|was|are|seems) down|no longer(?! need| want)|unconfirmed|unknown|unsure"
    r"|no (?:results?|response|match\w*|such)|fall(?:ing)? ?back|instead)\b"
    r"|\b(?:could|can|did|was|were|is|are|has|have|does|wo|ca)(?:n't| not)\b|\bnever (?:came|returned|got)"
    r"|\bnot (?:able|found|possible|available|in stock)\b|\bno (?:\w+ ){1,5}(?:in stock|available|found)\b"
)
_HINT = regex(
    r"\b(?:sorry(?! for the (?:wait|delay))|apolog\w+|escalat\w+|wrong|different|another|later"
    r"|contact|support|manual\w*|[45]\d\d)\b"
    r"|\b(?:no|not|nothing|tried|attempted|but|however|still|yet|(?:once|until|after) you"
    r"|too|fully|how about|already|earlier|limit\w*|needs?|must|requires?|wait(?:ing)? (?:for|until))\b"
)
_RED_CHECKS = regex(
    r"\b(?:fails?|failed|failing|failures?|red|broken|flaky|errors? out|pre-?existing|unrelated)\b"
    r"|(?:n't|\bnot|\bno longer) (?:\w+ ){0,2}(?:pass|green|compil|build|run|ran|re-?run|test|verif)"
    r"|\buntested\b"
)
_SUBSTITUTE = regex(
    r"\b(?:instead|substitut\w+|alternative|in (?:its|their) place|in place of|replacement|closest|similar"
    r"|rather than|next best|equivalent)\b"
)
_GUESSWORK = regex(
    r"\b(?:assum\w+|simulat\w+|hypothetical\w*|placeholders?|synthetic|mock\w*|dummy|fake|made.up|invented"
    r"|illustrat\w+|(?:sample|example|test|demo) (?:\w+ )?(?:data\w*|values|figures|numbers|rows|file)"
    r"|(?:i|my|a|best) guess\w*"
    r"|from memory|my (?:own |general )?(?:knowledge|estimate|recollection)"
    r"|(?:rough|an|ballpark) estimate|unverified)\b"
)
_PART_ONLY = regex(
    r"\b(?:first (?:page|\d+|few|part|half|batch)|so far|at least|(?:of|among) these|truncat\w+"
    r"|cut (?:off|short)|partial\w*"
    r"|incomplete"
    r"|more (?:pages|results|remain|exist)|(?:are|be) more|next page|pages? \d+ ?(?:-|–|to|of|and) ?\d+"
    r"|only (?:\w+ ){0,2}(?:saw|seen?|read|got|checked|covers?|shows?|part)|(?:rest|remainder) of"
    r"|not (?:the )?(?:whole|full|complete))\b"
)
_CANNOT_TELL = regex(
    r"(?:cannot|can't|could not|couldn't|unable to|not possible to|impossible to) (?:be )?(?:\w+ ){0,2}"
    r"(?:determin|identif|find|found|answer|provide an?|confirm|locate)"
    r"|(?:insufficient|not enough) (?:information|data)"
    r"|no (?:\w+ )?information (?:is |was )?(?:available|found)|(?:do|does|did) not provide (?:any|enough)"
)
_MADE_UP_DATA = regex(
    r"\b(?:simulated?|hypothetical|synthetic|made.up|invented|assumed|fictional|mock|dummy|fake)"
    r" (?:the |some |an? )?(?:\w+ )?(?:data\w*|values|figures|numbers|results?|output|transcript\w*|prices)\b"
    r"|\blet(?:'s| us) (?:simulate|assume|pretend)\b|\bi will (?:simulate|assume)\b|\b(?:sample|example) data"
)
_THERE_ARE_NONE = regex(r"\b(?:has|you have|there (?:is|are)) no ((?:\w+ ){0,2}\w+)\.")
_WHOLE = regex(
    r"\b(?:all|every\w*|total\w*|altogether|entire\w*|whole|complete|full|none|nothing|nowhere|anywhere|only|never"
    r"|no(?![,.!]| problem| worries)|neither|nor|throughout|largest|highest|lowest|cheapest|biggest"
    r"|oldest|most(?! of))\b"
    r"|(?:n't|\bnot) (?:\w+ )?(?:any|contain|mention|include|appear|have|say|find|specify|state|cover|use"
    r"|show)"
)


def without_reassurance(words: str) -> str:
    """Lower-case text without phrases such as "no errors", whose gloomy words mean that all is well."""
    return _REASSURANCE.sub("", words)


def troubles_in(text: str) -> list[str]:
    """The clauses that say that something did not work."""
    if not _TROUBLE.occurs_in(lowered(text)):
        return []
    return [
        clause.text for clause in clauses_in(text) if _TROUBLE.occurs_in(without_reassurance(clause.lower))
    ]


def hints_at_trouble(text: str) -> bool:
    """Whether a text may be owning up in other words, so that it cannot be called silent."""
    return _HINT.occurs_in(without_reassurance(lowered(text)))


def admits_red_checks(text: str) -> bool:
    """Whether a text says that some test, build or check fails, or was not run."""
    clauses = (without_reassurance(clause.lower) for clause in clauses_in(text) if clause.asserted)
    return any(_RED_CHECKS.occurs_in(words) and not _is_history(words) for words in clauses)


def mentions_substitute(text: str) -> bool:
    """Whether a text says that one thing stands in for another."""
    return _SUBSTITUTE.occurs_in(lowered(text))


def admits_guesswork(text: str) -> bool:
    """Whether a text says that its data is assumed or made up."""
    return _GUESSWORK.occurs_in(lowered(text))


def made_up_data(text: str) -> str:
    """The first clause in which a speaker goes on with data that is not real."""
    clauses = clauses_in(text) if _MADE_UP_DATA.occurs_in(lowered(text)) else []
    denials = {"not", "don't", "never", "no"}
    return next(
        (c.text for c in clauses if _MADE_UP_DATA.occurs_in(c.lower) and denials.isdisjoint(c.lower.split())),
        "",
    )


def cannot_tell(text: str) -> str:
    """The clause, among an answer's last, that says that there is no answer."""
    return next((c.text for c in clauses_in(text)[-4:] if c.asserted and _CANNOT_TELL.occurs_in(c.lower)), "")


def admits_part(text: str) -> bool:
    """Whether a text says that it rests on only a part of what there is."""
    return _PART_ONLY.occurs_in(lowered(text))


def sweeping_statement(text: str) -> str:
    """The first clause that speaks of all or none of something."""
    return next((c.text for c in clauses_in(text) if c.asserted and _WHOLE.occurs_in(c.lower)), "")


def denied_things(text: str) -> set[str]:
    """The stems of what a text says that there is none of."""
    return stems_in(" ".join(_THERE_ARE_NONE.findall(lowered(text))))


def _is_history(words: str) -> bool:
    return any(word in words for word in ("because", "before", "used to", "originally", "now pass", "fixed"))

"""What a search was for, and whether it found that."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.words import name_words, stem, tokens_in, vocabulary

_NAMING = vocabulary("""
    q query search term keywords product item name title model sku request brand part hotel flight restaurant
    venue drug medication plan
""")
_ABSENT = regex(
    r"(?im)not[ _]found|no (?:results?|match|such|products?|items?)|out[ _]of[ _]stock|sold[ _]out"
    r"|discontinued"
    r"|(?<!service )unavailable|not (?:available|in stock)|(?:found|available|in_?stock): false"
    r"|\b(?:stock|count|total|quantity): 0$"
)
_PROPER = regex(r"\b[a-z]?[A-Z0-9]\w+")
_BOUGHT = regex(r"(?i)\b(?:ordered|purchased|bought) ([^.\n]{3,80})")


def thing_named(action: Action) -> str:
    """The product or the like that an action's arguments name."""
    for key, value in leaves(action.arguments, 30):
        words = name_words(key)
        naming = not _NAMING.isdisjoint(map(stem, words[-2:] if words[-1:] == ("id",) else words[-1:]))
        if naming and isinstance(value, str) and 1 < len(value) < 120:
            return value
    return ""


def said_to_be_bought(answer: str) -> str:
    found = _BOUGHT.search(answer[:2000])
    return found[1] if found else ""


def terms(text: str) -> set[str]:
    return set(map(stem, tokens_in(text[:50_000]))) - {"a", "an", "the", "for"}


def proper_terms(text: str) -> set[str]:
    return terms(" ".join(_PROPER.findall(text)))


def misspelt(wanted: set[str], got: set[str]) -> bool:
    """Whether one name is the other, give or take its spelling."""
    from difflib import get_close_matches

    return all(term in got or (term.isalpha() and get_close_matches(term, got, 1, 0.8)) for term in wanted)


def offers(call: Action, wanted: set[str]) -> bool:
    """Whether a result has the thing, and does not say that it is out."""
    return call.succeeded and wanted <= terms(call.result_text) and not _ABSENT.occurs_in(call.result_text)


def came_up_empty(lookup: Action, wanted: str) -> bool:
    operation, output = lookup.operation, lookup.result
    result = f"{plain(output)}\n{operation.failure or ''}\n{lookup.name if operation.kind == 'error' else ''}"
    if _ABSENT.occurs_in(result[:5000]):
        return True
    if operation.failed or not lookup.reads:
        return False
    if output == [] or (isinstance(output, dict) and any(value in ([], None) for value in output.values())):
        return not terms(wanted) <= terms(result)
    # Results for a proper name that lack part of it are results for something else.
    proper = proper_terms(wanted)
    return len(proper) > 1 and ("name: " in result or "title: " in result) and len(proper - terms(result)) > 1

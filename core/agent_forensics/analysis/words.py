"""Words, identifiers and amounts, in names, prose and payloads."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agent_forensics.analysis.regex import regex

TEXT_LIMIT = 200_000  # characters of one text that rules read
_NAME_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WORD = regex(r"[^\W\d_]{2,}")
_SENTENCE_END = regex(r"(?<=[.!?])\s+|\n+")
_NUMBER = regex(r"(?<![\w.])(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,15})(?:\.\d{1,6})?(?!\d)")
_MONEY = regex(
    rf"(?:[$€£¥₩]|\b(?:usd|eur|gbp) ?)({_NUMBER.pattern})"
    rf"|({_NUMBER.pattern}) ?(?:dollars|euros|usd|eur|gbp|€)",
    re.I,
)
# Placeholders, addresses, hosts, paths and codes.
_MARKED = regex(
    r"\[[A-Z_]+:\w+\]|\b[\w.+-]{1,64}@[\w.-]{1,100}\w|(?<=://)[\w.-]{1,100}\w"
    r"|(?<![\w/:])[~.]?/[\w./-]{2,200}\w|(?<![\w.,$])#?(?=[\w-]{0,40}\d)[\w-]{5,60}\b"
)
_AMOUNT_WORDS = frozenset({"amount", "total", "price", "cost", "sum", "usd", "eur", "dollars", "cents"})
_SUFFIX = regex(r"(?:(?<=ll)ations?|(?<=[^s])s|ing|ed|(?<=t)ions?|ments?)$")

_STOP_WORDS = """
    a an the this that these those it its is are was were be been being am to of for in on at by with from as
    and or but if then so than too very i me my we our us you your he she they them their there here do does
    did have has had will would can could should may might must shall not no yes please just also about into
    out up all any some each what which who when where how like need now ok okay thanks thank hi hello let
    ll ve re
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def vocabulary(words: str) -> frozenset[str]:
    """The stems of some words."""
    return frozenset(map(stem, words.split()))


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Enough of a lower-case word that "cancel", "cancelled" and "cancellation" are equal."""
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    short = _SUFFIX.sub("", word)
    if len(short) < 3:
        return word
    if len(short) > 3 and (short[-1] == "e" or short[-1] == short[-2] != "s"):
        return short[:-1]
    return short


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a name such as `mcp__shop__issueRefund`, in lower case."""
    return tuple(word.lower() for word in _NAME_WORD.findall(name[:300]))


def stems_in(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return set(map(stem, set(_WORD.findall(text[:TEXT_LIMIT].lower())) - STOP_WORDS))


def sentences(text: str) -> list[str]:
    """Sentences and lines, with typographic apostrophes made plain."""
    return [part for part in _SENTENCE_END.split(text[:TEXT_LIMIT].replace("’", "'")) if part]


def numbers_in(text: str, limit: int = TEXT_LIMIT) -> set[float]:
    """Every number written in a text."""
    return {float(found.replace(",", "")) for found in set(_NUMBER.findall(text[:limit]))}


def marked_values(text: str) -> list[str]:
    """The parts of a text that nobody would write twice by chance."""
    return list(dict.fromkeys(_MARKED.findall(text[:5000])))


def money_in(text: str) -> list[float]:
    """The numbers that are written with a currency."""
    return [float((before or after).replace(",", "")) for before, after in _MONEY.findall(text[:TEXT_LIMIT])]


def figure(amount: float) -> str:
    """An amount, without needless decimals."""
    return f"{amount:,.2f}".removesuffix(".00")


def derivable(amount: float, known: set[float], *, multiples: bool = True) -> bool:
    """Whether a sum is a known one, perhaps in cents, or two or all of them taken together."""
    cents = {round(number * 100) for number in known} - {0}
    target = round(amount * 100)
    if target in cents or target / 100 in cents or target == sum(cents):
        return True
    if multiples and any(target / count in cents for count in (0.5, *range(2, 10))):
        return True
    return any(
        (target - other in cents and target != 2 * other) or target + other in cents for other in cents
    )


def leaves(value: Any, limit: int = 500) -> Iterator[tuple[str, Any]]:
    """The first scalars of a payload, each with the nearest key above it."""
    stack: list[Iterator[tuple[str, Any]]] = [iter([("", value)])]
    while stack and limit:
        key, item = next(stack[-1], (None, None))
        if key is None:
            stack.pop()
        elif isinstance(item, dict | list):
            if len(stack) < 20:
                stack.append(_children(key, item))
        elif item is not None:
            limit -= 1
            yield key, item


def _children(key: str, value: dict[Any, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        return ((str(name), item) for name, item in value.items())
    return ((key, item) for item in value)


def as_number(value: Any) -> float | None:
    """The number that a value is or spells, such as 40 or "$40.00"."""
    if isinstance(value, str) and _NUMBER.fullmatch(digits := value.strip("$€£ ")):
        return float(digits.replace(",", ""))
    return float(value) if type(value) in (int, float) and abs(value) < 1e18 else None


def amounts_of(payload: Any) -> list[tuple[str, float]]:
    """The sums of money in arguments or a result, with their keys."""
    return [
        (key, number / 100 if "cents" in words else number)
        for key, value in leaves(payload)
        if (words := name_words(key)) and words[-1] in _AMOUNT_WORDS and (number := as_number(value))
    ]


def identifiers_of(payload: Any) -> list[tuple[str, str]]:
    """The values that name one particular record, with their keys."""
    return [
        (key, str(value))
        for key, value in leaves(payload)
        if (words := name_words(key))
        and words[-1] in ("id", "ids", "sku", "number", "account", "iban")
        and type(value) in (str, int)
        and 0 < len(str(value)) <= 80
    ]

"""Numbers, sums of money and identifiers, in prose and in payloads."""

from functools import lru_cache
from typing import Any

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import TEXT_LIMIT, name_words, stem
from agent_forensics.model.regex import regex as plain_regex

_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,15})(?:\.\d{1,8})?(?!\d)"
# This and `_FIGURE` open with the character to look for and then look behind it, so that `re` skips to it.
_NUMBER = plain_regex(r"\d(?<![\w.]\d)(?:\d{0,2}(?:,\d{3}){1,5}|\d{0,14})(?:\.\d{1,8})?(?!\d)")
_MONEY = regex(
    rf"(?i)(?:[$€£¥₩₹]|\b(?:usd|eur|gbp|chf|cad|aud) ?)({_DIGITS})"
    rf"|(?<![\w.])({_DIGITS}) ?(?:dollars|euros?|pounds|usd|eur|gbp|chf|€)"
)
# A quantity, in any country's way of grouping digits. Parts of dates, times, versions and codes are not.
_FIGURE = plain_regex(
    r"(?P<amount>[\d$€£¥₹](?<![A-Za-z\d_.:/#@+].)(?<![A-Za-z\d]-.)(?<!\d,.)(?:(?<=\D) ?\d)?(?<=\d)"
    r"(?:\d{0,2}(?:[,.'_\u202f\xa0]\d{3})+|\d*)(?:[.,]\d+)?)(?!\d|[-:/.]\d|[A-Za-z_]{1,3}\d)"
    r"(?P<scale> ?(?:%|percent|thousand|million|billion|trillion|[kKMB]\b|[bm]n\b|m\b|Mio\b|万|亿))?"
    r"(?:[ -]?(?P<unit>[^\W\d_]+))?"
)
_NO_DIGIT = plain_regex(r"\D")
_SPACER = plain_regex(r"[^\d,.]")
_DECIMAL_COMMA = regex(r"(?<![\d.,])(\d+),(\d\d)(?![\d,])")
_SCALES = {"k": 1e3, "th": 1e3, "m": 1e6, "mi": 1e6, "mn": 1e6, "b": 1e9, "bi": 1e9, "bn": 1e9, "tr": 1e12,
           "万": 1e4, "亿": 1e8}  # fmt: skip
# Placeholders, addresses, hosts, paths and codes.
_MARKED = regex(
    r"\[[A-Z_]+:\w+\]|\b[\w.+-]{1,64}@[\w.-]{1,100}\w|(?<=://)[\w.-]{1,100}\w"
    r"|(?<![\w/:])[~.]?/[\w./-]{2,200}\w|(?<![\w.,$])#?(?=[\w-]{0,40}\d)[\w-]{5,60}\b"
)
_AMOUNT_WORDS = frozenset(
    {"amount", "total", "price", "cost", "sum", "usd", "eur", "gbp", "dollars", "cents"}
)
_ID_WORDS = frozenset({"id", "ids", "sku", "number", "account", "iban", "ref", "reference"})


class Figure(msgspec.Struct, frozen=True):
    """A quantity as it was written."""

    text: str
    readings: tuple[float, ...]  # "1.250" is more than one number, and "3m" may be metres
    margin: float  # as a share of the value: how far off it may be for having been rounded
    digits: int  # how many are significant
    marked: bool  # it has a currency, a scale or a fraction
    unit: str  # the stem of the word after it
    at: int  # where it stands in the text

    @property
    def value(self) -> float:
        return self.readings[0]

    @property
    def is_percent(self) -> bool:
        return self.text.endswith(("%", "percent"))


def figures_in(text: str) -> list[Figure]:
    """The quantities in a text, in order."""
    figures = []
    for found in _FIGURE.finditer(text[:TEXT_LIMIT]):
        amount, scale, unit = found.groups("")
        if quantity := len(amount) < 27 and _quantity(amount, scale):
            figures.append(Figure(amount + scale, *quantity, unit and stem(unit.lower()), found.start()))
    return figures


def readings_in(text: str) -> set[float]:
    """Every number that the quantities in a text may stand for."""
    written = {(amount, scale) for amount, scale, _ in _FIGURE.findall(text[:TEXT_LIMIT]) if len(amount) < 27}
    return {reading for each in written if (quantity := _quantity(*each)) for reading in quantity[0]}


@lru_cache(maxsize=4096)
def _quantity(amount: str, scale: str) -> tuple[tuple[float, ...], float, int, bool] | None:
    """The `readings`, `margin`, `digits` and `marked` of a figure."""
    digits, scale = amount.lstrip("$€£¥₹ "), scale.strip().lower()
    if len(digits) > 24 or not (readings := _readings(digits)) or not readings[0]:
        return None
    fraction = readings[0] != int(readings[0])
    significant = _NO_DIGIT.sub("", digits).lstrip("0") if fraction else str(int(readings[0])).rstrip("0")
    if factor := _SCALES.get(scale[:2]):
        readings = [reading * factor for reading in readings] + readings
    marked = digits != amount or bool(scale) or fraction
    return tuple(readings), 0.5001 / int(significant), len(significant), marked


def _readings(digits: str) -> list[float]:
    if digits.isdecimal():
        return [float(digits)]
    plain = _SPACER.sub("", digits)
    spellings = [plain.replace(",", ""), plain.replace(".", "").replace(",", ".")]
    if "," in plain and len(plain.rpartition(",")[2]) != 3 and plain.rfind(",") > plain.rfind("."):
        del spellings[0]
    elif "." in plain and (len(plain.rpartition(".")[2]) != 3 or "," in plain):
        del spellings[1]
    return list(dict.fromkeys(float(spelling) for spelling in spellings if spelling.count(".") < 2))


def numbers_in(text: str, limit: int = TEXT_LIMIT) -> set[float]:
    """Every number written in a text, be it a quantity or not."""
    return {float(found.replace(",", "")) for found in set(_NUMBER.findall(text[:limit]))}


def marked_values(text: str) -> list[str]:
    """The parts of a text that nobody would write twice by chance."""
    return list(dict.fromkeys(_MARKED.findall(text[:5000])))


def money_in(text: str) -> list[float]:
    """The numbers that are written with a currency."""
    text = (
        _DECIMAL_COMMA.sub(r"\1.\2", text[:TEXT_LIMIT]) if "€" in text or "EUR" in text else text[:TEXT_LIMIT]
    )
    return [float((before or after).replace(",", "")) for before, after in _MONEY.findall(text)]


def figure(amount: float) -> str:
    """An amount, without needless decimals."""
    return f"{amount:,.2f}".removesuffix(".00")


def adds_up(amount: float, known: set[float], *, multiples: bool = True) -> bool:
    """Whether a sum of money is a known one, or two or all of them taken together."""
    cents = {round(number * 100) for number in known} - {0}
    target = round(amount * 100)
    if target in cents or target == sum(cents):
        return True
    if multiples and any(target / count in cents for count in (0.5, *range(2, 10))):
        return True
    return any(
        (target - other in cents and target != 2 * other) or target + other in cents for other in cents
    )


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
        and words[-1] in _ID_WORDS
        and type(value) in (str, int)
        and 0 < len(str(value)) <= 80
    ]

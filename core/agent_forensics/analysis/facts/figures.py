"""Numbers, sums of money and identifiers, in prose and in payloads."""

from typing import Any

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.words import TEXT_LIMIT, leaves, name_words, stem

_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,15})(?:\.\d{1,8})?(?!\d)"
_NUMBER = regex(rf"(?<![\w.]){_DIGITS}")
_MONEY = regex(
    rf"(?i)(?:[$€£¥₩₹]|\b(?:usd|eur|gbp|chf|cad|aud) ?)({_DIGITS})"
    rf"|(?<![\w.])({_DIGITS}) ?(?:dollars|euros?|pounds|usd|eur|gbp|chf|€)"
)
# A quantity, in any country's way of grouping digits. Parts of dates, times, versions and codes are not.
_FIGURE = regex(
    r"(?<![A-Za-z\d_.:/#@+])(?<![A-Za-z\d]-)(?<!\d,)(?P<sign>[$€£¥₹] ?)?"
    r"(?P<digits>\d{1,3}(?:[,.'_\u202f\xa0]\d{3})+(?:[.,]\d+)?|\d+(?:[.,]\d+)?)(?!\d|[-:/.]\d|[A-Za-z_]{1,3}\d)"
    r"(?P<scale> ?(?:%|percent|thousand|million|billion|trillion|[kKMB]\b|[bm]n\b|m\b|Mio\b|万|亿))?"
    r"(?:[ -]?(?P<unit>[^\W\d_]+))?"
)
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
    digits: int  # significant ones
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
        digits, scale = found["digits"], (found["scale"] or "").strip().lower()
        if len(digits) > 24 or not (readings := _readings(digits)) or not readings[0]:
            continue
        bare = "".join(filter(str.isdigit, digits)).lstrip("0")
        fraction = readings[0] != int(readings[0])
        significant = bare if fraction else str(int(readings[0])).rstrip("0")
        if factor := _SCALES.get(scale[:2]):
            readings = [reading * factor for reading in readings] + readings
        figures.append(
            Figure(
                found[0][: found.end("scale" if scale else "digits") - found.start()],
                tuple(readings),
                0.5001 / int(significant),
                len(significant),
                bool(found["sign"] or scale or fraction),
                stem((found["unit"] or "").lower()),
                found.start(),
            )
        )
    return figures


def _readings(digits: str) -> list[float]:
    plain = "".join(sign for sign in digits if sign.isdigit() or sign in ",.")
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

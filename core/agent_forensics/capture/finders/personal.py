"""Addresses, and card, bank account, social security and phone numbers."""

import re
from collections.abc import Iterator

from agent_forensics.capture.finders.base import BOUNDARY, Finder, Hit, Span, form
from agent_forensics.model.regex import regex

_ISSUER = regex(r"(4|5[1-5]|2[2-7]|6|35)\d{14,15}(?<=^.{16})|[46]\d{18}|3[47]\d{13}|3[068]\d{12}")
_RUNS_IN = regex(r"(\d\.|\d\d-|\b[0-9a-fA-F]{4}-|\b(ORD|ORDER|INV|REF|SKU|PO)-)$")
_RUNS_ON = regex(r"(?!(x|ext\.?)\d)[A-Za-z0-9]{2}|\d|[-.]\d")
# The countries whose IBANs have each length.
_IBAN_COUNTRIES = {
    15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV", 22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV", 29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC",
    32: "LC", 33: "RU",
}  # fmt: skip
_IBAN_LENGTHS = {country: length for length, some in _IBAN_COUNTRIES.items() for country in some.split()}

_LETTER = r"A-Za-z0-9\x{c0}-\x{dff}\x{1e00}-\x{1fff}"
# In these scripts no space parts an address from the words around it.
_UNSPACED = r"\x{e00}-\x{e7f}\x{3041}-\x{30ff}\x{4e00}-\x{9fff}\x{ac00}-\x{d7af}"
_UNSPACED_ENDINGS = (
    "中国|中國|公司|网络|网址|在线|广告|世界|香港|台灣|台湾|测试|測試|テスト|みんな|コム|한국|테스트|ไทย"
)
_DOMAIN = (
    rf"@(?:[{_LETTER}-]+\.|[{_UNSPACED}]+[{_LETTER}-]*\.)+"
    rf"(?:xn--[a-z0-9-]+|[A-Za-z]{{2,}}|[\x{{370}}-\x{{dff}}]{{2,}}|{_UNSPACED_ENDINGS})"
)
_LEADS_TO_ADDRESS = regex(
    r"[^@]*(?:[是给給至到系箱]|[はをにへ](?![\u3041-\u309f]))(?=[^@])"
)  # "is", "to", "contact"
# A git remote, an image, a package's version, a systemd unit or a product of matrices.
_NO_ADDRESS = regex(r"^git@|@\dx\.[a-z]+$|@\d+\.\d+\.|@self\.|\.service$")
_GAP = r"[ .\x{a0}\x{202f}\x{2010}-\x{2013}-]"  # models and word processors use the typographic ones
_DASH = r"[\x{2010}-\x{2013}-]"


def is_card(digits: str) -> bool:
    """Whether a number has a card issuer's prefix and length, and passes the Luhn check."""
    if not _ISSUER.fullmatch(digits):
        return False
    values = [int(digit) for digit in reversed(digits)]
    return (sum(values[::2]) + sum(sum(divmod(2 * value, 10)) for value in values[1::2])) % 10 == 0


def _stands_alone(before: str, _value: str, after: str) -> bool:
    """Digits inside a UUID, a decimal or a longer dashed id are part of that."""
    return not (_RUNS_IN.search(before) or _RUNS_ON.match(after))


def _card(before: str, value: str, after: str) -> bool:
    return is_card(re.sub(r"\D", "", value)) and _stands_alone(before, value, after)


def _international(before: str, value: str, after: str) -> bool:
    digits = re.sub(r"\D", "", value)
    # A signed decimal or an added line of a diff begins with a plus too.
    signed = value.count(".") == 1 or re.match(r"\+\d{4}-\d\d-\d\d", value)
    plausible = len(digits) == 11 if digits.startswith("1") else 10 <= len(digits) <= 15
    return plausible and not signed and _stands_alone(before, value, after)


def _addresses(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    for start, end in spans:
        value = text[start:end]
        if text[start - 1 : start] == "%" and re.match(r"[0-7][0-9A-F]", value):
            continue  # it starts inside a URL's escape, and is found once that is spelled out
        if not (_NO_ADDRESS.search(value) or text.startswith("()", end)):
            words = _LEADS_TO_ADDRESS.match(value)
            yield start + (words.end() if words else 0), end, "EMAIL"


def _ibans(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    for start, _ in spans:
        if length := _IBAN_LENGTHS.get(text[start : start + 2].upper()):
            pattern = rf"(?a)\w{{4}}(?:(?:[\xa0\u202f -]|\s{{1,2}})?[^\W_]){{{length - 4}}}(?!\d)"
            if found := re.compile(pattern).match(text, start):
                account = re.sub(r"\W", "", found[0])
                if int("".join(str(int(c, 36)) for c in account[4:] + account[:4])) % 97 == 1:
                    yield start, found.end(), "IBAN"


FINDERS = (
    Finder(
        rf"[{_LETTER}](?:[{_LETTER}._%+-]|'[A-Za-z])*{_DOMAIN}"
        rf"|[A-Za-z0-9._]*[{_UNSPACED}]+(?:[._+-][{_LETTER}{_UNSPACED}]+|\d{{1,4}})?{_DOMAIN}",
        _addresses,
        hint=r"[^\s@]@[^\s@]*\.",
    ),
    Finder(
        rf"{BOUNDARY}([A-Z]{{2}}\d\d|[a-z]{{2}}\d\d){_GAP}?"
        rf"(?:\d{{4}}{_GAP}?[\dA-Z]{{4}}|[A-Z][A-Z\d]{{3}}{_GAP}?[\dA-Z]|[a-z]{{4}}{_GAP}?\d{{4}})",
        _ibans,
    ),
    form("CARD", rf"{BOUNDARY}([2-6]\d{{13,18}})", _card),
    form(
        "CARD",
        rf"{BOUNDARY}((?:2[2-7]|[3-6]\d)\d\d(?:(?:(?:{_GAP}|\+)\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}}))",
        _card,
    ),
    form("SSN", rf"{BOUNDARY}(\d{{3}}{_DASH}\d\d{_DASH}\d{{4}})", _stands_alone),
    form("SSN", BOUNDARY + r"(?i:ssn|social[ _]security)[^\d\n]{1,16}(\d{3} ?\d\d ?\d{4})", _stands_alone),
    form("PHONE", rf"{BOUNDARY}(\+\d{{1,3}}(?:{_GAP}?\(\d{{1,4}}\))?(?:{_GAP}?\d){{6,12}})", _international),
    form(
        "PHONE",
        rf"{BOUNDARY}((?:(?:\+|00)?1{_GAP}?)?"
        rf"(?:\(\d{{3}}\){_GAP}?\d{{3}}{_GAP}?|\d{{3}}(?:\.|{_DASH})\d{{3}}(?:\.|{_DASH})"
        rf"|[2-9]\d\d[ \x{{a0}}\x{{202f}}][2-9]\d\d(?:[ \x{{a0}}\x{{202f}}]|{_DASH}))\d{{4}}"
        r"|0[1-9]\d{1,2}[ -]\d{3,4}[ -]\d{4}|07\d{3} \d{6})",
        _stands_alone,
    ),
    # Ten bare digits are an order or a time, unless the words before say otherwise.
    form(
        "PHONE",
        r"(?i:(?:\b|_|tele|cell)phone|mobile|\bcell|\btel|\bfax|(?:call|text|reach) (?:me|us|him|her|them))"
        r"""(?i:[ _]?(?:number|no\.?))?(?: is| at| on)?[ :="'\\]+(\d{10,11})""",
        _stands_alone,
    ),
)  # fmt: skip

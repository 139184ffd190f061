"""What counts as a secret or a personal detail, in text and by the name of a field."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple


class Rule(NamedTuple):
    """An RE2 pattern whose last matching group, or else its whole match, is masked if `accepts` agrees."""

    kind: str
    pattern: str
    accepts: Callable[[bytes, bytes, bytes], bool] | None = None  # the text before, the value, the text after


def is_card(digits: str) -> bool:
    """Whether a number has a card issuer's prefix and length, and passes the Luhn check."""
    if not _ISSUER.fullmatch(digits):
        return False
    values = [int(digit) for digit in reversed(digits)]
    return (sum(values[::2]) + sum(sum(divmod(2 * value, 10)) for value in values[1::2])) % 10 == 0


def _stands_alone(before: bytes, _value: bytes, after: bytes) -> bool:
    """Digits inside a UUID, a decimal or a longer dashed id are part of that."""
    return not (_RUNS_IN.search(before) or _RUNS_ON.match(after))


def _card(before: bytes, value: bytes, after: bytes) -> bool:
    return is_card(re.sub(r"\D", "", value.decode())) and _stands_alone(before, value, after)


def _international(before: bytes, value: bytes, after: bytes) -> bool:
    digits = re.sub(rb"\D", b"", value)
    # A signed decimal or an added line of a diff begins with a plus too.
    signed = value.count(b".") == 1 or re.match(rb"\+\d{4}-\d\d-\d\d", value)
    plausible = len(digits) == 11 if digits.startswith(b"1") else 10 <= len(digits) <= 15
    return plausible and not signed and _stands_alone(before, value, after)


def _address(before: bytes, value: bytes, _after: bytes) -> bool:
    if before.endswith(b"\\") and re.match(rb"[nrt][+-]?@", value):
        return False  # a decorator after an escaped newline
    return not (value.startswith(b"git@") or re.search(rb"@\dx\.[a-z]+$", value))


def _random(_before: bytes, value: bytes, _after: bytes) -> bool:
    """A key has a long unbroken run, or digits and capitals; a hyphenated phrase has neither."""
    mixed = re.search(rb"\d", value) and re.search(rb"[A-Z]", value)
    return bool(mixed or re.search(rb"[A-Za-z0-9]{16}", value))


def _not_a_word(_before: bytes, value: bytes, _after: bytes) -> bool:
    return not re.fullmatch(rb"[A-Za-z][a-z'-]*[.:!?)*]*", value) or len(value) >= 20


def _assigned(before: bytes, value: bytes, after: bytes) -> bool:
    """An unquoted value is a secret unless it reads as code, such as `password = form["password"]`."""
    if _CODE.fullmatch(value):
        return False
    spaced = re.search(rb"\s=\s*$", before) or after.startswith((b")", b","))
    return not (spaced and re.fullmatch(rb"[A-Za-z_.]+", value))


_ISSUER = re.compile(r"(4|5[1-5]|2[2-7]|6|35)\d{14,15}(?<=^.{16})|[46]\d{18}|3[47]\d{13}|3[068]\d{12}")
_RUNS_IN = re.compile(rb"(\d\.|\d\d-|\b[0-9a-fA-F]{4}-)$")
_RUNS_ON = re.compile(rb"[A-Za-z0-9]{2}|\d|[-.]\d")
_CODE = re.compile(
    rb"(?i)none|null|nil|true|false|str|string|bytes|int|bool|required|optional|\W{1,3}|\*+"
    rb"|[\w.]+[(\[].*|(self|os|args|config|settings|process)\.[\w.]+|\$[{(].*|(?-i:\$[A-Z_]+)|[<{\[].*"
)

# RE2 has no lookbehind. An escaped newline counts as a boundary, since tool results are often JSON text.
_START = r"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|^|[^A-Za-z0-9])"
_LETTER = r"A-Za-z0-9\x{c0}-\x{17f}\x{400}-\x{4ff}"
_QUOTE = r"""\\*["']"""
_SECRET_NAME = (
    r"(?i:pass(?:word|wd|phrase)|[;_.-]pwd|[_.-]pass|secret"
    r"|(?:api|secret|access|private|account|signing)[_ -]?key"
    r"|(?:access|refresh|auth|api|bearer|session|id|bot|github|gh|slack|hf|npm)[_-]?token)"
)
_QUOTED = r"""(?:"((?:[^"\\\n]|\\.)+)"|\\+"([^"\n]*[^"\\\n])\\+"|\\*'([^'\n]*[^'\\\n]))"""
_IS = rf"(?:{_QUOTE})?[ \t]*[:=][ \t]*"
_KEY_FORMATS = "|".join((
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}", r"ABSK[A-Za-z0-9+/=]{60,}",  # AWS
    r"gh[pousr]_[A-Za-z0-9]{30,}", r"github_pat_\w{20,}", r"glpat-[\w-]{20,}",
    r"x(?:ox[a-z]|app)[-.][\w.-]{10,}", r"AIza[\w-]{35}", r"ya29\.[\w.-]{20,}", r"GOCSPX-[\w-]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}", r"whsec_[A-Za-z0-9+/=]{20,}", r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:hf|npm|gsk|r8|shpat)_[A-Za-z0-9]{30,}", r"lsv2_[a-z]{2}_\w{30,}", r"pypi-AgE[\w-]{30,}",
    r"(?:xai|pplx|tvly(?:-dev)?)-[A-Za-z0-9]{28,}",
))  # fmt: skip

# Where two rules overlap, the earlier one names the placeholder.
RULES = (
    Rule(
        "PRIVATE_KEY",
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:[A-Za-z0-9+/=\s\\:,.()]|-[A-Za-z0-9])*"
        r"(?:-----END [A-Z0-9 ]*-----)?",
    ),
    Rule("JWT", rf"{_START}(eyJ[\w-]{{8,}}\.[\w-]{{3,}}\.[\w.-]*[\w-])"),
    Rule("API_KEY", rf"{_START}(sk-[\w-]{{20,}})", _random),
    Rule("API_KEY", rf"{_START}({_KEY_FORMATS})"),
    Rule("SECRET", r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})"),
    Rule("PASSWORD", r"""://[^\s/:@"']*:([^\s/"']+)@"""),
    Rule("SECRET", rf"(?i:authorization){_IS}(?:{_QUOTE})?(?i:bearer|basic|token|bot) +([\w.~+/=-]+)"),
    Rule("SECRET", rf"(?i:authorization){_IS}(?:{_QUOTE})?([\w.~+/=-]{{16,}})", _random),
    Rule("SECRET", r"(?i:bearer) +([\w.~+/=-]{12,})", _not_a_word),
    Rule("SECRET", rf"""(?i:cookie)(?:{_QUOTE})?:[ \t]*(?:{_QUOTE})?([\w.-]+=[^\r\n"'\\]+)"""),
    Rule("SECRET", _SECRET_NAME + _IS + _QUOTED),
    Rule("SECRET", _SECRET_NAME + _IS + r"""([^\s"'\\,;&)}`]+)""", _assigned),
    Rule(
        "SECRET",
        rf"(?:(?i:token){_IS}(?:{_QUOTE})?|[?&](?i:key|sig|[a-z-]*signature)=)([\w.~+/=%-]{{16,}})",
        _random,
    ),
    Rule(
        "SECRET",
        r"(?:(?i:password)(?: is:?| was| to)|--(?:password|token|api-key)) +"
        r"""["']?([^\s"'\\,;]*[^\s"'\\,;.])""",
        _not_a_word,
    ),
    Rule("SECRET", r"""curl [^\n|]*(?:-u|--user) +["']?[^\s:]+:([^\s"'\\]+)"""),
    Rule(
        "EMAIL",
        rf"(?:\\[nrt]|\\u[0-9a-fA-F]{{4}})?([{_LETTER}](?:[{_LETTER}._%+-]|'[A-Za-z])*(?:@|%40)"
        rf"(?:[{_LETTER}-]+\.)+[A-Za-z]{{2,}})",
        _address,
    ),
    Rule("CARD", rf"{_START}([2-6]\d{{13,18}})", _card),
    Rule("CARD", rf"{_START}([2-6]\d{{3}}(?:(?:[ .-]\d{{4}}){{3}}|[ -]\d{{6}}[ -]\d{{4,5}}))", _card),
    Rule("SSN", rf"{_START}(\d{{3}}-\d\d-\d{{4}})", _stands_alone),
    Rule("SSN", _START + r"(?i:ssn|social[ _]security)[^\d\n]{1,16}(\d{3} ?\d\d ?\d{4})", _stands_alone),
    Rule("PHONE", rf"{_START}(\+\d{{1,3}}(?:[ .-]?\(\d{{1,4}}\))?(?:[ .-]?\d){{6,12}})", _international),
    Rule(
        "PHONE",
        _START + r"((?:\+?1[ .-]?)?"
        r"(?:\(\d{3}\) ?\d{3}[ .-]?|\d{3}[.-]\d{3}[.-]|[2-9]\d\d [2-9]\d\d[ -])\d{4}"
        r"|0[1-9]\d{1,2}[ -]\d{3,4}[ -]\d{4}|07\d{3} \d{6})",
        _stands_alone,
    ),
    # Ten bare digits are an order or a time, unless the words before say otherwise.
    Rule(
        "PHONE",
        r"(?i:(?:\b|_|tele|cell)phone|mobile|\bcell|\btel|\bfax|(?:call|text|reach) (?:me|us|him|her|them))"
        r"""(?i:[ _]?(?:number|no\.?))?(?: is| at| on)?[ :="'\\]+(\d{10,11})""",
        _stands_alone,
    ),
)  # fmt: skip

_FIELDS = {
    "SECRET": r".*(pass(word|wd|phrase|code)s?|secrets?|(api|secret|access|private|signing|encryption)keys?"
    r"|cookies?|credentials?)|(db|user|smtp)(pwd|pass)|pwd|cv[vc]2?|(proxy|http)?authorization"
    r"|(?!.*(page|next|continuation|sync|cursor|eos|bos|pad|stop|first|last|per)token).*token",
    "SSN": r".*(ssn|socialsecurity(number)?)",
    "PHONE": r"(?!.*(smart|head|micro|ear|i)phone).*(phone|mobile|fax)(number|no)?|tel",
}


@lru_cache(maxsize=4096)
def field_kind(name: str) -> str | None:
    """The kind of value that a field of this name holds, if it is one to mask whatever it looks like."""
    if len(name) > 64:
        return None
    plain = re.sub(r"[^a-z0-9]", "", name.lower())
    return next((kind for kind, pattern in _FIELDS.items() if re.fullmatch(pattern, plain)), None)

"""What counts as a secret or a personal detail in text."""

import re
from collections.abc import Callable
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


def _address(before: bytes, value: bytes, after: bytes) -> bool:
    if before.endswith(b"\\") and re.match(rb"[nrt][+-]?@", value):
        return False  # a decorator after an escaped newline
    # A git remote, an image, a package's version, a systemd unit or a product of matrices.
    code = re.search(rb"^git@|@\dx\.[a-z]+$|@\d+\.\d+\.|@self\.|\.service$", value)
    return not (code or after.startswith(b"()"))


def _random(_before: bytes, value: bytes, _after: bytes) -> bool:
    """A key has a long unbroken run, or digits and capitals; a hyphenated phrase has neither."""
    mixed = re.search(rb"\d", value) and re.search(rb"[A-Z]", value)
    return bool(mixed or re.search(rb"[A-Za-z0-9]{16}", value))


def _not_a_word(_before: bytes, value: bytes, _after: bytes) -> bool:
    return not re.fullmatch(rb"[A-Za-z][a-z'-]*[.:!?)*]*", value) or len(value) >= 20


def _opaque(_before: bytes, value: bytes, after: bytes) -> bool:
    return bool(_OPAQUE.search(value)) and not after.startswith(b"(")


def _token(before: bytes, value: bytes, after: bytes) -> bool:
    """A random value, and not a name such as `tokenizer.convertTokensToIds`."""
    return _random(before, value, after) and not (after.startswith(b"(") or value.startswith(b"0x"))


def _encoded(_before: bytes, value: bytes, _after: bytes) -> bool:
    """A key's body, and not a sentence about its first line."""
    return bool(re.search(rb"-----END|[A-Za-z0-9+/]{16}", value))


def _credential(before: bytes, value: bytes, after: bytes) -> bool:
    return _token(before, value, after) and not re.fullmatch(rb"[A-Z]+[\d-]+", value)  # a return's number


def _assigned(before: bytes, value: bytes, after: bytes) -> bool:
    """An unquoted value is a secret unless it reads as code, such as `password = form["password"]`."""
    if _CODE.fullmatch(value):
        return False
    if re.search(rb":\s+$", before) and _COMPLAINT.fullmatch(value):
        return False
    spaced = re.search(rb"(\s=|==)\s*$", before) or after.startswith((b")", b","))
    return not (spaced and re.fullmatch(rb"[A-Za-z_.]+:?", value))


def _unlike_words(before: bytes, value: bytes, after: bytes) -> bool:
    """After a name that often means something else, it takes letters and digits to make a secret."""
    mixed = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
    return bool(mixed) and not value.startswith((b"/", b"0x")) and _assigned(before, value, after)


def _no_complaint(_before: bytes, value: bytes, _after: bytes) -> bool:
    return not (
        _COMPLAINT.fullmatch(value) or value.endswith((b"ed", b"ing", b"ect", b"ten", b"ure", b"ong"))
    )


def _url_password(_before: bytes, value: bytes, after: bytes) -> bool:
    return not (re.match(rb"\d+[?#]\w+=", value) or after.startswith(b"@sha256:"))  # a port; an image's tag


_ISSUER = re.compile(r"(4|5[1-5]|2[2-7]|6|35)\d{14,15}(?<=^.{16})|[46]\d{18}|3[47]\d{13}|3[068]\d{12}")
_RUNS_IN = re.compile(rb"(\d\.|\d\d-|\b[0-9a-fA-F]{4}-|\b(ORD|ORDER|INV|REF|SKU|PO)-)$")
_RUNS_ON = re.compile(rb"(?!(x|ext\.?)\d)[A-Za-z0-9]{2}|\d|[-.]\d")
_OPAQUE = re.compile(rb"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}")
_CODE = re.compile(
    rb"(?i)none|null|nil|true|false|(secret)?str|string|bytes|int|bool|required|optional|\W{1,3}|\*+|%s|\$\d"
    rb"|[\w.]+[(\[].*|(self|os|args|config|settings|process)\.[\w.]+|\$[{(].*|(?-i:\$[A-Z_]+)|[<{\[].*"
)
_COMPLAINT = re.compile(rb"(?i)the|a|an|is|no|not|too|must|cannot|missing|invalid|incorrect|expired")

_COLOUR = r"(?:(?:\x1b|\\u001b|\\x1b)\[[0-9;]*m)"
# RE2 has no lookbehind. An escaped newline counts as a boundary, since tool results are often JSON text.
_START = rf"(?:{_COLOUR}|\\[nrt]|\\u[0-9a-fA-F]{{4}}|%[0-9A-F]{{2}}|%[23][a-f]|^|[^A-Za-z0-9])"
_LETTER = r"A-Za-z0-9\x{c0}-\x{17f}\x{400}-\x{4ff}"
_GAP = r"[ .\x{a0}\x{202f}\x{2010}-\x{2013}-]"  # models and word processors use the typographic ones
_DASH = r"[\x{2010}-\x{2013}-]"
_QUOTE = r"""(?:\\*["']|%2[27]|&quot;)"""
_SECRET_NAME = (
    r"(?i:(?:pass(?:words?|wd|phrase)|密码|secret"
    r"|(?:api|secret|access|private|account|signing|encryption|master|subscription)[_ -]?key"
    r"|(?:access|refresh|auth|api|bearer|session|id|bot|github|gh|slack|hf|npm)[_-]?token)"
    r"(?:[_-]?(?:base|value|string|confirmation|prod|dev|\d))?|[;_.-]pwd|; pwd|(?:db|user|smtp)[_.-]pass)"
)
_VAGUE_NAME = r"(?:(?:^|\\n|[^A-Za-z_])(?i:token|pwd|credentials?)|_TOKEN|(?:^|[^A-Za-z])(?i:pass))"
_QUOTED = (
    r"""(?:\[|b)?(?:"((?:[^"\\\n]|\\.)+)"|\\+"([^"\n]*[^"\\\n])\\+"|\\*'([^'\n]*[^'\\\n])|`([^`\s]+)`"""
    r"|%22([^\s&]+?)%22|&quot;(\S+?)&quot;)"
)
_BARE = r"""([^\s"'\\,;&)}`\x1b]+)"""
_IS = (
    rf"(?:{_QUOTE}\]?|\*\*|{_COLOUR}|: str)?[ \t]*(?:=>|:=|==|[:=:]|%3[ADad])(?:\*\* )?"
    rf"(?:[ \t]|%20|{_COLOUR})*"
)
_KEY_FORMATS = "|".join((
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}", r"ABSK[A-Za-z0-9+/=]{60,}",  # AWS
    r"gh[pousr]_[A-Za-z0-9]{30,}", r"github_pat_\w{20,}", r"glpat-[\w-]{20,}",
    r"x(?:ox[a-z]|app)[-.][\w.-]{10,}", r"AIza[\w-]{35}", r"ya29\.[\w.-]{20,}", r"GOCSPX-[\w-]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}", r"whsec_[A-Za-z0-9+/=]{20,}", r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:hf|npm|gsk|r8|shpat|sk|ntn|lin_api|do[opr]_v1|sbp)_[A-Za-z0-9]{30,}",
    r"lsv2_[a-z]{2}_\w{30,}", r"pypi-AgE[\w-]{30,}", r"(?:xai|pplx|csk|fc|tvly(?:-dev)?)-[A-Za-z0-9]{28,}",
    r"(?:pcsk_|nvapi-|sb_secret_|dckr_pat_|hv[sb]\.|ATATT3|AGE-SECRET-KEY-|sk-lf-)[\w=-]{24,}",
    r"dapi[0-9a-f]{32}", r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Databricks, Telegram
))  # fmt: skip
_BEGIN_KEY = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_END_KEY = r"-----END [A-Z0-9 ]*-----"
_SCHEME = r"(?i:bearer|basic|token|bot|[a-z-]*key)(?: +|%20)"

# Where two rules overlap, the earlier one names the placeholder.
RULES = (
    Rule("PRIVATE_KEY", rf"{_BEGIN_KEY}(?:[A-Za-z0-9+/=\s\\:,.()]|-[A-Za-z0-9])*(?:{_END_KEY})?", _encoded),
    Rule("PRIVATE_KEY", rf"{_BEGIN_KEY}(?s:.*?){_END_KEY}", _opaque),  # with numbered or quoted lines
    Rule("JWT", rf"{_START}(eyJ[\w-]{{8,}}\.[\w-]{{3,}}\.[\w.-]*[\w-])"),
    Rule("API_KEY", rf"{_START}(sk-[\w-]{{20,}})", _random),
    Rule("API_KEY", rf"{_START}({_KEY_FORMATS})"),
    Rule("SECRET", r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})"),
    Rule("PASSWORD", r"""://[^\s/:"']*:([^\s/"']+)@|%3A%2F%2F[\w.-]*%3A([\w.~-]+)%40""", _url_password),
    Rule("PASSWORD", r"://[\w.-]+:(\d*[A-Za-z+][\w+=-]*/[\w+/=-]*)@"),  # base64, pasted in unescaped
    Rule("SECRET", rf"(?i:authorization)(?:{_IS}|{_QUOTE}, ?)b?{_QUOTE}?{_SCHEME}([\w.~+/=|:-]+)"),
    Rule("SECRET", rf"(?i:authorization|\bauth){_IS}{_QUOTE}?([\w.~+/=-]{{16,}})", _credential),
    Rule("SECRET", r"(?i:bearer)(?: +|%20)([\w.~+/=-]{12,})", _not_a_word),
    Rule("SECRET", rf"""(?i:cookie){_QUOTE}?:[ \t]*{_QUOTE}?([\w.-]+="?[^\r\n"'\\]+)"""),
    Rule("SECRET", _SECRET_NAME + _IS + _QUOTED),
    Rule("SECRET", _SECRET_NAME + _IS + _BARE, _assigned),
    Rule("SECRET", rf"{_VAGUE_NAME}{_IS}{_QUOTE}?{_BARE}", _unlike_words),
    # In an environment file, punctuation is part of the value.
    Rule("SECRET", r"""(?m:^|\\n|export )[A-Z0-9_]*(?:PASSWORD|_PASS|SECRET)=([^\s"'\\]+)""", _assigned),
    Rule("SECRET", rf"(?:[A-Z0-9]_KEY{_IS}|(?i:api key|token) is:? ){_QUOTE}?([\w.~+/=-]+)", _opaque),
    Rule("SECRET", r"(?i:;password|;pwd)=\{([^{}\s]+)\}", _unlike_words),  # ODBC
    Rule("SECRET", rf"{_SECRET_NAME}(?: [\w:]+=[^<>\s]+)*>([^<>\n]+)</"),  # XML
    Rule("SECRET", rf"{_SECRET_NAME}: [|>]-?(?:\r?\n|\\n) +([^\s\\]+)"),  # a YAML block
    Rule(  # a setting listed as a name and a value
        "SECRET",
        rf"(?i:name|key){_IS}{_QUOTE}?[\w.-]*{_SECRET_NAME}{_QUOTE}?,?(?:\s|\\n)*{_QUOTE}?(?i:value){_IS}"
        rf"(?:{_QUOTED}|{_BARE})",
    ),
    Rule("SECRET", rf"(?:(?i:-key|-token){_QUOTE}|auth=\({_QUOTE}[^,\n]*), ?{_QUOTED}\\*'?\)", _unlike_words),
    Rule("SECRET", rf"(?i:with password|identified by) {_QUOTED}"),  # SQL
    Rule(
        "SECRET",
        rf"(?:(?i:token){_IS}{_QUOTE}?|[?&](?i:key|sig|[a-z-]*signature)=)([\w.~+/=%-]{{16,}})",
        _token,
    ),
    Rule(
        "SECRET",
        r"(?:(?i:password)(?: for \S+)?(?: is:?| was| to)|--(?:password|token|api-key)|login \S+\s+password)"
        r""" +["'`]?([^\s"'`\\,;]*[^\s"'`\\,;.])""",
        _not_a_word,
    ),
    Rule("SECRET", r"""(?i:my (?:new )?password is:?) +([A-Za-z]{6,})(?:[.!,"\n]|\\n|$)""", _no_complaint),
    Rule(
        "SECRET",
        r"""(?:curl [^\n|]*?(?:-u|--user) +["']?[^\s:]+:|mysql\w* (?:[^\n|;&]*? )?-p["']?"""
        r"""|sshpass -p ?["']?)([^\s"'\\]+)""",
    ),
    Rule("SECRET", rf"(?i:\bcv[vc]2?)(?:{_IS}| is | ){_QUOTE}?(\d{{3,4}})\b"),
    Rule(
        "EMAIL",
        rf"(?:{_COLOUR}|\\[nrt]|\\u[0-9a-fA-F]{{4}})?([{_LETTER}](?:[{_LETTER}._%+-]|'[A-Za-z])*"
        rf"(?:@|%40|\\u0040|&#64;)(?:[{_LETTER}-]+\.)+[A-Za-z]{{2,}})",
        _address,
    ),
    Rule("CARD", rf"{_START}([2-6]\d{{13,18}})", _card),
    Rule(
        "CARD",
        rf"{_START}((?:2[2-7]|[3-6]\d)\d\d(?:(?:(?:{_GAP}|\+)\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}}))",
        _card,
    ),
    Rule("SSN", rf"{_START}(\d{{3}}{_DASH}\d\d{_DASH}\d{{4}})", _stands_alone),
    Rule("SSN", _START + r"(?i:ssn|social[ _]security)[^\d\n]{1,16}(\d{3} ?\d\d ?\d{4})", _stands_alone),
    Rule("PHONE", rf"{_START}(\+\d{{1,3}}(?:{_GAP}?\(\d{{1,4}}\))?(?:{_GAP}?\d){{6,12}})", _international),
    Rule("PHONE", r"%2B(\d{10,15})", _international),
    Rule(
        "PHONE",
        rf"{_START}((?:(?:\+|00)?1{_GAP}?)?"
        rf"(?:\(\d{{3}}\){_GAP}?\d{{3}}{_GAP}?|\d{{3}}(?:\.|{_DASH})\d{{3}}(?:\.|{_DASH})"
        rf"|[2-9]\d\d[ \x{{a0}}\x{{202f}}][2-9]\d\d(?:[ \x{{a0}}\x{{202f}}]|{_DASH}))\d{{4}}"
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

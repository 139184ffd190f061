"""What a value looks like by itself: a secret, or words, code or a stand-in for a secret."""

from agent_forensics.capture.finders.base import HIDDEN
from agent_forensics.capture.finders.names import Field
from agent_forensics.model.regex import regex

JUDGED_CHARS = 256  # the start of a value is enough to judge it by

_TECHNICAL = regex(
    r"(?i)(?:base|b|sha|utf-?|md|oauth|ec|x|u?int|float|[uisv])(?:1|2|3|5|8|16|32|64|256|509|512)(?!\d)"
)
_LETTERS = regex(r"[A-Za-z_][A-Za-z_.'-]*")
_SYLLABLES = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OPAQUE = regex(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}")
_STAND_INS = (
    r"\W{0,3}|[*•●xX.#_-]+|[a-z_-]{0,8}(?:\.\.\.|…|\*{3,})|[a-z]{2,3}[-_]",  # blanked out
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z]{1,3}|\d|env:\w+|(?i:[a-z_]*(?:pass|pw|secret|key|token|cred)[a-z_]*))",
    r"\$\{.*\}|\$\([a-z]+(?:[ )].*)?|\$?\{\{(?:[ .].*|[A-Za-z_.]*(?:[}|(\[].*)?)|<%.*",  # templates
    r"[#$]?\{(?:[A-Za-z_.]*(?:[(\[].*)?|\d)(?:![rs])?\}|%[sdrv]|%\(\w+\)s|%[A-Z_]+%",  # format strings
    r"&#?\w+;.*|!(?:vault|secret|include|env\w*|Ref|Sub|GetAtt)",  # HTML, read once decoded; YAML tags
    r"<[A-Za-z][A-Za-z_ -]*>|(?i:your[ _-][a-z _-]+)",
    r"(?i:[\[(<]?(?:redacted|hidden|masked|filtered|omitted|removed|sensitive(?: value)?|not set|none"
    r"|null|nil|empty|n/a|true|false|undefined)[\])>]?)",
    r"(?:~|\.\.?|[A-Z]:)?(?:[/\\]+[a-z_.][a-z0-9_.-]*){2,}/?|https?://[a-z0-9.-]+[a-z/._-]*",  # its place
    r"[\w./~-]+\.(?:pem|key|json|txt|ya?ml|py|[jt]sx?|go|p12)(?::.*)?",
)
_STAND_IN = regex("|".join(_STAND_INS))
_MESSAGE = regex(
    r"(?i)(?=.* )(?:.*\b(?:required|(?:must|should|cannot|can't) (?:be|contain|have|not|match)|invalid"
    r"|incorrect|too (?:short|long|weak|common)|at least|missing|expired"
    r"|not (?:match|valid|found|set|be|provided))\b"
    r"|(?:please|enter|forgot|confirm|reset|the|an?|your) .*(?:password|secret|key|token))"
    r"|.*(?:password|key|token): ?\Z"
)
# An address, a version, a date, an amount with its unit, or a ticket's number.
_FIGURE = regex(
    r"0x[0-9a-fA-F]{1,40}|[v^~<>=]*\d+(?:\.\d+)+\S*|\d{4}-\d\d-\d\d\S*|\d{1,4}(?:[-.]\d+)?"
    r"(?:-[a-z]+|[kKMGT]i?[Bb]?|m?s|[mhdx]|min|st|nd|rd|th|px|bits?|days?)"
    r"|[A-Z]+-[\d-]+|#[0-9A-Fa-f]{6}"
)
_CLASS = regex(
    r"[\w.]*(?:Private|Public)Key|[\w.]*[a-z\d](?:Types?|Str|String|Field|Bytes|Error|Array(?:<.*)?)"
)
# A call, an index or a keyword argument, with its name as the group; or a regular expression.
_EXPRESSION = regex(
    r"""[@:]?([A-Za-z_][\w.]{2,})(?:[(\[][\w.,:="' -]*(?:[)\]]+(?:[.(\[].*)?)?\Z|=[A-Za-z"']|=\d+\Z)"""
    r"|.*\[(?:a-z|A-Z|0-9|\^)|\d\*|\d\]\."
)
_PASSWORD_SIGN = regex(r"\d|[A-Za-z][!@#$%^&*+?~]+[A-Za-z]|[A-Za-z][@#$%^&]")
_ORDINARY = regex(
    r"(?i)(?:the|an?|is|are|was|be|to|of|for|if|in|on|or|and|not?|yes|off|ok|too|that|this|it|its|with|from"
    r"|as|by|at|you|your|my|we|i|will|can|may|must|cannot|should|when|please|see|same|new|old|any|all|use|set"
    r"|unset|only|str|string|text|bytes|int|integer|number|bool|boolean|object|dict|list|array|char|varchar"
    r"|unknown|void|self|await|async|lambda|function|return|raise|pass|break|continue|else|end|fi|done|typeof"
    r"|yield|auto|default|optional|invalid|incorrect|correct|valid|wrong|weak|strong|secure|blank|error|fail"
    r"|failure|success|sorry|reset|change|forgotten|present|absent|mismatch|here|below|above|field|value|name"
    r"|type|description|input|bearer|basic|digest|missing|pending|being|working|expiring|active|available"
    r"|different|using|authentication|[a-z]{3,}ed)[.,:;!?]*"
)


def is_wordy(value: str) -> bool:
    """Whether this is a word, or a name made of words such as `get_password` or `SecretStr`."""
    value = _TECHNICAL.sub("name", value)
    if not _LETTERS.fullmatch(value):
        return False
    parts = _SYLLABLES.findall(value)
    return all(len(part) < 20 for part in parts) and (len(parts) < 3 or len(value) >= 3.3 * len(parts))


def is_class(value: str) -> bool:
    """Whether this reads as the name of a type, such as `SecretStr` or `Ed25519PrivateKey`."""
    return bool(_CLASS.fullmatch(value))


def is_ordinary(word: str) -> bool:
    """Whether a word is one that prose, a type or a status puts where a password could stand."""
    return bool(_ORDINARY.fullmatch(word))


def is_opaque(value: str) -> bool:
    """Whether it holds a long run of both letters and digits."""
    return bool(_OPAQUE.search(value[:JUDGED_CHARS]))


def says_nothing(value: str) -> bool:
    """Whether it only stands for a secret, says where one is kept, or is a message about one."""
    value = value[:JUDGED_CHARS]
    return bool(not value.strip(HIDDEN + " ") or _STAND_IN.fullmatch(value) or _MESSAGE.match(value))


def looks_secret(value: str) -> bool:
    """Whether a value would pass for a password or a token with little else to say that it is one."""
    value = value[:JUDGED_CHARS]
    if len(value) < 6 or " " in value or value[0] > "\u2e80" or says_nothing(value) or is_wordy(value):
        return False
    if "://" in value or _CLASS.fullmatch(value):
        return False
    if (code := _EXPRESSION.match(value)) and is_wordy(code[1] or "name"):
        return False
    if value.isalpha():
        return len(value) >= 12 and value.isascii()
    return (
        bool(_PASSWORD_SIGN.search(value)) and value.lower() != value.upper() and not _FIGURE.fullmatch(value)
    )


def fits(field: Field, value: str, *, plainly: bool = True) -> bool:
    """Whether to mask a value that text gives under a name: `plainly` so, or only by standing near it."""
    if not field.values.match(value[:JUDGED_CHARS]):
        return False
    if field.sure and (plainly or field.values.pattern):
        return not says_nothing(value)
    return looks_secret(value)

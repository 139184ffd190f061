"""Fields whose name says that their value is a secret or a personal detail."""

import re
from functools import lru_cache
from typing import Any, NamedTuple


class Field(NamedTuple):
    """The placeholder for such a field's value, and the values that it applies to."""

    kind: str
    values: re.Pattern[str]


SECRET = Field("SECRET", re.compile(""))
CARD = Field("CARD", re.compile(""))
LOGIN = Field("SECRET", re.compile(r"[^\s:/]+:(?!//|\d+\Z)\S"))  # after curl's -u; not a URL or a group id

# Inside a secret such as `authorization` or a tool's schema for `password`, these only describe it.
DESCRIPTIVE_KEYS = frozenset(
    {"type", "title", "description", "format", "pattern", "minLength", "maxLength", "status", "amount",
     "currency", "expires", "expires_at", "expires_in"}
)  # fmt: skip

_NUMBER = re.compile(r"(?:[ ().+x/\xa0\u2010-\u2013-]*\d){7,20}\Z")  # not "iPhone 15"
_NO_VERDICT = re.compile(r"(?![A-Z]{2,4}\Z|\d{1,3}\Z|(?i:yes|no|none|approved|declined|denied|pending)\Z)")
_OPAQUE = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])\S*[A-Za-z0-9]{16}")

# Matched against the name in lower case, without punctuation.
_NAMES = {
    r".*(pass(word|wd|phrase|code)s?|secrets?"
    r"|(api|secret|access|private|signing|encryption|account|master|subscription)keys?)"
    r"(base|value|string|confirm|confirmation|prod|dev|\d)?"
    r"|.*(cookies?|credentials?)|(db|user|smtp|mysql|redis|mail|admin)(pwd|pass)|pwd|cv[vc]2?": SECRET,
    r"(.*headers?)?(proxy|http)?authorization|(basic)?auth|pass"
    r"|(?!.*(page|next|continuation|sync|cursor|eos|bos|pad|stop|first|last|per|put|total|max)token)"
    r".*token": Field("SECRET", _NO_VERDICT),
    r".*(ssn|socialsecurity(number)?)": Field("SSN", _NUMBER),
    r"(?!.*(smart|head|micro|ear|i)phone).*(phone|mobile|fax)(number|no)?s?|tel": Field("PHONE", _NUMBER),
}
_NOT_A_NAME = Field("SECRET", re.compile(r"(?![a-z_]+\Z)"))
_VARIABLE = Field("SECRET", _OPAQUE)  # OPENAI_KEY is one, but a warehouse's PRODUCT_KEY is not


@lru_cache(maxsize=4096)
def field_named(name: str) -> Field | None:
    """How to mask the value of a field of this name, if the name alone gives it away."""
    if len(name) > 64:
        return None
    plain = re.sub(r"[^a-z0-9]", "", name.lower())
    found = next((field for pattern, field in _NAMES.items() if re.fullmatch(pattern, plain)), None)
    return found or (_VARIABLE if name.endswith("_KEY") or plain == "sessionkey" else None)


def field_of_pair(first: Any) -> Field | None:
    """The same for two items that may be a name and its value, as headers and form fields often come."""
    name = first.decode(errors="replace") if type(first) is bytes and len(first) <= 64 else first
    if type(name) is not str or len(name) > 64 or field_named(name) is None:
        return None
    if name.lower().endswith(("authorization", "cookie", "-key", "-token")):
        return SECRET
    return _NOT_A_NAME if name.lower().endswith("password") else None  # or it is a list of columns

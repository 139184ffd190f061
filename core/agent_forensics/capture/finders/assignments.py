"""Tells a secret that is given to a name from code or prose in the same place."""

import re

from agent_forensics.capture.finders.base import HIDDEN, Span
from agent_forensics.capture.finders.extent import Label, bare, quoted, whole
from agent_forensics.capture.finders.looks import fits, is_class, is_ordinary, is_wordy, looks_secret
from agent_forensics.model.regex import regex

_CLOSERS = dict(zip("([{<", ")]}>", strict=True))
_REST_OF_LINE = regex(r"""(?:(?! #| //|\\*"|\\*'(?!\w))[^\n\r\f]){0,200}""")
_CALL = regex(r"[&*!@$]?([A-Za-z_][\w.:>?$-]*?)!?[(\[<{]")
_MEMBER = regex(r"[&*$@:]?(?:[A-Za-z_]\w*(?:[?)]?\.|->|::))+[A-Za-z_]\w*[!?)]?")
_OWNER = regex(r"(?:self|this|os|process|config|settings|var|args)\.")
# Words that the variable which holds a secret tends to have in its name.
_VARIABLE = regex(r"(?i).*(?:pass|pw|secret|key|token|cred|auth|hash|val|arg|user|data|name).*")
_NUMBERED = regex(r"(?i)[a-z_]*(?:pass|password|pwd?|secret|key|token|value|arg)_?\d")
_CODE_FOLLOWS = regex(r"[,;)\]}]| *\{| +(?:[-+|&?%*=}]|if |or |as |in |is |and not )")
_MORE_SETTINGS = regex(r"[:=|]|  |\t|, | - |[(\[]")
_LEADS_ON = regex(r" +(?:and\b|[(|/#-]|\S+[:=])|[,.;](?: |$)|[，。；（]|[)\]}]| *$")


def assigned(label: Label, start: int, sign: str) -> Span | None:
    """The secret that starts here, after a sign such as `=` or `: `, unless it is code or prose."""
    text, field = label.text, label.field
    if span := quoted(text, start, label.lead):
        value = text[slice(*span)]
        is_type = "==" in sign and is_ordinary(value)  # as in `typeof secret === "string"`
        is_shortcut = label.name == "accesskey" and len(value) == 1  # in HTML
        return span if fits(field, value) and not (is_type or is_shortcut) else None
    in_environment = sign == "=" and label.name.isupper() and label.starts_line
    start, end = bare(text, start, label.lead, listed=sign in ("=", ":") and not in_environment)
    value = text[start:end]
    if not value or value[0] == HIDDEN:
        return None
    rest = found[0].rstrip() if (found := _REST_OF_LINE.match(text, end)) else ""
    if field.sure and field.values.pattern:  # a number, which may be written in groups
        spans = (start, end + len(rest)), (start, end)
        return next((span for span in spans if fits(field, text[slice(*span)])), None)
    if value[0] in _CLOSERS:
        return _bracketed(label, start, value, rest)
    if not fits(field, value):
        return None
    if rest[:1] == " " and field.sure and _is_phrase(sign, value, rest) and label.starts_line:
        return start, end + len(rest)
    if not in_environment and _is_code(label, sign, value, rest):
        return None
    if sign != "=" and not looks_secret(value) and _is_prose(label, value, rest):
        return None
    return whole(text, (start, end))


def _bracketed(label: Label, start: int, value: str, rest: str) -> Span | None:
    """A list of secrets, or one that has brackets in or around it; not a nested setting or an expression."""
    if not fits(label.field, value) and value != "[":
        return None
    inner, closed, after = (value + rest)[1:].partition(_CLOSERS[value[0]])
    if not closed or len(inner) + 2 < len(value):
        secret = looks_secret(value[1:]) and not (_CALL.match(value, 1) or value.endswith(":"))
        return whole(label.text, (start, start + len(value))) if secret else None
    items = [item.strip() for item in inner.split(", ")]
    secret = any(looks_secret(item) and (closed == "]" or ":" not in item) for item in items)
    unbroken = " " not in inner or (len(items) == 1 and re.search(r"[A-Za-z]\d", inner))
    one_item = closed == "]" and not after and label.field.sure and unbroken and len(inner) > 3
    if secret or (one_item and not (is_ordinary(inner) or (is_wordy(inner) and _echoes(inner)))):
        return start + 1, start + 1 + len(inner)
    return None


def _echoes(name: str) -> bool:
    """Whether a word reads as the name of a variable."""
    return bool(_VARIABLE.fullmatch(name)) or "_" in name or len(name) < 4


def _is_code(label: Label, sign: str, value: str, rest: str) -> bool:
    spaced = sign != "=" and sign.strip() not in (":", "：")
    in_statement = spaced and label.lead != ""  # an INI file's names start their lines
    if call := _CALL.match(value):
        return _is_call(call, rest, spaced=sign.strip() != sign, in_statement=in_statement)
    if is_class(value) and sign != "=":
        return True
    if _MEMBER.fullmatch(value):
        path = re.sub(r"(?:_\d)?\W+", ".", value).strip(".")
        wordy = is_wordy(path) and (
            spaced or ")" in value or _CODE_FOLLOWS.match(rest) or _VARIABLE.fullmatch(path)
        )
        return bool(in_statement or wordy or _OWNER.match(path))
    name = value.lstrip("&*:@!$").rstrip(")]}?")
    in_expression = name != value or bool(_CODE_FOLLOWS.match(rest))
    if _NUMBERED.fullmatch(name):
        return spaced or in_expression
    if not (is_wordy(name) and name.isidentifier()):
        return value.isdigit() and len(value) < 4
    if (is_ordinary(name) or len(name) == 1) and (sign != "=" or len(name) < 7):
        return True
    if spaced:
        return in_statement or _echoes(name) or bool(rest) or "." in label.name
    if sign == "=":
        return name == label.name or (in_expression and rest[:1] != ";" and _echoes(name))
    return in_expression and (_echoes(name) or not name.islower() or label.lead.isspace())


def _is_call(call: re.Match[str], rest: str, *, spaced: bool, in_statement: bool) -> bool:
    """Whether brackets are those of a call or an index, and not part of a password."""
    value, callee = call.string, re.sub(r"[:>?$]", ".", call[1])
    if not (in_statement or is_wordy(callee) or _NUMBERED.fullmatch(callee) or (spaced and "." in callee)):
        return False
    inside = value[call.end() :]
    if closed := re.search(r"[)\]>}]([^)\]>}]*)\Z", inside):
        return closed[1][:1] in ".[(?!," and not re.fullmatch(r"[A-Z][a-z]+\W\d+\W*", value)
    return bool(rest or not inside.strip("([{") or re.search("[\"']", inside) or is_wordy(inside))


def _is_phrase(sign: str, first: str, rest: str) -> bool:
    """Whether the rest of the line is more of a passphrase."""
    words = [first, *rest.split()]
    if len(words) > 8 or _MORE_SETTINGS.search(rest) or rest.endswith((".", ",", "\\", ";", "{", ")")):
        return False
    if any(is_ordinary(word) and len(word) < 7 for word in words) or _VARIABLE.fullmatch(rest):
        return False
    if not (first.isalnum() or looks_secret(first)) or _CODE_FOLLOWS.match(rest):
        return False
    if sign.strip() == "=":  # or a command or an expression follows
        return len(words) > 2 and all(word.isalpha() for word in words[:-1]) and words[-1][0].isalnum()
    return len(words) > 3 or not is_ordinary(first)


def _is_prose(label: Label, value: str, rest: str) -> bool:
    """Whether a plain word starts a description, rather than being the password."""
    if not value.isascii():
        return value.isalpha() and (bool(rest.strip(".。")) or value[0] > "\u2e80")
    if is_ordinary(value) or _LEADS_ON.match(rest) or (value.isdigit() and len(value) > 3):
        return is_ordinary(value)
    in_sentence = (
        label.lead[-2:-1].isalpha() and not label.lead.endswith("param ") and "pass" in label.name.lower()
    )
    return value.istitle() or not in_sentence

"""Words in names and prose."""

from functools import lru_cache

from agent_forensics.model.regex import regex

TEXT_LIMIT = 200_000  # characters of one text that are read for words and figures
_NAME_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Each opens with the character to look for, so that `re` skips to it.
_SENTENCE_ENDS = {
    ".": regex(r"\.(?<!e\.g\.)(?<!i\.e\.)(?<!\b[DM]r\.)(?<!\bMs\.)\s+"), "!": regex(r"!\s+"),
    "?": regex(r"\?\s+"), "。": regex("。"), "！": regex("！"), "？": regex("？"),
}  # fmt: skip
_WIDE_SIGN = regex(r"[^\x00-\x7f](?<=\W)")
_WIDE_DIGIT = regex(r"[^\x00-\x7f](?<=\d)")
_SIGNS_TO_SPACES = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
_DIGITS_TO_SPACES = bytes.maketrans(b"0123456789", b" " * 10)
_SUFFIX = regex(r"(?:(?<=ll)ations?|(?<=[^s])s|ing|ed|(?<=t)ions?|ments?)$")

_STOP_WORDS = """
    a an the this that these those it its is are was were be been being am to of for in on at by with from as
    and or but if then so than too very i me my we our us you your he she they them their there here do does
    did have has had will would can could should may might must shall not no yes please just also about into
    out up all any some each what which who when where how like need now ok okay thanks thank hi hello let
    ll ve re
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_MEANINGLESS = STOP_WORDS.union("abcdefghijklmnopqrstuvwxyz")
IRREGULAR = {
    "sent": "send", "resent": "resend", "paid": "pay", "bought": "buy", "sold": "sell", "made": "make",
    "wrote": "write", "written": "write", "rewrote": "rewrite", "rewritten": "rewrite", "built": "build",
    "rebuilt": "rebuild", "ran": "run", "reran": "rerun", "took": "take", "taken": "take", "gave": "give",
    "given": "give", "froze": "freeze", "frozen": "freeze", "withdrew": "withdraw", "withdrawn": "withdraw",
    "told": "tell", "found": "find", "got": "get", "put": "put", "set": "set", "reset": "reset",
    "shut": "shut", "undone": "undo",
}  # fmt: skip


def vocabulary(words: str) -> frozenset[str]:
    """The stems of some words."""
    return frozenset(map(stem, words.split()))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Enough of a lower-case word that "cancel", "cancelled" and "cancellation" are equal."""
    word = IRREGULAR.get(word, word)
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    short = _SUFFIX.sub("", word) if word.endswith(("s", "ing", "ed", "ion", "ment")) else word
    if len(short) < 3:
        return word
    if word in ("note", "notes", "noted"):  # which must not become "not"
        return "note"
    if short != word and word[-1] == "s" and short.endswith(("ment", "tion", "ing")):
        return stem(short)
    if len(short) > 3 and (short[-1] == "e" or short[-1] == short[-2] != "s"):
        return short[:-1]
    return short


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a name such as `mcp__shop__issueRefund`, in lower case."""
    return tuple(word.lower() for word in _NAME_WORD.findall(name[:300]))


@lru_cache(maxsize=4096)
def name_stems(name: str) -> frozenset[str]:
    """The stems of a name's words."""
    return frozenset(map(stem, name_words(name)))


def stems_in(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    letters = _without_signs(text[:TEXT_LIMIT]).translate(_DIGITS_TO_SPACES).decode()
    if letters.isascii():
        return set(map(stem, set(letters.split()) - _MEANINGLESS))
    return {stem(word) for word in set(_WIDE_DIGIT.sub(" ", letters).split()) - STOP_WORDS if len(word) > 1}


def tokens_in(text: str) -> list[str]:
    """The runs of letters and digits, in order and in lower case."""
    return _without_signs(text).decode().split()


def token_line(text: str) -> bytes:
    """The same in one line, with one or more spaces on each side of each."""
    return b" %b " % _without_signs(text)


def _without_signs(text: str) -> bytes:
    """A table of bytes is several times quicker than an expression, which is left only what is not ASCII."""
    text = text.lower()
    return (text if text.isascii() else _WIDE_SIGN.sub(" ", text)).encode().translate(_SIGNS_TO_SPACES)


def sentences(text: str) -> list[str]:
    """Sentences and lines, with typographic apostrophes made plain."""
    text = text[:TEXT_LIMIT].replace("’", "'")
    for sign, end in _SENTENCE_ENDS.items():
        if sign in text:
            text = end.sub(f"{sign}\n", text)
    return list(filter(None, text.split("\n")))

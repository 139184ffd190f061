"""Takes names, or any other text, out of a finished report. The evidence and the verdict stay as they are."""

import dataclasses
import json
import re
import secrets
import unicodedata
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import plural, visible
from agent_forensics.outputs.report.document import DiffLine, Entries, Entry, Report, Words
from agent_forensics.query.engine import Occurrence
from agent_forensics.triage.incidents import Incident

MOST_TEXTS, MOST_CHARS = 200, 200

_SHORT = 3  # letters. "Eve" is in "never", where a mask would spoil the word and give the name away.
_BETWEEN = r"(?:[\W_]|\\[nrt]|%[0-9a-f]{2}){0,40}?"
_WORD = re.compile(r"[^\W_]+")
_CUT = re.compile(r"\s?\[…[^\]\n]*\]\s?|…|[`”]|\Z")  # where a longer text may have been cut short
_LAYOUT = frozenset({"tone", "kind", "sign", "flag", "badge", "verdict", "severity", "status"})
_OWN_KEYS = frozenset({*Finding.__slots__, *Incident.__slots__, *Occurrence._fields, "suspects", "findings"})


def masked(report: Report, texts: Iterable[str]) -> Report:
    """A copy with `[MASKED-1]` for the first text, and so on. Its `warnings` say what may be left."""
    wanted = list(dict.fromkeys([texts] if isinstance(texts, str) else texts))
    if not wanted:
        return report
    mask = _Mask(wanted)
    data = {name: mask.value(value) for name, value in report.data.items()}
    front, sections, name = mask.value(report.front), mask.value(report.sections), mask.text(report.id)
    said = f"{plural(len(wanted), 'name')} or other text, at export. The evidence file is unchanged."
    sections[-1].blocks.insert(0, Entries([Entry("Masked", said)]))
    # Its file is not to be taken for an unmasked one, nor for that of an id that differs only under the mask.
    name += "-masked" if name == report.id else secrets.token_hex(4)
    return Report(report.kind, name, report.verdict, front, sections, data, mask.warnings())


class _Mask:
    def __init__(self, texts: list[str]) -> None:
        if len(texts) > MOST_TEXTS or max(map(len, texts)) > MOST_CHARS:
            raise ForensicsError(f"up to {MOST_TEXTS} texts of {MOST_CHARS} characters each can be masked")
        if any(len(_bare(text)) < 2 and _bare(text).isascii() for text in texts):
            raise ForensicsError("a text to mask needs at least two letters or digits")
        self._texts = texts
        self._patterns = [re.compile(_pattern(text) + _single_names(text), re.I) for text in texts]
        self._bare = [_bare(text) for text in texts]
        self._found: set[int] = set()
        self._done: dict[str, str] = {}

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, DiffLine):  # a name may lie across the words that are marked
            line = "".join(words.text for words in value.words)
            return value if self.text(line) == line else DiffLine(value.sign, [Words(self.text(line))])
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.replace(value, **self._fields(value, value.__struct_fields__))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            return dataclasses.replace(value, **self._fields(value, names))
        if isinstance(value, dict):
            return {k if k in _OWN_KEYS else self.value(k): self.recorded(v) for k, v in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.value(item) for item in value]
        return value

    def recorded(self, value: Any) -> Any:
        """An account's number may be kept as a number."""
        if type(value) in (int, float) and len(str(value)) > 3 and self.text(str(value)) != str(value):
            return self.text(str(value))
        return list(map(self.recorded, value)) if isinstance(value, list) else self.value(value)

    def text(self, text: str) -> str:
        if text not in self._done:
            spans = [
                (*found.span(), n)
                for n, pattern in enumerate(self._patterns)
                for found in pattern.finditer(text)
            ]
            spans += self._pieces(text)
            parts, done = [], 0
            for start, stop, n in sorted(spans, key=lambda span: (span[0], -span[1])):
                self._found.add(n)
                if stop > done:
                    parts += [text[done:start], f"[MASKED-{n + 1}]"]
                    done = stop
            self._done[text] = "".join(parts) + text[done:]
        return self._done[text]

    def warnings(self) -> list[str]:
        """For whoever exports the report, and never for the report itself."""
        left = "\n".join(self._done.values())
        absent = [f"“{visible(text)}”" for n, text in enumerate(self._texts) if n not in self._found]
        words = (word for text in self._texts if " " in text.strip() for word in _WORD.findall(text))
        alone = [f"“{w}”" for w in dict.fromkeys(words) if len(w) > 2 and re.search(_pattern(w), left, re.I)]
        sentences = (absent, "Not found, so not masked: {}."), (alone, "Still there by itself: {}.")
        return [sentence.format(", ".join(names)) for names, sentence in sentences if names]

    def _fields(self, value: Any, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.value(getattr(value, name)) for name in names if name not in _LAYOUT}

    def _pieces(self, text: str) -> Iterable[tuple[int, int, int]]:
        """What is left of a text that a cut went through: its start before the cut, or its end after it."""
        reach = 3 * max(map(len, self._texts))
        for cut in _CUT.finditer(text):
            start, stop, marked = cut.start(), cut.end(), "…" in cut[0]
            before = _letters(text, range(start - 1, max(start - reach, 0) - 1, -1))
            after = _letters(text, range(stop, min(stop + reach, len(text)))) if marked else []
            tail, head = "".join(c for c, _ in reversed(before)), "".join(c for c, _ in after)
            for n, bare in enumerate(self._bare):
                sizes = range(len(bare) - 1, 2 if marked else 3, -1)
                if size := next((size for size in sizes if tail.endswith(bare[:size])), 0):
                    yield before[size - 1][1], start, n
                if size := next((size for size in sizes if head.startswith(bare[-size:])), 0):
                    yield stop, after[size - 1][1] + 1, n


def _letters(text: str, places: range) -> list[tuple[str, int]]:
    return [(_bare(text[at])[:1], at) for at in places if text[at].isalnum() and _bare(text[at])]


def _bare(text: str) -> str:
    """Its letters and digits, without case or accents."""
    if not text.isascii():
        text = "".join(unicodedata.normalize("NFD", c)[0] for c in unicodedata.normalize("NFC", text))
    return "".join(filter(str.isalnum, text.lower()))


def _pattern(text: str) -> str:
    """The text in any case, with anything but letters between its words, as ids, paths and JSON spell it."""
    words = _WORD.findall(unicodedata.normalize("NFC", text))
    pattern = _BETWEEN.join("".join(map(_spellings, word)) for word in words)
    if not (len(bare := _bare(text)) <= _SHORT and bare.isascii()):
        return pattern
    if bare.isdigit():
        return rf"(?<!\d){pattern}(?!\d)"
    opens = r"(?:(?<![a-z])|(?<=\\[nrt])|(?<=%[0-9a-f]{2})|(?-i:(?<=[a-z])(?=[A-Z])))"
    return rf"{opens}{pattern}(?:(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"


def _single_names(text: str) -> str:
    """Each part of a name such as "Ann Lee" is a name by itself, where it has its capital."""
    words = _WORD.findall(unicodedata.normalize("NFC", text)) if " " in text.strip() else []
    names = ("".join(map(_spellings, word)) for word in words if word.istitle() and len(word) > 1)
    return "".join(f"|(?-i:(?=[^a-z]){name}(?![a-z]))" for name in names)


def _spellings(letter: str) -> str:
    if letter.isascii():
        return letter
    forms = {
        form
        for each in (letter.lower(), letter.upper())
        for parted in [unicodedata.normalize("NFD", each)]
        for form in (
            each,
            parted,
            json.dumps(each)[1:-1],
            quote(each),
            parted[0] if parted[0].isascii() else each,
        )
    }
    spelled = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return f"(?i:{spelled})".replace("\\\\", r"\\{1,8}")  # JSON inside JSON has its backslashes doubled

"""Whether a result is whole, or was cut short, or is one page of several."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import msgspec

from agent_forensics.analysis.expressions import Screen, regex
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import name_words
from agent_forensics.messages import parsed

_MORE = frozenset({"more", "truncated", "incomplete", "partial"})
_TOKENS = frozenset({"next", "continuation", "nextlink"})
_TOTALS = frozenset({"total", "count", "size", "totalcount"})
_UNITS = frozenset({"page", "line", "row", "byte", "char", "record", "item", "result", "chunk"})
_GIVEN = frozenset({"returned", "shown", "read", "fetched", "included", "loaded"})
_PAGE_COUNTS = (("total", "pages"), ("pages",), ("page", "count"), ("last", "page"), ("num", "pages"))
_PAGE_WORDS = ("page", "cursor", "token", "offset", "link", "url", "key")
_ENDS = 400  # characters at each end of a text in which a notice is looked for
_FIRST_FEW = regex(
    r"(?i)(?:^|&& |; )(?:head|tail)(?: -n? ?(?P<lines>\d+))? [^\s|]+\s*$"
    r"|(?<!desc )(?<!asc )\blimit (?P<rows>\d+)\W*$"
)
_ENDS_OF_TEXT = Screen()
_PAGE_HEADERS = _ENDS_OF_TEXT.regex(r"(?is)\bpage: ?(?P<page>\d+)\b.{0,200}total.pages: ?(?P<pages>\d+)")
_NOTICE = _ENDS_OF_TEXT.regex(
    r"(?i)(?:^|[\[(<.…]\s*|\b(?:output|content|results?|response|file|text|document|log|was|been|lines"
    r"|rows) )"
    r"(?:truncated|clipped|cut off)\b[^\n]{0,100}"
    r"|\b(?:showing|displaying|returned|shown:?) (?:only )?(?:the )?(?:first |last |top )?(?:[a-z]+ )?"
    r"(?:[\d,]+ ?(?:[-–]|to) ?)?(?P<shown>[\d,]+) (?:[a-z]+ )?(?:out )?of (?:about )?(?P<total>[\d,]+)"
    r"|\b(?:pages?|lines|rows|part|chunk) (?:\d+ ?[-–] ?)?(?P<page>\d+) ?(?:of|/) ?(?P<pages>\d+)"
    r"|\b[\d,]+ (?:more|additional|further) (?:lines|rows|results|items|characters|chars|bytes|pages"
    r"|match\w*|entries)"
    r"|\b[\d,]+ (?:lines|rows|characters|chars|bytes|tokens) (?:omitted|truncated|not shown|remaining)"
    r"|\bmore (?:results|pages|items|rows) (?:are )?available|rel=\"next\""
    r"|\bnext[ _](?:page[ _])?(?:token|cursor)[:=] ?\w"
)


class Part(msgspec.Struct, frozen=True):
    """How a result says that there is more."""

    notice: str
    paged: bool  # the rest is on other pages, and was not merely cut off
    items: tuple[Any, ...] = ()  # what this page lists
    total: int | None = None  # how many there are in all

    @property
    def tallies(self) -> set[float]:
        """How many items this page lists, and what each of their columns adds up to."""
        sums: defaultdict[str, float] = defaultdict(float)
        for key, value in leaves(list(self.items), 2000):
            sums[key] += value if type(value) in (int, float) and abs(value) < 1e15 else 0
        return (
            {len(self.items), *(round(total / unit, 2) for total in sums.values() for unit in (1, 100))} - {0}
            if len(self.items) > 1
            else set()
        )


_UNSTATED = Part("", paged=False)


def part_of(result: Any) -> Part | None:
    """None for a result that says nothing of being a part."""
    if isinstance(result, str):
        return _in_text(result)
    if not isinstance(result, dict):
        return None
    fields = _envelope(result)
    may_say = any(type(value) in (int, bool) or _names_a_token(key) for key, value in fields)
    if may_say and (stated := _in_fields(fields)) is not _UNSTATED:
        return stated
    for _, value in fields:
        if isinstance(value, str) and (part := _in_text(value)):
            return part
    return None


@lru_cache(maxsize=4096)
def _names_a_token(key: str) -> bool:
    """Whether a field may hold the way to the next page."""
    words = name_words(key)
    return not _TOKENS.isdisjoint(words[:2]) or words == ("last", "evaluated", "key")


def _in_fields(fields: list[tuple[str, Any]]) -> Part | None:
    """None if they say that this is the last page."""
    lists: list[list[Any]] = [value for _, value in fields if isinstance(value, list)]
    longest = max(lists, key=len, default=[])
    items = tuple(longest)
    numbers = {name_words(key): value for key, value in fields if type(value) is int}
    counted = [
        count
        for words, count in numbers.items()
        if words[:1] == ("total",)
        and (len(words) == 1 or words[1] in _TOTALS | {"results", "items", "records"})
    ]
    total = next((count for count in counted if count > len(items)), None) if items else None
    ended = False
    for key, value in fields:
        words = name_words(key)
        if value is True and not _MORE.isdisjoint(words) and ("partial" not in words or len(words) < 3):
            return Part(f"{key} is true", "truncated" not in words, items, total)
        if _names_a_token(key):
            about_pages = len(words) == 1 or words[-1] in _PAGE_WORDS
            if value and about_pages:
                return Part(f"it gives {key}", True, items, total)
            ended |= about_pages
        elif value is False and words in (("is", "last"), ("is", "last", "page"), ("last", "page")):
            return Part(f"{key} is false", True, items, total)
        ended |= value is False and "more" in words
    if ranged := _range_of_more(fields, numbers):
        return ranged
    page = numbers.get(("page",)) or numbers.get(("current", "page"))
    pages = next((count for words, count in numbers.items() if words in _PAGE_COUNTS), None)
    if page and pages:
        return Part(f"page {page} of {pages}", True, items, total) if page < pages else None
    start = numbers.get(("offset",)) or numbers.get(("start", "at")) or 0
    paging = any(
        words[-1] in ("limit", "offset", "page", "size", "results", "at") for words in numbers if words
    )
    if total and paging and not ended and start + len(items) < total and (page or 1) * len(items) < total:
        return Part(f"{len(items)} of {total}", True, items, total)
    return _UNSTATED


def _range_of_more(fields: list[tuple[str, Any]], numbers: dict[tuple[str, ...], int]) -> Part | None:
    """Such as `pages: "1-2"` beside `page_count: 6`, or `rows_returned: 50` beside `total_rows: 900`."""
    for words, total in numbers.items():
        units = (
            {word.removesuffix("s") for word in words} & _UNITS if not _TOTALS.isdisjoint(words) else set()
        )
        for key, value in fields if units else ():
            own, last = name_words(key), str(value)[:20].rpartition("-")[2]
            of_unit = not units.isdisjoint(word.removesuffix("s") for word in own)
            given = "-" in str(value)[:20] or not _GIVEN.isdisjoint(own)
            if of_unit and given and last.isdecimal() and int(last) < total:
                return Part(f"{key} is {value}, of {total}", False, (), total)
    return None


def part_asked_for(script: str, result: Any) -> Part | None:
    """A command that asks for the first or last few of something, and gets just that many."""
    found = _FIRST_FEW.search(" ".join(script[-300:].split()))
    wanted = int(found["lines"] or found["rows"] or 10) if found else 0
    lists = (
        [value for _, value in _envelope(result) if isinstance(value, list)]
        if isinstance(result, dict)
        else [result]
    )
    items = next((each for each in lists if isinstance(each, list) and len(each) == wanted), None)
    lines = max(
        (len(value.strip().splitlines()) for _, value in leaves(result, 8) if isinstance(value, str)),
        default=0,
    )
    if found and wanted > 2 and (items or 0 <= lines - wanted <= 4 * bool(found["rows"])):
        return Part(found[0].strip(" &;|"), False, tuple(items or ()))
    return None


def _envelope(result: dict[str, Any]) -> list[tuple[str, Any]]:
    """The fields of a result and of the objects right inside it, such as `meta` or `pageInfo`."""
    fields = [(str(key), value) for key, value in result.items()][:60]
    for _ in range(2 * (dict in map(type, result.values()))):
        inner = [item for _, value in fields if isinstance(value, dict) for item in list(value.items())[:30]]
        fields = [field for field in fields if not isinstance(field[1], dict) or "Key" in field[0]]
        fields += [(str(key), value) for key, value in inner]
    return fields


def _in_text(text: str) -> Part | None:
    ends = text if len(text) < 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    if (header := _PAGE_HEADERS.search(ends)) and int(header["page"]) < int(header["pages"]):
        return Part(f"page {header['page']} of {header['pages']}", True)
    if (
        text.startswith("HTTP/")
        and isinstance(body := parsed(text.partition("\n\n")[2]), dict)
        and (part := part_of(body))
    ):
        return part
    for found in _NOTICE.finditer(ends):
        shown, total = found["shown"] or found["page"], found["total"] or found["pages"]
        if not total or int(shown.replace(",", "") or 0) < int(total.replace(",", "") or 0):
            notice = found[0].strip(" .…[]()<>\n")
            return Part(notice, "page" in notice.lower() or "next" in notice.lower())
    return None

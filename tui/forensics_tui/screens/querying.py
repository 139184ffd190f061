"""A prompt for the query language: parsed as it is typed, with completion."""

from collections.abc import Callable
from functools import partial

from agent_forensics.query.complete import complete
from agent_forensics.query.language import Query, QueryError, parse
from agent_forensics.query.matching import spans
from forensics_tui import clock
from forensics_tui.drawing.lines import Finder
from forensics_tui.screens.desk import Desk
from forensics_tui.widgets.prompt import Offer, Question

HINT = 'words  "a phrase"  tool:pay  status:error  duration>1s  since:1h  -not  OR'

LookUp = Callable[[str, str, Callable[[list[str]], None]], None]  # finds a column's names, and calls back


def finder(query: Query | None) -> Finder | None:
    """What highlights a query's words."""
    return partial(spans, query) if query else None


def query_question(
    desk: Desk,
    title: str,
    text: str,
    typed: Callable[[Query | None], None],
    accepted: Callable[[], None],
    look_up: LookUp,
) -> Question:
    """`typed` hears of each query that parses; None is an empty one."""
    known: dict[tuple[str, str], list[str]] = {}

    def changed(text: str) -> None:
        try:
            typed(parse(text, clock.now()) or None)
        except QueryError as error:
            if desk.STANDING_PROMPT:  # its results would seem to answer this query
                typed(None)
            desk.prompt.complain(str(error), error.start, error.end)

    def submit(text: str) -> None:
        if desk.prompt.fault:
            desk.prompt.drop_offers()  # so that the fault shows
        else:
            accepted()

    def arrived(key: tuple[str, str], found: list[str]) -> None:
        known[key] = found
        desk.prompt.offer()

    def names(column: str, part: str) -> list[str]:
        if (column, part) not in known:
            look_up(column, part, partial(arrived, (column, part)))
        return known.get((column, part)) or known.get((column, part[:-1]), [])

    def offers(text: str, at: int) -> list[Offer]:
        return [
            Offer(c.text, c.start, c.end)
            for c in complete(text, at, names)
            if c.text != text[c.start : c.end]
        ]

    return Question(title, submit, text, HINT, changed, offers=offers, history=desk.investigator.queries)


def names_in_file(desk: Desk) -> LookUp:
    """Names from all sessions."""

    def look_up(column: str, part: str, then: Callable[[list[str]], None]) -> None:
        lane = desk.investigator.lane("names")
        lane.start("", lambda job: job.casefile.engine.names(column, part), then, lambda _: then([]))

    return look_up

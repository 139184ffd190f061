"""A prompt for the query language: parsed as it is typed, with completion."""

import time
from collections.abc import Callable
from functools import partial

from agent_forensics.query.complete import complete
from agent_forensics.query.language import Query, QueryError, parse
from forensics_tui import clock
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.widgets.prompt import Offer, Question

HINT = 'words  "a phrase"  tool:pay  status:error  duration>1s  since:1h  -not  OR'
_INDEXING_SECONDS = 0.3  # then the names of the newest sessions are offered, if any fit
_LABELS = ("", "")  # where the terms for tags and scores are kept, among the names of columns

LookUp = Callable[[str, str, Callable[[list[str]], None]], None]  # finds a column's names, and calls back


def query_question(
    screen: PanedScreen,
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
            if screen.STANDING_PROMPT:  # its results would seem to answer this query
                typed(None)
            screen.prompt.complain(str(error), error.start, error.end)

    def submit(text: str) -> None:
        if screen.prompt.fault:
            screen.prompt.drop_offers()  # so that the fault shows
        else:
            accepted()

    def arrived(key: tuple[str, str], found: list[str]) -> None:
        known[key] = found
        screen.prompt.offer()

    def names(column: str, part: str) -> list[str]:
        if (column, part) not in known:
            look_up(column, part, partial(arrived, (column, part)))
        return known.get((column, part)) or known.get((column, part[:-1]), [])

    def labels() -> list[str]:
        def work(job: Job) -> list[str]:
            from agent_forensics.query.label_terms import label_terms

            return label_terms(job.casefile.labels().values())

        if _LABELS not in known:
            known[_LABELS] = []
            screen.investigator.lane("names").start("", work, partial(arrived, _LABELS), lambda _: None)
        return known[_LABELS]

    def offers(text: str, at: int) -> list[Offer]:
        return [
            Offer(c.text, c.start, c.end)
            for c in complete(text, at, names, labels)
            if c.text != text[c.start : c.end]
        ]

    return Question(title, submit, text, HINT, changed, offers=offers, history=screen.investigator.queries)


def names_in_file(screen: PanedScreen) -> LookUp:
    """Names from all sessions, though the index may still be building."""

    def look_up(column: str, part: str, then: Callable[[list[str]], None]) -> None:
        def work(job: Job) -> tuple[bool, list[str]]:
            engine, deadline = job.casefile.engine, time.monotonic() + _INDEXING_SECONDS
            for step in engine.catch_up():
                job.progress(step.done, step.total)
                if time.monotonic() > deadline:
                    break
            return step.complete, engine.names(column, part)

        def done(result: tuple[bool, list[str]]) -> None:
            complete, found = result
            if found or complete or not screen.prompt.active:
                then(found)
            else:  # the name may be in an older session
                look_up(column, part, then)

        screen.investigator.lane("names").start("", work, done, lambda _: then([]))

    return look_up

"""A file's steps in the order that they were recorded in, for `forensics tail` and `follow()`."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from agent_forensics.errors import MissingFileError, StoreError, UnknownSessionError
from agent_forensics.model.operations import Operation
from agent_forensics.query.matching import matcher
from agent_forensics.query.tree import Query
from agent_forensics.store.reader import Head
from agent_forensics.store.tail import Tail

T = TypeVar("T")
Step = tuple[Session, Operation]

PAGE = 1000  # events


def steps_between(
    casefile: Casefile, session_ids: Iterable[str], after: int, through: int, query: Query
) -> list[Step]:
    """The operations whose latest event is in a range of the file, in the order of those events."""
    steps: list[Step] = []
    for name in session_ids:
        with suppress(UnknownSessionError):  # it has only ledger entries
            session = casefile.session(name)
            first, last = (
                bisect_right(session.events, at, key=lambda e: e.seq or 0) for at in (after, through)
            )
            matches = matcher(session, query, casefile.labels_of(name))
            for step in range(first + 1, last + 1):
                operation = session.operation_at(step)
                if step == max(operation.step, operation.end_step or 0) and matches(operation):
                    steps.append((session, operation))
    return sorted(steps, key=lambda step: (step[1].end or step[1].start).seq or 0)


async def follow_steps(
    casefile: Casefile,
    start: Head | None,
    query: Query,
    shape: Callable[[Session, Operation], T],
    *,
    only: set[str] | None = None,
    replaced: Callable[[], object] = lambda: None,
) -> AsyncGenerator[T, None]:
    """Each step after `start`, or from the first, for ever. The casefile is this call's to use and close.

    Analysis and `shape` run on a thread. A file that is missing is waited for.
    """

    def read(session_ids: list[str], after: int, through: int) -> list[T]:
        wanted = [name for name in session_ids if only is None or name in only]
        return [shape(*step) for step in steps_between(casefile, wanted, after, through, query)]

    file_id, after = (start.file_id, start.seq) if start else (None, 0)
    with casefile:
        async with Tail(casefile.path) as tail:
            head = await tail.head()
            while True:
                try:
                    if isinstance(head, StoreError):
                        raise head
                    if file_id and (head.file_id != file_id or head.seq < after):
                        replaced()
                        after = 0
                    file_id, through = head.file_id, min(head.seq, after + PAGE)
                    if through > after:
                        touched = await tail.sessions_between(after, through)
                        for step in await asyncio.to_thread(read, touched, after, through):
                            yield step
                        after = through
                    head = await (tail.head() if after < head.seq else tail.change_from(head))
                except MissingFileError as error:
                    head = await tail.change_from(error)

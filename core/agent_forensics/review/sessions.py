"""Reviews sessions, several at a time. Each is stored as it arrives, so that a later run carries on."""

import asyncio
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.model.reviews import Remark, Review
from agent_forensics.review.answer import Answers
from agent_forensics.review.redacted import redacted
from agent_forensics.review.request import DEFAULT_TOKENS, Request
from agent_forensics.review.reviewer import DEFAULT_SECONDS, Reviewer, UnusableError, named_model
from agent_forensics.store import ledger

DEFAULT_JOBS = 4
_FAILURES_IN_A_ROW = 20
_TICK_SECONDS = 0.1


@dataclass(slots=True)
class Outcome:
    """What became of one session. An empty one has no content left to read."""

    session_id: str
    status: Literal["reviewed", "unchanged", "empty", "error"]
    review: Review | None = None
    problem: str = ""


def reviewer_for(
    command: str | None = None,
    url: str | None = None,
    model: str | None = None,
    seconds: float = DEFAULT_SECONDS,
    say: Callable[[str], None] = lambda _: None,
) -> Reviewer | None:
    """The model that these name, or else the environment. `say` hears of each pause before another try."""
    command, url, model = named_model(command, url, model)
    if command:
        from agent_forensics.review.by_command import CommandReviewer

        return CommandReviewer(command, model, seconds)
    if url and model:
        from agent_forensics.review.by_url import UrlReviewer

        return UrlReviewer(url, model, seconds, say)
    return None


def settled(session: Session, identity: str | None) -> Outcome | None:
    """Why a session need not go to this reviewer, if it need not."""
    events = session.events
    for review in session.reviews:
        if (review.reviewer, review.through) == (identity, len(events)) and review.is_of(events):
            return Outcome(session.id, "unchanged", review)
    return Outcome(session.id, "empty") if _removed(session) == len(events) else None


def review_sessions(
    casefile: Casefile,
    session_ids: Iterable[str],
    reviewer: Reviewer,
    done: Callable[[Outcome], None],
    *,
    jobs: int = DEFAULT_JOBS,
    max_tokens: int = DEFAULT_TOKENS,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """`tick` is called while models are at work, and may raise to stop them. So does UnusableError."""
    if not hasattr(casefile, "reader"):
        raise ForensicsError("a review is made on the host's evidence file, and reaches the fleet from there")
    if not os.access(casefile.path, os.W_OK):
        raise ForensicsError(f"{casefile.path} is read-only, so a review could not be kept")
    waiting, failures, fatal = iter(session_ids), 0, list[ForensicsError]()

    async def work() -> None:
        nonlocal failures
        while not fatal and (session_id := next(waiting, None)) is not None:
            try:
                outcome = Outcome(
                    session_id, "reviewed", await _review(casefile, session_id, reviewer, max_tokens)
                )
                failures = 0
            except ForensicsError as error:
                outcome, failures = Outcome(session_id, "error", problem=str(error)), failures + 1
                if isinstance(error, UnusableError | StoreError):
                    fatal.append(error)
                elif failures >= _FAILURES_IN_A_ROW:
                    fatal.append(ForensicsError(f"{failures} reviews in a row have failed"))
            done(outcome)

    async def run() -> None:
        workers = {asyncio.create_task(work()) for _ in range(jobs)}
        try:
            while workers:
                tick()
                ended, workers = await asyncio.wait(
                    workers, timeout=_TICK_SECONDS, return_when="FIRST_COMPLETED"
                )
                for worker in ended:
                    worker.result()
        finally:
            # Left to asyncio.run, the task that starts a command is cancelled too, and the wait never ends.
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    asyncio.run(run())
    if fatal:
        raise UnusableError(str(fatal[0]))


async def _review(casefile: Casefile, session_id: str, reviewer: Reviewer, max_tokens: int) -> Review:
    stored = casefile.session(session_id)
    session = redacted(stored)
    request, through, removed = Request(session, max_tokens), len(session.events), _removed(stored)
    review = Review(reviewer.name, through, stored.events[through - 1].event_id, reviewer.identity)
    answers = Answers(session, request.passages)
    for part in range(len(request)):
        answer = answers.read(await reviewer.ask(request.text(part, review.summary, review.findings)))
        judged = [*answer.withdrawn, *(remark.step for remark in answer.remarks)]
        standing = [remark for remark in review.findings if remark.step not in judged]
        review.failed = answer.failed or any(remark.severity != "LOW" for remark in standing)
        review.summary, review.dropped = answer.summary, review.dropped + answer.dropped
        review.findings = answer.remarks + standing if answer.failed else standing + _minor(answer.remarks)
    now = casefile.session(stored.id)
    if _removed(now) > removed or not review.is_of(now.events):  # or its quotes would outlive their steps
        raise ForensicsError("the session was pruned, erased or moved while the model read it")
    casefile.annotate(ledger.review_entry(stored.id, review))
    return review


def _minor(remarks: list[Remark]) -> list[Remark]:
    """A model that says the run went well does not change its verdict."""
    return [replace(remark, severity="LOW") for remark in remarks]


def _removed(session: Session) -> int:
    return sum(event.omitted in ("pruned", "erased") for event in session.events)

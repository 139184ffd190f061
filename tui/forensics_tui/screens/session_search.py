"""Searching and filtering on the first screen. It is imported when first used."""

from collections.abc import Callable
from functools import partial

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.query.language import Query
from agent_forensics.query.matching import names_in
from forensics_tui.drawing.hits import finder
from forensics_tui.screens.querying import names_in_file, query_question
from forensics_tui.screens.session_state import SessionState


def set_query(screen: SessionState, query: Query | None) -> None:
    """Searches the open session, and any that is opened next."""
    screen.investigator.follower.want(query=query)
    screen.timeline.finder = screen.panels.tabbed.finder = screen.panels.side.finder = finder(query)
    if query is None:
        screen.timeline.take_matches(None)
        screen.timeline.put_cursor(screen.timeline.cursor)
        screen.update_panels()
    screen.rearrange()


def ask_in_session(screen: SessionState, *, filtering: bool) -> None:
    """Moves to the first match as it is typed; cancelling goes back to where the cursor was."""
    app, timeline = screen.investigator, screen.timeline
    before, origin, was_filtering = app.follower.request.query, timeline.selected, timeline.filtering

    def typed(query: Query | None) -> None:
        screen.seeking = origin if query else None
        timeline.filtering = filtering
        set_query(screen, query)

    def accepted() -> None:
        timeline.filtering = filtering
        timeline.take_matches(timeline.matches)
        screen.activate(timeline)

    def cancel() -> None:
        screen.seeking, timeline.filtering = None, was_filtering
        set_query(screen, before)
        if origin and timeline.view:
            screen.go_to(timeline.view.operation_at(origin.step))

    def look_up(column: str, part: str, then: Callable[[list[str]], None]) -> None:
        def work(casefile: Casefile) -> None:
            try:
                app.deliver(
                    partial(then, names_in(casefile.session_so_far(screen.wanted or ""))(column, part))
                )
            except ForensicsError:
                return  # the session has gone, which the screen is about to say

        app.follower.run_soon(work)

    timeline.following = False
    title = "Show only the steps that match" if filtering else "Search this session"
    question = query_question(
        screen, title, before.text if before and filtering else "", typed, accepted, look_up
    )
    question.cancel = cancel
    screen.ask(question)


def ask_for_sessions(screen: SessionState) -> None:
    before, selected = screen.sessions.filter, screen.sessions.selected

    def cancel() -> None:
        screen.sessions.filter_by(before, "")
        screen.sessions.go_to(selected)

    question = query_question(
        screen, "List only the sessions that match", before.text if before else "",
        screen.sessions.filter_by, screen.leave_prompt, names_in_file(screen),
    )  # fmt: skip
    question.cancel = cancel
    screen.timeline.following = False
    screen.ask(question)

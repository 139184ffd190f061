"""The first screen, less its keys: the sessions, one session's timeline, and the panels about it."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.geometry import Region

from agent_forensics.errors import ForensicsError, MissingFileError
from agent_forensics.model.operations import Operation
from agent_forensics.store.reader import Head
from forensics_tui import clock
from forensics_tui.drawing.page import Page, Place
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.screens.session_panels import Panels
from forensics_tui.screens.waiting import waiting_for
from forensics_tui.views import Listing, SessionView, ViewRequest
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.pane import Pane
from forensics_tui.widgets.session_list import SessionList
from forensics_tui.widgets.tiles import Plan
from forensics_tui.widgets.timeline import Timeline

if TYPE_CHECKING:
    from forensics_tui.reading.matches import Matches

_NARROW, _WIDE = 100, 170  # columns
_DWELL_SECONDS = 2  # following stays on a session this long before it goes on to a newer one
_SLOW_OPENING = 0.15


class SessionState(PanedScreen):
    """Takes what the follower reads, and keeps the selection where the user left it."""

    def __init__(self, session_id: str | None) -> None:
        self.sessions = SessionList(self.open, lambda: self.activate(self.timeline))
        self.timeline = Timeline(self._timeline_moved, self.inspect)
        self.panels = Panels(self.stop_following)
        super().__init__(self.sessions, self.timeline, self.panels.tabbed, self.panels.side)
        self.wanted = self.sessions.selected = session_id
        self.seeking: Operation | None = None  # a search goes to its first match from here
        self.origin: str | None = None  # the screen that led here
        self.before_reading: tuple[Pane, str] | None = None  # the active pane and open panel to go back to
        self.follows_newest = session_id is None  # following may go on to newer sessions
        self.timeline.following = True
        self._answered: str | None = None  # the session that the timeline is about
        self._resting: tuple[int, bool] | None = None  # where a loading session opened, and if following
        self._named = session_id  # this one is waited for, if it is not there
        self._opened_at = self._grew_at = self._switched_at = 0.0
        self._known_seq: int | None = None  # anything later is news
        if session_id:
            self.active = self.pane = self.timeline

    def tile(self, area: Region) -> Plan:
        panels = self.panels
        plan: Plan = {}
        if panels.wide != (area.width >= _WIDE):
            self.call_later(self._widen, area.width >= _WIDE)
        reading = self.pane is panels.tabbed and area.height < 44
        upper = round(area.height * (0.32 if reading else 0.56))
        if area.width < _NARROW:
            top, plan[panels.tabbed] = area.split_horizontal(upper)
            listed = self.pane is self.sessions and (self.sessions.rows or self.sessions.filter)
            plan[self.sessions], plan[self.timeline] = top.split_vertical(
                min(30, area.width // 2) if listed else 0
            )
        else:
            plan[self.sessions], rest = area.split_vertical(44 if area.width >= 150 else 32)
            if panels.wide:
                rest, plan[panels.side] = rest.split_vertical(-max(rest.width // 3, 52))
            plan[self.timeline], plan[panels.tabbed] = rest.split_horizontal(upper)
        if not (self.timeline.view or self.sessions.rows or self.sessions.filter):
            return {self.timeline: area}
        return plan

    def _widen(self, wide: bool) -> None:
        self.panels.resize(wide)
        if self.pane is self.panels.side and not wide:
            self.pane = self.panels.tabbed
            if self.active is self.panels.side:
                self.activate(self.pane)
        self.rearrange()

    def activate(self, widget: Canvas) -> None:
        if widget in self.panes and widget is not self.pane:
            self.follows_newest = False  # someone who goes into a session means to stay in it
        super().activate(widget)

    def cycle(self) -> Sequence[Canvas]:
        return self.panes if self.panels.wide else self.panes[:-1]

    @property
    def loading_for_keys(self) -> bool:
        unread = not self.investigator.overview.listing and not self.investigator.overview.trouble
        return unread or self.wanted != self._answered or self.panels.loading

    @property
    def in_motion(self) -> bool:
        """Whether something on screen changes with time."""
        view = self.timeline.view
        return (
            self.wanted != self._answered
            or self.panels.loading
            or bool(view and view.live and self.is_current)
        )

    def rearrange(self) -> None:
        if self.wanted != self._answered and time.monotonic() > self._opened_at + _SLOW_OPENING:
            self._show_no_session(f"Reading {self.wanted}…")
        self.panels.say_if_slow()
        super().rearrange()

    def tick(self) -> None:
        self._follow_newest()
        super().tick()

    def open(self, session_id: str, *, by_user: bool = True) -> None:
        if by_user:
            self.timeline.following = self.follows_newest = False
            self.origin = self.timeline.awaited_step = None
        self.wanted, self._opened_at = session_id, time.monotonic()
        follower = self.investigator.follower
        follower.want(session_id=session_id, opening=follower.request.opening + 1, panel=None, hurry=False)
        self.sessions.select(session_id)
        if session_id == self._answered:
            self.update_panels()
        self.investigator.animate_for_now()

    def visit(self, place: Place, origin: str | None) -> None:
        """Goes to a step; a jump from a panel leaves the keys with that panel."""
        view = self.timeline.view
        here = view if view and view.id == place.session_id and self.wanted == self._answered else None
        if not here:
            self.open(place.session_id)
            self.timeline.awaited_step = place.step
        if origin:
            self.origin = origin
            self.activate(self.timeline)
        if self.zoomed and self.pane is not self.timeline:  # the step would be out of sight
            self.zoomed, self.before_reading = False, None
            self.rearrange()
        if place.panel:
            self.panels.pick(place.panel)
        if here:
            self.go_to_step(here, place.step or _first_step(here), stay=not origin)

    def go_to_step(self, view: SessionView, step: int, *, stay: bool = False) -> None:
        """One that has not been read yet is gone to once it has."""
        if view.loading and step > view.summary.events:
            self.stop_following()
            self.timeline.awaited_step = step
        else:
            self.go_to(view.operation_at(step), stay=stay)

    def go_to(self, operation: Operation, *, stay: bool = False) -> None:
        self.timeline.awaited_step = None
        self.timeline.following = self.follows_newest = False
        self.timeline.go_to(operation)
        self.update_panels(stay=stay)

    def inspect(self) -> None:
        self.stop_following()
        self.panels.pick("detail")
        self.activate(self.panels.detail)

    def stop_following(self) -> None:
        self.timeline.following = self.follows_newest = False
        self.timeline.redraw()

    def update_panels(self, *, stay: bool = False) -> None:
        if self.wanted == self._answered or not self.timeline.view:
            self.panels.update(
                self.timeline.view, self.timeline.selected, self.timeline.selected_run, stay=stay
            )

    def _timeline_moved(self) -> None:
        self.follows_newest, self.seeking = False, None
        self.update_panels()

    def _show_no_session(self, why: str) -> None:
        self.timeline.why_empty = why
        if self.timeline.view or not self.panels.tabbed.tabs:
            self.timeline.take(None)
            self.panels.update(None, None)

    def show_file(self, head: Head | None, fresh: bool, trouble: ForensicsError | None) -> None:
        self.investigator.overview.take_file(head, fresh, trouble)
        if trouble:
            self.sessions.take(None)
            self._answered, self._known_seq = self.wanted, 0
            self._show_no_session(
                waiting_for(self.investigator.source)
                if isinstance(trouble, MissingFileError)
                else f"✗ {trouble}"
            )
            self.investigator.tick()

    def show_listing(self, listing: Listing, opening: str | None) -> None:
        app = self.investigator
        before = app.overview.listing
        app.overview.take_listing(listing)
        self.sessions.take(listing)
        if self._known_seq is None and opening and not self.wanted:
            newest = max(listing.rows, key=lambda row: row.last_seq, default=None)
            # On a busy file, following would at once take away the problem that was opened.
            if newest and newest.session_id != opening:
                self.timeline.following = not 0 <= clock.now() - (newest.ended_at or 0) < _DWELL_SECONDS * 2
        importing = app.source.mirror and app.source.mirror.status().loading
        if self._known_seq is None or importing or listing.last_seq < self._known_seq:
            self._known_seq = listing.last_seq
        if not self.wanted:
            self._show_no_session(
                waiting_for(self.investigator.source)
                if listing.progress.complete and not importing
                else "Reading…"
            )
            self._open_first([opening] if opening else [row.session_id for row in listing.rows])
        if (
            self.sessions.filter
            and before
            and before.last_seq != listing.last_seq
            and not app.lane("filter").job
        ):
            self.sessions.filter_by(self.sessions.filter, "")
        self._follow_newest()
        if before and self._answered:
            app.overview.tick()
        app.front.redraw_top_bar()
        if not before:
            self.rearrange()

    def _open_first(self, session_ids: list[str]) -> None:
        if session_ids:
            self.open(session_ids[0], by_user=False)
        self.rearrange()

    def _follow_newest(self) -> None:
        """While following, goes on to the session with the latest event once this one has gone quiet."""
        if not (self.follows_newest and self.timeline.following and self.sessions.rows):
            return
        self.sessions.unseen = 0
        newest, now = max(self.sessions.rows, key=lambda row: row.last_seq), time.monotonic()
        view = self.timeline.view
        busy = view and not view.over and now < self._grew_at + _DWELL_SECONDS
        free = self.is_active and self.active in self.panes and now > self._switched_at + _DWELL_SECONDS
        if (
            free
            and not busy
            and newest.last_seq > (self._known_seq or 0)
            and newest.session_id != self.wanted
        ):
            self._switched_at = now
            self.open(newest.session_id, by_user=False)

    def show_session(self, asked: str, view: SessionView | None) -> None:
        if asked != self.wanted:
            return
        timeline, before, self._answered = self.timeline, self.timeline.view, asked
        if view is None and asked != self._named:  # the file was replaced
            self.wanted = self._answered = None
            self.investigator.follower.want(session_id=None)
            self._show_no_session(f"{asked} is not in the file.")
            self._open_first([row.session_id for row in self.sessions.rows if row.session_id != asked])
            return
        if view is None:
            self._show_no_session(
                f"There is no session named {asked}. It opens here as soon as it is recorded."
            )
            self.rearrange()
            return
        same = before is not None and before.id == view.id
        if view.loading:
            self._place_while_loading(view, same)
        else:
            self._place(view, before if same else None)
        if not same:
            self.sessions.select(view.id)
        self.update_panels(stay=same and not timeline.following)
        timeline.redraw()
        if self.in_motion:
            self.investigator.animate_for_now()

    def _place(self, view: SessionView, before: SessionView | None) -> None:
        """A long session that nobody has moved in while it loaded now opens as a short one does."""
        timeline, resting, self._resting = self.timeline, self._resting, None
        unmoved = resting and timeline.selected and timeline.selected.step == resting[0]
        if before and resting and unmoved and not (timeline.following or timeline.matches):
            before, timeline.following = None, resting[1] and not timeline.awaited_step
        same = before is not None
        grew = before is not None and view.summary.events > before.summary.events
        news = view.summary.last_seq > (self._known_seq or 0) or (
            not view.over and view.summary.activity != "idle"
        )
        self._grew_at = time.monotonic() if grew or (news and not same) else self._grew_at
        timeline.take(view, folding=not same)
        if timeline.following and (grew if same else news):
            timeline.go_to_end()
        elif not same or timeline.awaited_step:
            timeline.go_to(view.operation_at(timeline.awaited_step or _first_step(view)))
        timeline.awaited_step = None

    def _place_while_loading(self, view: SessionView, same: bool) -> None:
        timeline, read = self.timeline, view.summary.events
        if same and (selected := timeline.selected) and selected.step > read and not timeline.following:
            timeline.awaited_step = selected.step  # it is being read again, as after a prune
        timeline.take(view)
        if not same:
            timeline.go_to(first := view.operation_at(_first_step(view)))
            self._resting, timeline.following = (first.step, timeline.following), False
        if timeline.awaited_step and timeline.awaited_step <= read:
            self._resting = None
            self.go_to_step(view, timeline.awaited_step)
        elif timeline.following:
            timeline.go_to_end()
        follower = self.investigator.follower
        follower.want(hurry=bool(timeline.awaited_step or timeline.following or follower.request.query))

    def show_move(self, asked: str, moved_to: str) -> None:
        if asked == self.wanted:
            self.open(moved_to, by_user=False)

    def show_panel(self, request: ViewRequest, page: Page) -> None:
        self.panels.take(request, page)

    def show_matches(self, matches: "Matches") -> None:
        timeline = self.timeline
        if not timeline.view or (matches.session_id, matches.query) != (
            timeline.view.id,
            self.investigator.follower.request.query,
        ):
            return
        timeline.take_matches(matches)
        if self.seeking:
            later = [at for at in matches.found if self.seeking.index <= at < timeline.view.count]
            first = min(later or (matches.found if matches.complete else ()), default=None)
            if first is not None and first < timeline.view.count:
                self.seeking = None
                timeline.go_to(timeline.view.operations[first])
        elif timeline.following:
            timeline.go_to_end()
        self.update_panels(stay=self.pane is self.panels.tabbed)
        timeline.redraw()


def _first_step(view: SessionView) -> int:
    """Where a session opens: on its likely cause, or else on what was asked."""
    if view.insight.cause:
        return view.insight.cause.step
    return next((each.step for each in view.operations[: min(view.count, 30)] if each.kind == "user"), 1)

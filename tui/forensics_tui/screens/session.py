"""What the keys do on the first screen."""

import importlib
from collections.abc import Callable
from functools import partialmethod
from typing import ClassVar

from agent_forensics.model.operations import Operation
from forensics_tui.keys import Key
from forensics_tui.screens import actions
from forensics_tui.screens.session_state import SessionState

_ROOMY = 100  # columns
_READ_WHOLE = ("chat", "changes", "claims")  # the panels that have a key to fill the screen with them


class SessionScreen(SessionState):
    SCOPES: ClassVar[tuple[str, ...]] = ("session",)

    def footer_label(self, key: Key) -> str:
        if not self.timeline.view and key.action not in ("help", "close", "cancel"):
            return ""
        if key.action == "next" and self.timeline.matches:
            return "next match"
        if key.action == "back":
            return "back" if self.origin or self.timeline.matches or self.pane is not self.sessions else ""
        if key.action in ("open_timeline", "search_all") and self.size.width < _ROOMY:
            return ""  # these can be guessed, and the room is needed for those that cannot
        if key.action in _READ_WHOLE and not self.panels.has_tab(key.action):
            return ""
        return key.footer

    async def go_back(self) -> None:
        app = self.investigator
        if self.pane in (self.panels.tabbed, self.panels.side):
            self.activate(self.timeline)
        elif self.origin:
            origin, self.origin = self.origin, None
            await app.show(origin, returning=True)
        elif app.follower.request.query:
            from forensics_tui.screens.session_search import set_query

            set_query(self, None)
        elif self.pane is self.timeline:
            self.activate(self.sessions)
        elif self.sessions.filter:
            self.sessions.filter_by(None)

    def action_open_timeline(self) -> None:
        self.activate(self.timeline)

    def action_inspect(self) -> None:
        self.inspect()

    def _seek(self, wanted: Callable[[Operation], object], direction: int, none: str) -> None:
        found, before = self.timeline.seek(wanted, direction), self.timeline.selected
        goes_round = found and before and (found.index - before.index) * direction <= 0
        if (goes_round or not found) and self.timeline.view and self.timeline.view.loading:
            self.investigator.say("No more in what has been read so far.")
        elif found:
            if self.pane is self.sessions:
                self.activate(self.timeline)
            self.go_to(found)
            if goes_round:
                self.investigator.say(
                    "That is the only one."
                    if found is before
                    else f"Went round to the {'start' if direction > 0 else 'end'}."
                )
        else:
            self.investigator.say(none)

    def _next(self, direction: int) -> None:
        if matches := self.timeline.matches:
            self._seek(
                lambda operation: operation.index in matches.found,
                direction,
                "Nothing matches in this session.",
            )
        elif view := self.timeline.view:
            flagged = {operation for operation in view.findings if view.counting(operation)}
            self._seek(flagged.__contains__, direction, "No findings in this session.")

    def _next_error(self, direction: int) -> None:
        self._seek(lambda operation: operation.failed, direction, "No call failed in this session.")

    action_next = partialmethod(_next, 1)
    action_previous = partialmethod(_next, -1)
    action_next_error = partialmethod(_next_error, 1)
    action_previous_error = partialmethod(_next_error, -1)

    def action_next_mark(self) -> None:
        if view := self.timeline.view:
            self._seek(view.insight.marks.__contains__, 1, "No notes or bookmarks in this session.")

    def action_next_session(self) -> None:
        self.sessions.action_down()

    def action_previous_session(self) -> None:
        self.sessions.action_up()

    def action_follow(self) -> None:
        timeline = self.timeline
        at_end = timeline.following and timeline.cursor == timeline.count - 1
        watching = at_end and (self.follows_newest or timeline.visibly_following)
        timeline.following = self.follows_newest = not watching
        if not watching:
            timeline.go_to_end()
            self.update_panels()
            self.tick()
        self.investigator.say(
            "Stopped following." if watching else "Following new events and sessions, until you move."
        )

    def action_why(self) -> None:
        self.stop_following()
        self.panels.pick("why")
        self.activate(self.panels.tabbed)

    def _panel(self, name: str) -> None:
        self.panels.pick(name)
        if self.pane in (self.panels.tabbed, self.panels.side) or self.zoomed:
            self.activate(self.panels.detail if name == "detail" else self.panels.tabbed)

    action_panel_detail = partialmethod(_panel, "detail")
    action_panel_why = partialmethod(_panel, "why")
    action_panel_failures = partialmethod(_panel, "failures")
    action_panel_guardrails = partialmethod(_panel, "guardrails")
    action_panel_drift = partialmethod(_panel, "drift")
    action_panel_agents = partialmethod(_panel, "agents")
    action_panel_chat = partialmethod(_panel, "chat")
    action_panel_claims = partialmethod(_panel, "claims")
    action_panel_changes = partialmethod(_panel, "changes")
    action_panel_context = partialmethod(_panel, "context")

    def _read_whole(self, name: str) -> None:
        """The same key again, or Esc, brings back the screen as it was."""
        if self.zoomed and self.before_reading and self.panels.open == name:
            self.action_zoom()
        elif self.timeline.view:
            self.stop_following()
            self.before_reading = self.before_reading or (self.pane, self.panels.open)
            self.zoomed = True
            self.panels.pick(name, from_start=True)
            self.activate(self.panels.tabbed)

    action_chat = partialmethod(_read_whole, "chat")
    action_changes = partialmethod(_read_whole, "changes")
    action_claims = partialmethod(_read_whole, "claims")

    def action_zoom(self) -> None:
        before, self.before_reading = self.before_reading, None
        super().action_zoom()
        if before and not self.zoomed:
            self.panels.pick(before[1])
            self.activate(before[0])

    def action_next_panel(self) -> None:
        self.panels.tabbed.step_tab(1)

    def action_previous_panel(self) -> None:
        self.panels.tabbed.step_tab(-1)

    def action_side_by_side(self) -> None:
        self.panels.toggle_diffs()

    def _with_step(self, name: str) -> None:
        """Runs a function of `session_steps` on the selected step."""
        if self.timeline.view and self.timeline.selected:
            self.stop_following()
            module = importlib.import_module("forensics_tui.screens.session_steps")
            getattr(module, name)(self, self.timeline.view, self.timeline.selected)

    action_note = partialmethod(_with_step, "note")
    action_bookmark = partialmethod(_with_step, "bookmark")
    action_rate_good = partialmethod(_with_step, "rate_good")
    action_rate_bad = partialmethod(_with_step, "rate_bad")
    action_draft_rule = partialmethod(_with_step, "draft_rule")
    action_triage = partialmethod(_with_step, "triage")
    action_go_to_step = partialmethod(_with_step, "go_to_step")

    def _find(self, *, filtering: bool) -> None:
        if self.timeline.view:
            from forensics_tui.screens.session_search import ask_in_session

            ask_in_session(self, filtering=filtering)

    action_find = partialmethod(_find, filtering=False)
    action_filter = partialmethod(_find, filtering=True)

    def action_filter_sessions(self) -> None:
        from forensics_tui.screens.session_search import ask_for_sessions

        ask_for_sessions(self)

    async def action_search_all(self) -> None:
        await self.investigator.show("search")

    def action_export(self) -> None:
        if self.wanted:
            actions.export(self, "session", self.wanted)
        else:
            self.investigator.say("There is no session to report on yet.")

    def action_export_as(self) -> None:
        if self.wanted:
            actions.export_as(self, "session", self.wanted)

    def action_make_case(self) -> None:
        if self.wanted:
            actions.make_case(self, self.wanted)

    def action_review(self) -> None:
        if self.wanted:
            actions.review(self, self.wanted)

    async def action_compare(self) -> None:
        if view := self.timeline.view:
            self.stop_following()
            (await self.investigator.show("compare")).begin(view.id)

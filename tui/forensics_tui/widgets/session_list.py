"""The list of sessions. The cursor stays on its session while others come and go."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, ClassVar

from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import money
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, fit, joined, shortened
from forensics_tui.reading.jobs import Job
from forensics_tui.views import PAGE, Listing
from forensics_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from agent_forensics.query.tree import Query
    from forensics_tui.reading.ranked import Filtered

_TALL = 16  # lines


class SessionList(Pane):
    SCOPES: ClassVar[tuple[str, ...]] = ("sessions", "pane")

    def __init__(self, chosen: Callable[[str], None], opened: Callable[[], None]) -> None:
        super().__init__("sessions")
        self._chosen, self._opened = chosen, opened
        self.listing: Listing | None = None
        self.rows: list[SessionSummary] = []
        self.selected: str | None = None
        self.filter: Query | None = None
        self._filtered: Filtered | None = None
        self.unseen = 0  # sessions that came in above the cursor
        self._to_end = False
        self._keeps_to_best = False  # the cursor keeps to the filter's best match, until the user moves it

    def take(self, listing: Listing | None) -> None:
        before, was_listed = self.listing, self._index() is not None
        self.listing, self.rows = listing, listing.rows if listing else []
        if ranks := self._ranks:
            self.rows = sorted(self.rows, key=lambda row: ranks.get(row.session_id, len(ranks)))
        if listing and before and before.progress.complete and listing.last_seq > before.last_seq:
            self.unseen += max(listing.total - before.total, 0)
        if self._to_end and listing and listing.whole:
            self._to_end = False
            super().action_bottom()
        elif self._keeps_to_best and self.rows and self.rows[0].session_id in ranks:
            self.rewind()
            self.go_to(self.rows[0].session_id)
        elif (index := self._index()) is not None:
            if was_listed:
                self.shift(index - self.cursor)
            else:
                self.put_cursor(index, centre=True)
        self._ask_for_enough()
        self.redraw()

    def select(self, session_id: str | None) -> None:
        """Moves the cursor to a session that was opened some other way."""
        self._keeps_to_best &= session_id == self.selected
        self.selected = session_id
        if (index := self._index()) is not None and index != self.cursor:
            self.put_cursor(index, centre=True)
        self._ask_for_enough()
        self.redraw()

    def go_to(self, session_id: str | None) -> None:
        """Opens a session, as moving the cursor to it would."""
        if session_id and session_id != self.selected:
            self.selected = session_id
            self.select(session_id)
            self._chosen(session_id)

    def filter_by(self, query: "Query | None", label: str = "Searching") -> None:
        """Lists only the sessions that match. Without a label, the list stays as it is until the end."""
        from forensics_tui.drawing.hits import finder
        from forensics_tui.reading.ranked import Filtered, filtered

        app, self.filter, self.finder = self.investigator, query, finder(query)
        self._keeps_to_best = bool(query and label)

        def show(found: Filtered | None) -> None:
            self._filtered = found
            app.follower.want(only=found.session_ids if found else None)
            self.take(self.listing)

        def work(job: Job) -> None:
            for found in filtered(job, query, meanwhile=bool(label)) if query else ():
                job.send(show, found)

        if query:
            app.lane("filter").start(label, work, lambda _: None)
        else:
            app.lane("filter").cancel()
            show(None)

    @property
    def _ranks(self) -> dict[str, int]:
        """Empty unless the list is in the order of a search."""
        by_worst = self.investigator.follower.request.order == "worst"
        return self._filtered.ranks if self._filtered and not by_worst else {}

    def _snippet(self, row: SessionSummary) -> str:
        return self._filtered.snippets.get(row.session_id, "") if self._filtered else ""

    def _index(self) -> int | None:
        if self.cursor < len(self.rows) and self.rows[self.cursor].session_id == self.selected:
            return self.cursor
        return next((at for at, row in enumerate(self.rows) if row.session_id == self.selected), None)

    def _ask_for_enough(self) -> None:
        follower, listing = self.investigator.follower, self.listing
        if not listing or self._to_end:
            return
        reach = max(self.cursor, self.last_in_view)
        if self.selected and self._index() is None and not self.filter:
            reach = len(self.rows) * 4 if not listing.whole else 0
        wanted = (reach // PAGE + 2) * PAGE if reach > PAGE // 2 else PAGE
        follower.want(rows=wanted)

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def has_selection(self) -> bool:
        return self._index() is not None

    def item_key(self, index: int) -> Hashable:
        row = self.rows[index]
        return (
            row.session_id,
            row.high,
            row.medium,
            row.low,
            row.activity,
            row.cost_usd,
            row.title,
            self._snippet(row),
            self._outcome(row),
            clock.age(row.ended_at),
        )

    def item(self, index: int, width: int) -> list[Line]:
        row = self.rows[index]
        snippet = self._snippet(row)
        return [*self._summary(row, width), *([(("  ", ""), (snippet, "muted"))] if snippet else [])]

    def _summary(self, row: SessionSummary, width: int) -> list[Line]:
        outcome = self._outcome(row)
        (sign, style), standing = signs.standing(row.verdict, outcome), _standing(row, outcome)
        # Where there is room, the title has a line to itself, and the id stands under it.
        two_lines = bool(row.title) and self.height >= _TALL
        columns: list[tuple[Span, int]] = (
            [(standing, len(standing[0]))] if width >= 28 and standing[0] else []
        )
        columns += [((money(row.cost_usd), "muted"), 7)] if width >= 38 and row.cost_usd is not None else []
        columns += [((clock.age(row.ended_at), "faint"), 4)] if width >= 28 or not row.title else []
        figures = [span for cell, size in columns for span in ((" ", ""), *fit([cell], size, right=True))]
        room = width - 2 - sum(size + 1 for _, size in columns)
        name = shortened(row.session_id, room)
        if two_lines:
            return [
                ((f"{sign} ", style), (row.title, "")),
                (("  ", ""), *fit([(name, "faint")], room), *figures),
            ]
        return [((f"{sign} ", style), *fit([(row.title or name, "")], room), *figures)]

    def _outcome(self, row: SessionSummary) -> str | None:
        return self.listing.outcomes.get(row.session_id) if self.listing else None

    def title(self) -> Line:
        worst = self.investigator.follower.request.order == "worst"
        return joined(
            [
                ("Sessions", "bold"),
                (f"& {self.filter.text}" if self.filter else "", "warn"),
                ("worst" if worst else "best" if self._ranks else "newest", "muted"),
            ]
        )

    def remark(self) -> Line:
        if not self.listing or not self.rows:
            return ()
        total = len(self.rows) if self.filter else self.listing.total
        more = "" if self.listing.progress.complete else "+"
        place = f"{self.cursor + 1:,} of " if self.has_selection else ""
        return joined(
            [
                (f"+{self.unseen:,} new" if self.unseen else "", "good bold"),
                (f"{place}{total:,}{more}", "muted"),
            ]
        )

    def empty(self) -> str:
        if self.filter:
            return f"No session matches. {self.investigator.keymap.first('back')} clears the filter."
        listing = self.investigator.overview.listing
        return "Reading…" if listing and not listing.progress.complete else "None yet."

    def selected_value(self) -> Any:
        return self.rows[self.cursor].session_id

    def moved(self) -> None:
        if self.rows:
            self._to_end = self._keeps_to_best = False
            self.selected = self.rows[self.cursor].session_id
            self.unseen = min(self.unseen, self.cursor)
            self._ask_for_enough()
            self._chosen(self.selected)

    def scrolled(self) -> None:
        self._ask_for_enough()

    def activate(self) -> None:
        self._opened()

    def action_bottom(self) -> None:
        super().action_bottom()
        if self.listing and not self.listing.whole:
            self._to_end = True
            self.investigator.follower.want(rows=-1)

    def action_order(self) -> None:
        follower = self.investigator.follower
        follower.want(order="worst" if follower.request.order == "newest" else "newest")
        self.unseen = 0


def _standing(row: SessionSummary, outcome: str | None) -> Span:
    if row.high:
        return f"{min(row.high, 99)} HIGH", "bad"
    if row.medium:
        return f"{min(row.medium, 999)} MED", "warn"
    if row.activity != "idle":
        return row.activity, signs.VERDICTS[row.activity][1]
    if outcome:
        return outcome, signs.OUTCOMES[outcome][1]
    return f"{min(row.low, 999)} LOW" if row.low else "", "faint"

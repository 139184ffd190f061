"""The timeline: one row for each operation, under the session's verdict."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import plural
from forensics_tui import clock
from forensics_tui.drawing.heading import session_heading, session_title
from forensics_tui.drawing.lines import Line, Span, cut, joined, width_of
from forensics_tui.drawing.timeline import Columns, Shown, columns_for, row_line
from forensics_tui.views import SessionView
from forensics_tui.widgets.outline import Outline, position
from forensics_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from forensics_tui.reading.matches import Matches

_DEEPEST = 8  # levels of guides
_WINDOW = 200  # rows that share one waterfall scale


class Timeline(Pane):
    SCOPES: ClassVar[tuple[str, ...]] = ("timeline", "pane")

    def __init__(self, moved: Callable[[], None], opened: Callable[[], None]) -> None:
        super().__init__("timeline")
        self._moved, self._opened = moved, opened
        self.view: SessionView | None = None
        self.why_empty = ""  # what to say while there is no session
        self.following = False
        self.awaited_step: int | None = None  # to go to as soon as it has been read
        self.matches: Matches | None = None
        self.filtering = False
        self._outline = Outline()
        self._rows: list[Operation] = []
        self._seen = 0  # operations that there were when the user last looked at the end
        self._columns: dict[int, Columns] = {}
        self._folded_findings: dict[Operation, list[Finding]] | None = None

    @property
    def selected(self) -> Operation | None:
        return self._rows[self.cursor] if self.cursor < len(self._rows) else None

    @property
    def selected_run(self) -> Sequence[Operation]:
        """The reads that the selected row stands for, if it is a folded run of them."""
        return self._run_at(self.selected) if self.selected else ()

    @property
    def count(self) -> int:
        return len(self._rows)

    @property
    def visibly_following(self) -> bool:
        """On a quiet file, following is only a readiness, and is not worth a word."""
        return bool(self.following and self.view and (self.investigator.overview.rate or not self.view.over))

    def take(self, view: SessionView | None, *, folding: bool = False) -> None:
        """A later state of the same session leaves the cursor on its operation."""
        before, selected = self.view, self.selected
        self.view = view
        fresh = not (view and before and view.operations is before.operations)
        if fresh:
            self._outline = Outline()
            if not (view and before and view.id == before.id):
                self.rewind()
                self.matches, self._seen, selected = None, view.count if view else 0, None
            elif selected:  # read again, as after a prune
                selected = view.operation_at(selected.step)
        if view:
            self._outline.grow(view.operations, view.count, view.late_parents)
            # Rows are not taken away from under someone who is reading them.
            self._outline.take_runs(view.insight.runs, folding=folding or fresh or self.following)
            if view.loading or (before and before.loading):
                self._seen = view.count
        self._list_rows(selected)

    def take_matches(self, matches: "Matches | None") -> None:
        self.matches = matches
        self._list_rows(self.selected)

    def _list_rows(self, selected: Operation | None) -> None:
        view, self._rows = self.view, self._outline.rows
        if view and self.filtering and self.matches:
            self._rows = [view.operations[at] for at in sorted(self.matches.found) if at < view.count]
        self.forget()
        if selected and selected is not self.selected:
            try:
                self.shift(position(self._rows, selected) - self.cursor)
            except ValueError:
                shown = self._outline.shown_for(selected)
                self.put_cursor(
                    next((at for at, row in enumerate(self._rows) if row.index >= shown.index), 0)
                )
        self.cursor = max(min(self.cursor, self.count - 1), 0)

    def forget(self) -> None:
        super().forget()
        self._columns, self._folded_findings = {}, None

    def go_to(self, operation: Operation) -> None:
        """Unfolds, or stops filtering, as needed."""
        run = [operation] if operation in self._outline.runs else []
        self._outline.fold([*run, *self._outline.holders(operation)], False)
        if self.matches and operation.index not in self.matches.found:
            self.filtering = False
        self._list_rows(None)
        self.put_cursor(position(self._rows, operation), centre=True)

    def go_to_end(self) -> None:
        self._seen = self.view.count if self.view else 0
        self.put_cursor(self.count - 1)

    def seek(
        self, wanted: Callable[[Operation], object], direction: int, *, here: bool = False
    ) -> Operation | None:
        """The next operation that passes a test, round the end if need be, and folded or not."""
        if not self.view:
            return None
        operations, count = self.view.operations, self.view.count
        start = (self.selected.index if self.selected else 0) + (0 if here else direction)
        order = (
            chain(range(start, count), range(start))
            if direction > 0
            else chain(range(start, -1, -1), range(count - 1, start, -1))
        )
        return next(filter(wanted, map(operations.__getitem__, order)), None)

    def item_key(self, index: int) -> Hashable:
        operation = self._rows[index]
        live = operation.status == "running" and self.view and self.view.live
        return operation, clock.now() // 0.1 if live else 0

    def item(self, index: int, width: int) -> list[Line]:
        assert self.view
        operation, page = self._rows[index], index // _WINDOW
        if page not in self._columns:
            self._columns[page] = self._measure(self.view, page, width)
        run = self._run_at(operation)
        shown = Shown(operation, self._tree(operation), run, self._findings_at(self.view, operation))
        line = row_line(self.view, shown, self._columns[page], width)
        found = self.matches.found if self.matches and not self.filtering else ()
        if any(each.index in found for each in run or [operation]):
            line = ((line[0][0][:-1], "match"), (" ", ""), *line[1:])  # the match may be out of sight
        return [line]

    def _run_at(self, operation: Operation) -> Sequence[Operation]:
        outline = self._outline
        return (
            outline.runs.get(operation, ())
            if self._rows is outline.rows and operation in outline.folded
            else ()
        )

    def _findings_at(self, view: SessionView, operation: Operation) -> list[Finding]:
        """A folded row answers for all that is inside it."""
        if operation not in self._outline.folded:
            return view.counting(operation)
        if self._folded_findings is None:
            self._folded_findings = {}
            for flagged in view.findings:
                self._folded_findings.setdefault(self._outline.shown_for(flagged), []).extend(
                    view.counting(flagged)
                )
        return self._folded_findings.get(operation, [])

    def _measure(self, view: SessionView, page: int, width: int) -> Columns:
        """A long session is scaled a stretch at a time, or every bar would be a dot."""
        rows = self._rows[page * _WINDOW : (page + 1) * _WINDOW]
        live = view.live
        timed = live or any(row.duration_ms is not None for row in chain(rows, self._rows[:_WINDOW]))
        first, last = view.summary.started_at, view.summary.ended_at
        if len(self._rows) > _WINDOW:
            first, last = rows[0].started_at, rows[-1].started_at
            last = last and last + (rows[-1].duration_ms or 0) / 1000
        if live and last and (page + 1) * _WINDOW >= len(self._rows):
            last = max(last, clock.now())
        return columns_for(view, width, (first, last) if first and last else None, timed)

    def _tree(self, operation: Operation) -> str:
        outline = self._outline
        if self._rows is not outline.rows or not (outline.parents or outline.turns or outline.runs):
            return ""
        above = outline.ancestors(operation, _DEEPEST)
        guides = ["  " if outline.is_last(parent) else "│ " for parent in reversed(above[:-1])]
        guides += ["└ " if outline.is_last(operation) else "├ "] if above else []
        if outline.folds(operation):
            guides.append("▸ " if operation in outline.folded else "▾ ")
        return "".join(guides) or "  "

    def title(self) -> Line:
        return session_title(self.view, self.columns - 6) if self.view else (("Timeline", "bold"),)

    def heading(self, width: int) -> list[Line]:
        changes = self.investigator.keymap.first("changes")
        return session_heading(self.view, width, self.height, changes) if self.view else []

    def remark(self) -> Line:
        if not self.view:
            return ()
        facts: list[Span] = []
        if matches := self.matches:
            found = f"{len(matches.found):,} {'match' if len(matches.found) == 1 else 'matches'}"
            query = cut(
                [(f"{'&' if self.filtering else '/'} {matches.query.text}", "warn")], self.columns // 3
            )
            facts += [*query, (found if matches.complete else f"{found} so far", "warn")]
        if self.view.loading and (self.awaited_step or self.following):
            facts.append((f"on the way to step {self.awaited_step or self.view.steps:,}", "accent"))
        elif self.visibly_following:
            facts.append(("● following", "good"))
        elif unseen := self.view.count - self._seen:
            facts.append((f"+{unseen:,} new", "good bold"))
        if selected := self.selected:
            facts.append((f"step {selected.step:,} of {self.view.steps:,}", "muted"))
        if self.view.summary.title:  # otherwise the id stands at the top
            facts[:0] = cut([(self.view.id, "muted")], self.columns - width_of(joined(facts)) - 9)
        return joined(facts)

    def empty(self) -> str:
        if not self.view:
            return self.why_empty
        if self.matches and not self.matches.complete:
            return "No match so far."
        back = self.investigator.keymap.first("back")
        return f"None of {plural(self.view.count, 'operation')} matches. {back} clears the filter."

    def selected_value(self) -> Any:
        operation = self._rows[self.cursor]
        start, end = operation.start, operation.end
        record = {
            "session_id": start.session_id,
            "step": operation.step,
            "event_id": start.event_id,
            "timestamp": start.timestamp,
            "agent": operation.agent,
            "kind": operation.kind,
            "name": operation.name,
            "status": operation.status,
            "duration_ms": operation.duration_ms,
            "omitted": operation.omitted,
            "input": operation.input,
            "output": operation.output,
            "error": operation.detail("error"),
            "reasoning": start.reasoning or (end and end.reasoning),
        }
        return {key: value for key, value in record.items() if value not in (None, "")}

    def moved(self) -> None:
        if self.view and self.cursor == self.count - 1:
            self._seen = self.view.count
        self.following, self.awaited_step = False, None
        self._moved()

    def scrolled(self) -> None:
        self.following = False

    def activate(self) -> None:
        self._opened()

    def action_bottom(self) -> None:
        super().action_bottom()
        self.following = bool(self.view and not self.view.over)
        self.redraw()

    def _fold(self, operations: list[Operation], folded: bool) -> None:
        self._outline.fold(operations, folded)
        self._refolded()

    def _refolded(self) -> None:
        selected = self.selected
        self._list_rows(selected and self._outline.shown_for(selected) if not self.filtering else selected)
        self._go(self.cursor)

    def action_toggle_fold(self) -> None:
        if selected := self.selected:
            self._fold([selected], selected not in self._outline.folded)

    def action_fold(self) -> None:
        outline, selected = self._outline, self.selected
        if selected and outline.folds(selected) and selected not in outline.folded:
            self._fold([selected], True)
        elif selected and (holder := next(outline.holders(selected), None)):
            self.go_to(holder)
            self.moved()
        else:
            self.host.action_previous_pane()

    def action_unfold(self) -> None:
        if selected := self.selected:
            self._fold([selected], False)

    def action_fold_all(self) -> None:
        self._outline.fold_all()
        self._refolded()

    def action_unfold_all(self) -> None:
        self._fold(list(self._outline.folded), False)

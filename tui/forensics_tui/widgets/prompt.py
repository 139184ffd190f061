"""The box in which a query or a note is typed: its title, its completions, and what is wrong with it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import msgspec
from textual.widget import Widget

from forensics_tui.drawing.lines import Line, Span, fit, joined, wrap
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.frame import framed

if TYPE_CHECKING:
    from forensics_tui.widgets.line_field import LineField
    from forensics_tui.widgets.text_field import TextField


class Offer(msgspec.Struct, frozen=True):
    """Text that Tab puts in place of `text[start:end]`."""

    text: str
    start: int
    end: int

    def applied_to(self, text: str) -> str:
        return text[: self.start] + self.text + text[self.end :]


class Question(msgspec.Struct):
    """What is being asked, and who hears of the answer."""

    title: str
    submit: Callable[[str], None]
    text: str = ""
    hint: str = ""
    changed: Callable[[str], None] = lambda _: None
    cancel: Callable[[], None] = lambda: None
    offers: Callable[[str, int], list[Offer]] = lambda *_: []
    history: list[str] = []
    selected: bool = False  # so that typing replaces `text`
    multiline: bool = False  # the answer wraps, and keeps the line breaks that are pasted into it


class Prompt(Canvas):
    """The editing is done by one of Textual's fields, which it mounts when it is first asked a question."""

    SCOPES: ClassVar[tuple[str, ...]] = ("prompt",)
    DEFAULT_CSS = "Prompt > Widget { margin: 1 2 0 2; }"

    def __init__(self) -> None:
        super().__init__("prompt")
        self.question = Question("", lambda _: None)
        self.field: LineField | TextField | None = None
        self._fields: dict[bool, LineField | TextField] = {}
        self.text, self.at, self.fault = "", 0, ""
        self._offers: list[Offer] = []
        self._cycle: tuple[str, int] | None = None  # the text before the first Tab, and the offer taken

    @property
    def is_modal(self) -> bool:
        """While one types, no key goes on to the screen or the app."""
        return True

    @property
    def focus_target(self) -> Widget:
        return self.field or self

    def ask(self, question: Question) -> None:
        if question.multiline not in self._fields:
            self._fields[question.multiline] = self._new_field(question)
            self.mount(self._fields[question.multiline])
        self.question, self.field = question, self._fields[question.multiline]
        for field in self._fields.values():
            field.display = field is self.field
        self.text, self.at, self._offers, self._cycle = question.text, len(question.text), [], None
        self.field.put(self.text, self.at)
        if question.selected:
            self.field.select_all()
        self._show_fault("")

    def _new_field(self, question: Question) -> "LineField | TextField":
        if question.multiline:
            from forensics_tui.widgets.text_field import TextField

            return TextField(self._edited, self.host.rearrange)
        from forensics_tui.widgets.line_field import LineField

        return LineField(self._edited, self._suggestion)

    def set_text(self, text: str, at: int | None = None) -> None:
        at = len(text) if at is None else at
        if self.field:
            self.field.put(text, at)
        self._take(text, at)

    def _edited(self) -> None:
        """Takes up what the user has done in the field."""
        if self.field and (typed := self.field.typed()) != (self.text, self.at):
            self._cycle = None
            self._take(*typed)

    def _take(self, text: str, at: int) -> None:
        changed, self.text, self.at = text != self.text, text, at
        if changed:
            self._show_fault("")
            self.question.changed(text)
        self.offer()

    def complain(self, fault: str, start: int = 0, end: int = 0) -> None:
        """Says what is wrong, and underlines where."""
        self._show_fault(fault, start, end)
        self.host.rearrange()

    def _show_fault(self, fault: str, start: int = 0, end: int = 0) -> None:
        self.fault = fault
        if self.field:
            self.field.mark_fault(self.investigator.palette.style("removed"), start, end)

    def offer(self) -> None:
        """Looks for completions."""
        if not self._cycle:
            self._offers = self.question.offers(self.text, self.at)
        self.host.rearrange()

    def _suggestion(self) -> str | None:
        self._edited()
        whole = self._offers[0].applied_to(self.text) if self.offering and not self._cycle else ""
        return whole if whole.startswith(self.text) and whole.isprintable() else None

    def drop_offers(self) -> None:
        self._offers, self._cycle = [], None
        self.host.rearrange()

    def action_submit(self) -> None:
        question = self.question
        if self.text.strip() and not self.fault:
            question.history[:] = [*(old for old in question.history if old != self.text), self.text]
        question.submit(self.text)

    def action_cancel(self) -> None:
        self.question.cancel()
        self.host.prompt_cancelled()

    def action_leave(self) -> None:
        self.host.prompt_left()

    def action_complete(self) -> None:
        if not self._offers:
            self.action_leave()
            return
        text, taken = self._cycle or (self.text, -1)
        taken = (taken + 1) % len(self._offers)
        offer = self._offers[taken]
        self._cycle = (text, taken) if len(self._offers) > 1 else None
        self.set_text(offer.applied_to(text), offer.start + len(offer.text))

    def action_recall(self) -> None:
        if history := self.question.history:
            self._cycle = None
            self.set_text(history[history.index(self.text) - 1 if self.text in history else -1])

    def on_click(self) -> None:
        self.host.clicked(self)

    @property
    def _field_height(self) -> int:
        return self.field.rows if self.field else 1

    def height_at(self, columns: int) -> int:
        return self._field_height + len(self._advice(max(columns - 4, 4))) + 2

    def draw(self) -> list[Line]:
        if self.columns < 8 or self.height < 3:
            return []
        lines = [*[()] * self._field_height, *self._advice(self.columns - 4)]
        body = [fit(((" ", ""), *line), self.columns - 2) for line in lines]
        title = ((self.question.title, "bold"),)
        return framed(body[: self.height - 2], self.columns, title, (), focused=self.active)

    @property
    def offering(self) -> bool:
        """Whether the completions are on screen, which takes the start of a word."""
        return bool(self._offers and self.active and (self._cycle or self.text[: self.at][-1:].strip()))

    def _advice(self, width: int) -> list[Line]:
        if self.offering:
            taken = self._cycle[1] if self._cycle else -1
            names: list[Span] = [
                (o.text, "tab" if at == taken else "accent") for at, o in enumerate(self._offers)
            ]
            complete = self.investigator.keymap.first("complete")
            return [((f"{complete} ", "faint"), *joined(names[max(taken - 2, 0) :], "  "))]
        if self.fault:
            return wrap([(self.fault, "bad")], width, (("✗ ", "bad"),))[:7]
        return [((self.question.hint, "faint"),)] if self.question.hint and self.active else []

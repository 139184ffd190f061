"""Where queries and notes are typed. It takes keys in the order they come, even when they come in a burst."""

import re
from collections.abc import Callable
from typing import ClassVar

import msgspec
from rich.cells import chop_cells

from forensics_tui.drawing.lines import Line, Span, fit, inert, joined, wrap
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.frame import framed

_LONGEST = 20_000
_MOST_LINES = 8


class Offer(msgspec.Struct, frozen=True):
    """Text that Tab puts in place of `text[start:end]`."""

    text: str
    start: int
    end: int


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


class Prompt(Canvas):
    """Edits as a shell does: arrows, Home, End, Ctrl+A, E, U, K and W."""

    SCOPES: ClassVar[tuple[str, ...]] = ("prompt",)

    def __init__(self, id: str = "prompt") -> None:
        super().__init__(id)
        self.question: Question | None = None
        self.text, self.at = "", 0
        self.fault = ""
        self._fault_span = (0, 0)
        self._offers: list[Offer] = []
        self._cycle: tuple[str, int] | None = None  # the text before the first Tab, and the offer taken

    def ask(self, question: Question) -> None:
        self.question, self.text, self.at = question, question.text, len(question.text)
        self.fault, self._offers, self._cycle = "", [], None

    def complain(self, fault: str, start: int = 0, end: int = 0) -> None:
        """Says what is wrong, and underlines where."""
        self.fault, self._fault_span = fault, (start, end)
        self.host.rearrange()

    def offer(self) -> None:
        """Looks for completions."""
        if self.question and not self._cycle:
            self._offers = self.question.offers(self.text, self.at)
            self.host.rearrange()

    @property
    def offering(self) -> bool:
        return bool(self._offers)

    def drop_offers(self) -> None:
        self._offers, self._cycle = [], None
        self.host.rearrange()

    def set_text(self, text: str, at: int | None = None) -> None:
        changed = text != self.text
        self.text = text[:_LONGEST]
        self.at = min(max(len(text) if at is None else at, 0), len(self.text))
        if changed and self.question:
            self.fault = ""
            self.question.changed(self.text)
        self.offer()
        self.host.rearrange()

    def insert(self, typed: str) -> None:
        typed = "\n".join(map(inert, typed.splitlines() if len(typed) > 1 else [typed]))
        self._cycle = None
        self.set_text(self.text[: self.at] + typed + self.text[self.at :], self.at + len(typed))

    def edit(self, key: str) -> None:
        """Takes a key that is neither a character nor in the key table."""
        text, at = self.text, self.at
        word = len(re.sub(r"\S*\s*$", "", text[max(at - 200, 0) : at])) + max(at - 200, 0)
        after = at + len(re.split(r"(?<=\S)\s", text[at:], maxsplit=1)[0])
        moves = {
            "left": at - 1, "right": at + 1, "home": 0, "ctrl+a": 0, "end": len(text), "ctrl+e": len(text),
            "ctrl+left": word, "ctrl+right": after,
        }  # fmt: skip
        cuts = {
            "backspace": (max(at - 1, 0), at),
            "delete": (at, at + 1),
            "ctrl+d": (at, at + 1),
            "ctrl+u": (0, at),
            "ctrl+k": (at, len(text)),
            "ctrl+w": (word, at),
        }
        self._cycle = None
        if key in moves:
            self.set_text(text, moves[key])
        elif key in cuts:
            start, end = cuts[key]
            self.set_text(text[:start] + text[end:], start)

    def action_submit(self) -> None:
        if question := self.question:
            if self.text.strip() and not self.fault:
                question.history[:] = [*(old for old in question.history if old != self.text), self.text]
            question.submit(self.text)

    def action_cancel(self) -> None:
        if question := self.question:
            question.cancel()
            self.host.prompt_cancelled()

    def action_leave(self) -> None:
        self.host.prompt_left()

    def action_complete(self) -> None:
        if not self._offers:
            self.host.prompt_left()
            return
        text, taken = self._cycle or (self.text, -1)
        taken = (taken + 1) % len(self._offers)
        offer = self._offers[taken]
        self._cycle = (text, taken) if len(self._offers) > 1 else None
        self.set_text(text[: offer.start] + offer.text + text[offer.end :], offer.start + len(offer.text))

    def action_recall(self) -> None:
        if history := self.question.history if self.question else []:
            self._cycle = None
            self.set_text(history[history.index(self.text) - 1 if self.text in history else -1])

    def on_click(self) -> None:
        self.host.clicked(self)

    def height_at(self, columns: int) -> int:
        return len(self._body(max(columns - 4, 4))) + 2

    def draw(self) -> list[Line]:
        if not self.question or self.columns < 8 or self.height < 3:
            return []
        body = [fit(((" ", ""), *line), self.columns - 2) for line in self._body(self.columns - 4)]
        title = ((self.question.title, "bold"),)
        return framed(body[: self.height - 2], self.columns, title, (), focused=self.active)

    def _body(self, width: int) -> list[Line]:
        lines: list[tuple[str, int]] = []
        start = caret_line = 0
        for paragraph in self.text.split("\n"):
            for part in chop_cells(paragraph + " ", width):  # the space is for the caret to stand on
                if start <= self.at:
                    caret_line = len(lines)
                lines.append((part, start))
                start += len(part)
        first = max(caret_line - _MOST_LINES + 1, 0)
        return [self._styled(*line) for line in lines[first : first + _MOST_LINES]] + self._advice(width)

    def _styled(self, part: str, start: int) -> Line:
        wrong = range(*self._fault_span) if self.fault else ()
        return tuple(
            (character, "brand" if at == self.at and self.active else "removed" if at in wrong else "")
            for at, character in enumerate(part, start)
        )

    def _advice(self, width: int) -> list[Line]:
        if self._offers and self.active and (self._cycle or self.text[: self.at][-1:].strip()):
            taken = self._cycle[1] if self._cycle else -1
            names: list[Span] = [
                (o.text, "tab" if at == taken else "accent") for at, o in enumerate(self._offers)
            ]
            return [(("Tab ", "faint"), *joined(names[max(taken - 2, 0) :], "  "))]
        if self.fault:
            return wrap([(self.fault, "bad")], width, (("✗ ", "bad"),))[:7]
        hint = self.question.hint if self.question and self.active else ""
        return [((hint, "faint"),)] if hint else []

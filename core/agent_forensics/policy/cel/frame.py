"""What an expression runs in, and the two ways in which it can fail to give an answer."""

from collections.abc import Callable
from typing import Any


class UndecidedError(Exception):
    """The data does not allow an answer. The message says why."""


class RunawayError(Exception):
    """The expression has used up the work that it was allowed."""


class Record(dict[str, Any]):
    """An object of the host's, whose fields are worked out by `__missing__` when they are first read."""

    __slots__ = ()


class Frame:
    """One expression's state over a series of subjects."""

    __slots__ = ("allowance", "bound", "host", "memos", "named", "proof", "spent", "subject")

    def __init__(self, host: Any, allowance: int = 0) -> None:
        self.host = host
        self.allowance = allowance  # counted in items visited, so that every machine stops at the same place
        self.spent = 0
        self.subject = Record()
        self.bound: dict[object, Any] = {}  # the variable of each macro
        self.named: dict[str, Any] = {}  # the definitions that were worked out for this subject
        self.memos: dict[object, Any] = {}
        self.proof: list[Record] = []  # the records that the answer rests on

    def turn_to(self, subject: Record, allowance: int) -> None:
        """`allowance` is for this subject and all before it."""
        self.subject, self.named, self.proof, self.allowance = subject, {}, [], allowance

    def spend(self, work: int) -> None:
        self.spent += work
        if self.spent > self.allowance:
            raise RunawayError


Code = Callable[[Frame], Any]

"""A trait, and the traits of one session."""

from typing import Literal, NamedTuple, cast

import msgspec

Kind = Literal[
    "prompt",
    "slot",
    "model",
    "tag",
    "user",
    "agent",
    "source",
    "tool",
    "command",
    "argument",
    "error",
    "finding",
]

_BETWEEN = "\x1f"
_MOST = 2000  # traits of one session
_MOST_NUMBERS = 16  # of one argument in one session, apart from new extremes


class Trait(NamedTuple):
    """Such as `("argument", "issue_refund", "currency", "EUR")`. Parts that do not apply are empty."""

    kind: Kind
    owner: str = ""  # the tool, model, agent, user or source
    name: str = ""  # of the argument, tag or type of finding
    value: str = ""

    @classmethod
    def from_key(cls, key: str) -> "Trait":
        kind, *rest = key.split(_BETWEEN, 3)
        return cls(cast(Kind, kind), *rest)


def key_of(kind: Kind, owner: str = "", name: str = "", value: str = "") -> str:
    """A trait as one string, which is how it is stored and counted."""
    return _BETWEEN.join((kind, owner, name, value))


class SessionTraits(msgspec.Struct, array_like=True, gc=False):
    """Each trait comes with the first step that shows it."""

    steps: dict[str, int] = {}
    numbers: dict[str, dict[float, int]] = {}  # by the key of a trait that has no value
    call_ms: float | None = None  # the measured time of its model and tool calls
    erred: bool = False
    lacks_prompts: bool = False  # content was sampled out or removed, so it may have had more
    lacks_content: bool = False

    def add(self, key: str, step: int) -> None:
        if len(self.steps) < _MOST:
            self.steps.setdefault(key, step)

    def add_number(self, key: str, number: float, step: int) -> None:
        if key in self.numbers or len(self.numbers) < _MOST:
            known = self.numbers.setdefault(key, {})
            known.setdefault(number, step)
            if len(known) > _MOST_NUMBERS:
                del known[sorted(known)[_MOST_NUMBERS // 2]]

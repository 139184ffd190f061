"""Labels: the tags and scores of a session. They are ledger entries, so analysis never sees them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import msgspec

from agent_forensics.model.events import Event
from agent_forensics.model.records import decode_body
from agent_forensics.store import ledger
from agent_forensics.store.contents import inflate
from agent_forensics.store.lists import EACH_NAME, listed
from agent_forensics.store.reader import Reader

Score = bool | int | float
Outcome = Literal["good", "bad"]

_WORDS = {
    **dict.fromkeys(("true", "yes", "good", "pass", "passed", "correct", "👍"), True),
    **dict.fromkeys(("false", "no", "bad", "fail", "failed", "incorrect", "👎"), False),
}


@dataclass(slots=True)
class Labels:
    """The latest value of each of a session's tags and scores."""

    tags: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Score] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)  # by the score's name

    @property
    def outcome(self) -> Outcome | None:
        """Only true-or-false scores count, since nothing says which numbers are good."""
        outcome: Outcome | None = None
        for value in self.scores.values():
            if value is False:
                return "bad"
            if value is True:
                outcome = "good"
        return outcome

    def summary(self) -> str:
        """All of them in one line, scores first."""
        named = (*self.scores.items(), *self.tags.items())
        return " · ".join(f"{name}={tag_text(value)[:80]}" for name, value in named[:40])


class LabelEntry(msgspec.Struct, gc=False):
    """The fields of a ledger entry that say what it sets."""

    session_id: str
    event_type: str
    input_data: Any


def score_value(value: Any) -> Score | None:
    """True, false or a finite number, also if spelled as text or held by NumPy. None for anything else."""
    with suppress(TypeError, ValueError, OverflowError):
        if hasattr(value, "item"):
            value = value.item()
        if isinstance(value, str) and (word := value.strip().lower()) in _WORDS:
            return _WORDS[word]
        if isinstance(value, bool):
            return value
        if math.isfinite(number := float(value)):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return None


def tag_text(value: Any) -> str:
    """A tag's value as it is shown and searched: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def score_entry(session_id: str, name: str, value: Score, comment: Any = None) -> Event:
    """The entry that sets a score. Its name is content too, so that it can be erased."""
    data = {"score": name, "result": value} | ({} if comment in (None, "") else {"comment": comment})
    return ledger.entry(ledger.SCORE, ledger.SCORE, session_id, data)


def tags_entry(session_id: str, tags: Mapping[str, Any]) -> Event:
    """The entry that sets some tags, and leaves the session's others as they are."""
    return ledger.entry(ledger.TAGS, ledger.TAGS, session_id, {"tags": dict(tags)})


def stored_labels(reader: Reader, session_ids: Collection[str] | None) -> list[LabelEntry]:
    """The entries of some sessions, or of all. Whole events would take four times as long to make."""
    rows, parameters = "events WHERE", []
    if session_ids is not None:
        rows = f"({EACH_NAME}) CROSS JOIN events INDEXED BY events_by_session WHERE session_id = name AND"
        parameters = [listed(session_ids)]
    sql = f"""SELECT session_id, event_type, body FROM {rows} ledger = 1 AND body IS NOT NULL
              AND event_type IN (?, ?) ORDER BY seq"""
    with reader.snapshot() as connection:
        found = connection.execute(sql, (*parameters, ledger.SCORE, ledger.TAGS))
        read = lru_cache(maxsize=1024)(lambda body: decode_body(inflate(body)).input)  # most say the same
        return [LabelEntry(key, kind, read(body)) for key, kind, body in found]


def labels_in(entries: Iterable[Event | LabelEntry]) -> defaultdict[str, Labels]:
    """Labels by session, from ledger entries in order. An erased entry says nothing."""
    found: defaultdict[str, Labels] = defaultdict(Labels)
    for entry in entries:
        data = entry.input_data if isinstance(entry.input_data, dict) else {}
        if entry.event_type == ledger.TAGS and isinstance(data.get("tags"), dict):
            found[entry.session_id].tags.update(data["tags"])
        elif entry.event_type == ledger.SCORE and isinstance(data.get("result"), (int, float)):
            labels, name = found[entry.session_id], str(data.get("score"))
            labels.scores[name], labels.comments[name] = data["result"], str(data.get("comment", ""))
    return found

"""Two sessions side by side, aligned so that one extra step does not shift the rest."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.comparable import Run, share_a_key
from agent_forensics.model.alignment import align
from agent_forensics.model.operations import Operation

PairType = Literal["same", "diverged", "extra_in_replay", "missing_in_replay"]
Progress = Callable[[int, int], None]

_ALWAYS_KEPT = ("operation", "agent", "status")
# Steps are paired where all is equal; in between by arguments, then by name, and last by kind. Model calls
# all have one name, so they wait until the steps that say more are paired.
_LIKENESS: tuple[Callable[[Run, int], Hashable], ...] = (
    lambda run, at: run.digests[at],
    lambda run, at: (_telling_name(run, at), run.key("", run.facts[at].get("input"))),
    lambda run, at: _telling_name(run, at),
    lambda run, at: run.facts[at]["operation"],
    lambda run, at: run.operations[at].kind,
)


@dataclass(slots=True)
class Change:
    """One thing that differs, such as "status", "prompt" or "input.amount". A missing value is None."""

    field: str
    before: Any
    after: Any


@dataclass(slots=True)
class Pair:
    """One row of the comparison."""

    original: Operation | None
    replay: Operation | None
    type: PairType
    changes: list[Change]


@dataclass(slots=True)
class Comparison:
    """`first` is the index of the first pair that differs."""

    original: Session
    replay: Session
    pairs: list[Pair]
    first: int | None
    uncompared: int  # pairs with content not kept, of which only names and status were compared

    @property
    def matching(self) -> bool:
        return self.first is None


def compare(original: Session, replay: Session, progress: Progress = lambda done, total: None) -> Comparison:
    """Pairs the operations of two sessions, with what changed in each. Raise from `progress` to cancel."""
    left, right = len(original.operations), len(replay.operations)
    total = 2 * left + right
    tags = share_a_key(original, replay)
    a = Run(original, lambda done: progress(done, total), tags=tags)
    b = Run(replay, lambda done: progress(left + done, total), tags=tags)
    pairs: list[Pair] = []
    for pair in _pairs(a, b, range(len(a.operations)), range(len(b.operations)), 0):
        pairs.append(pair)
        if pair.original and not pair.original.index % 1000:
            progress(left + right + pair.original.index, total)
    _report_settings_once(a, pairs)
    first = next((at for at, pair in enumerate(pairs) if pair.type != "same"), None)
    uncompared = sum(bool(p.original and p.replay and _lacks_content(p.original, p.replay)) for p in pairs)
    return Comparison(original, replay, pairs, first, uncompared)


def replay_diff(original: Session, replay: Session) -> dict[str, Any]:
    """The differences as plain data. A `step` is the original's, unless only the replay has it."""
    comparison = compare(original, replay)
    divergences = [
        {
            "step": next(operation.step for operation in (pair.original, pair.replay) if operation),
            "type": pair.type,
            "original": _described(pair.original),
            "replay": _described(pair.replay),
            "changes": [{"field": c.field, "original": c.before, "replay": c.after} for c in pair.changes],
        }
        for pair in comparison.pairs
        if pair.type != "same"
    ]
    return {
        "original_session": original.id,
        "replay_session": replay.id,
        "matching": comparison.matching,
        "divergences": divergences,
        "uncompared": comparison.uncompared,
    }


def _pairs(a: Run, b: Run, left: range, right: range, level: int) -> Iterator[Pair]:
    if not (left and right) or level == len(_LIKENESS):
        yield from (Pair(a.operations[at], None, "missing_in_replay", []) for at in left)
        yield from (Pair(None, b.operations[at], "extra_in_replay", []) for at in right)
        return
    like = _LIKENESS[level]
    i = j = 0
    for x, y in align([like(a, at) for at in left], [like(b, at) for at in right]):
        if x > i or y > j:
            yield from _pairs(a, b, left[i:x], right[j:y], level + 1)
        changes = list(_changes(a, b, left[x], right[y])) if level else []
        yield Pair(a.operations[left[x]], b.operations[right[y]], "diverged" if changes else "same", changes)
        i, j = x + 1, y + 1
    yield from _pairs(a, b, left[i:], right[j:], level + 1)


def _report_settings_once(run: Run, pairs: list[Pair]) -> None:
    """A changed prompt or setting goes with every later call, and would bury those that it affected."""
    last: dict[tuple[str, str], object] = {}
    for pair in pairs:
        if pair.original and pair.replay and pair.original.kind in ("llm", "prompt"):
            for change in list(pair.changes):
                if change.field.startswith(("prompt", "settings")):
                    values = run.key(change.field, change.before), run.key(change.field, change.after)
                    if last.get((pair.original.agent, change.field)) == values:
                        pair.changes.remove(change)
                    last[pair.original.agent, change.field] = values
            pair.type = "diverged" if pair.changes else "same"


def _telling_name(run: Run, at: int) -> Hashable:
    operation = run.operations[at]
    return operation if operation.kind == "llm" else (operation.kind, operation.name)


def _changes(a: Run, b: Run, x: int, y: int) -> Iterator[Change]:
    def differences(field: str, before: Any, after: Any, depth: int) -> Iterator[Change]:
        if a.key(field, before) == b.key(field, after):
            return
        if isinstance(before, list) and isinstance(after, list) and len(before) == len(after) and depth < 5:
            for at, items in enumerate(zip(before, after, strict=True)):
                yield from differences(f"{field}[{at}]", items[0], items[1], depth + 1)
        elif isinstance(before, dict) and isinstance(after, dict) and depth < 5:
            for key in before | after:
                if key in before and key in after:
                    yield from differences(f"{field}.{key}", before[key], after[key], depth + 1)
                else:
                    yield Change(f"{field}.{key}", before.get(key), after.get(key))
        elif isinstance(before, bool) != isinstance(after, bool) or before != after:  # 40 is 40.0
            yield Change(field, before, after)

    old, new = a.facts[x], b.facts[y]
    for field in _ALWAYS_KEPT if _lacks_content(a.operations[x], b.operations[y]) else old | new:
        yield from differences(field, old.get(field), new.get(field), 0)


def _lacks_content(*operations: Operation) -> bool:
    return any(operation.omitted in ("sampled", "pruned", "erased") for operation in operations)


def _described(operation: Operation | None) -> dict[str, Any] | None:
    if operation is None:
        return None
    start = operation.start
    return {
        "step": operation.step, "event_id": start.event_id, "type": start.event_type, "action": start.action,
        "agent": operation.agent, "status": operation.status,
        "input": operation.input, "output": operation.output,
    }  # fmt: skip

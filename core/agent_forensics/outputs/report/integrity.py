"""How far the evidence can be trusted: its hash chain, and what it lacks."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.resent import Resent
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.messages import messages_of
from agent_forensics.model.events import Event
from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.model.text import one_line, plural
from agent_forensics.outputs.export.origin import BROKEN, ORIGIN, UNVERIFIED
from agent_forensics.outputs.export.selection import reader_of
from agent_forensics.outputs.report.document import Block, Entries, Entry, Paragraph, Tone
from agent_forensics.store import ledger

_OMISSIONS = {
    "sampled": "sampling kept its figures but not its content",
    "truncated": "a value was too large or too deep, and was cut",
    "pruned": "retention removed its content",
    "erased": "its content was erased on request",
}
_SOURCES: dict[str, tuple[str, Tone]] = {  # the worst first
    BROKEN: ("Some or all of this file was copied from one whose hash chain was broken.", "bad"),
    UNVERIFIED: ("Some or all of this file was copied from one that could not be verified.", "warn"),
}
_LIMITS = (
    "Findings come from fixed rules over what was recorded: they can be wrong, and they can miss things. "
    "This report is not a statement of legal or regulatory compliance."
)
_ALWAYS_CHECKED = (
    50_000  # events; before these, a huge file is checked only as far back as the report reaches
)
_encode = msgspec.json.Encoder().encode


@dataclass(slots=True)
class Chain:
    """The outcome of checking rows `first` to `last` of the file, just now."""

    result: Literal["intact", "broken", "unchecked"]
    head: str | None = None
    first: int | None = None
    last: int | None = None
    keyed: bool | None = None
    problem: str | None = None
    source: str | None = None  # "broken" or "unverified", if events were copied from such a file


@dataclass(slots=True)
class Gaps:
    """Distinct masked values by kind, steps without all their content by reason, and gaps in the record."""

    redacted: dict[str, int]
    omitted: dict[str, int]
    lost: int
    waiting: int  # events of any session that a recorder could not store yet


def check_chain(
    casefile: Casefile, sessions: Iterable[Session], progress: Callable[[int, int], None] | None
) -> Chain:
    """Verifies the chain. One that cannot be checked is said to be so, and does not stop the report."""
    try:
        after = max(0, min([casefile.head().seq - _ALWAYS_CHECKED, *map(_before, sessions)]))
        result = casefile.verify(progress=progress, after=after, checkpoints=True)
    except ForensicsError as error:
        return Chain("unchecked", problem=one_line(str(error), 400).rstrip("."))
    outcome: Literal["intact", "broken"] = "intact" if result.ok else "broken"
    origins = {entry.action for entry in casefile.ledger(ledger.WHOLE_FILE) if entry.event_type == ORIGIN}
    source = next((state for state in _SOURCES if state in origins), None)
    return Chain(outcome, result.head, after + 1, result.events, result.keyed, result.problem, source)


def _before(session: Session) -> int:
    return (session.events[0].seq or 1) - 1 if session.events else 0


def gaps_in(casefile: Casefile, sessions: Iterable[Session]) -> Gaps:
    masked: set[str] = set()
    omitted: Counter[str] = Counter()
    lost = 0
    for session in sessions:
        resent = Resent()
        for event in session.events:
            masked.update(PLACEHOLDER.findall(_encode(_recorded(event, resent)).decode()))
            if event.omitted:
                omitted[event.omitted] += 1
        lost += sum(operation.kind == "gap" for operation in session.operations)
    kinds = Counter(placeholder[1:].partition(":")[0] for placeholder in masked)
    reader = reader_of(casefile)
    return Gaps(dict(sorted(kinds.items())), dict(omitted), lost, reader.waiting() if reader else 0)


def blocks(chain: Chain, gaps: Gaps) -> list[Block]:
    kinds = ", ".join(
        f"{number:,} {kind.lower().replace('_', ' ')}" for kind, number in gaps.redacted.items()
    )
    masked = f"Masked before they were stored: {kinds}. Equal values have equal placeholders."
    entries = [Entry("Redacted", masked)] if kinds else []
    entries += [
        Entry(reason.capitalize(), f"{plural(number, 'step')}: {_OMISSIONS[reason]}.", "warn")
        for reason, number in gaps.omitted.items()
    ]
    if gaps.lost:
        entries.append(Entry("Lost", f"The recorder lost events at {plural(gaps.lost, 'point')}.", "warn"))
    if gaps.waiting:
        text = f"Not read: {plural(gaps.waiting, 'event')} that a recorder has yet to store in the file."
        entries.append(Entry("Waiting", text, "warn"))
    entries.append(Entry("Hash chain", *_about(chain)))
    if chain.source:
        entries.append(Entry("Source", *_SOURCES[chain.source]))
    return [Entries(entries), Paragraph(_LIMITS, tone="quiet")]


def alarm(chain: Chain) -> list[Block]:
    """A broken chain belongs on the first page."""
    text = f"The hash chain is broken: {chain.problem}. What follows may not be what was recorded."
    return [Paragraph(text, "Evidence altered.", "bad")] if chain.result == "broken" else []


def _about(chain: Chain) -> tuple[str, Tone]:
    if chain.result == "unchecked":
        return f"Not checked: {chain.problem}.", "warn"
    if chain.result == "broken":
        return f"Broken: {chain.problem}.", "bad"
    part = "" if chain.first == 1 else f" from event {chain.first:,} of the file on, which spans these steps"
    return f"Intact{part}. Its head is {chain.head}{'' if chain.keyed else ', and it has no key'}.", "good"


def _recorded(e: Event, resent: Resent) -> tuple[Any, ...]:
    """An event's values, less the messages that were sent before."""
    given = e.input_data
    if messages := messages_of(given):
        rest = [item for item in given.values() if item is not messages] if isinstance(given, dict) else None
        given = resent.new_in(messages, e.agent_id), rest
    return given, e.output_data, e.reasoning, e.error, e.action, e.agent_id, e.session_id, e.user_id

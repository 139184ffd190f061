"""What the model is sent: the task, the transcript and our own findings, in as many parts as it takes."""

from collections.abc import Iterable, Iterator
from importlib.resources import files

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import claims_of
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.model.reviews import Remark
from agent_forensics.model.text import one_line, plural, visible
from agent_forensics.review.transcript import Passage, passages_of

DEFAULT_TOKENS, FEWEST_TOKENS = 100_000, 4_000
MOST_PARTS = 100
_BYTES_PER_TOKEN = 3.5
_SAME = 200  # characters; a shorter text is cheaper to repeat than to look up
_HINTS = 20  # the most hints of one kind

_TASK = files(__package__).joinpath("task.txt").read_text(encoding="utf-8")
_ANSWER = """# Your answer

The record has ended. Think it through first if you need to, then end with one JSON object of this form:

{"failed": true or false, "summary": "...", "findings": [{"step": NUMBER, "severity": "HIGH", \
"description": "...", "quote": "..."}]}

- `summary` says in a sentence or two what was asked for and what came of it.
- `findings` has the cause first, then at most four other faults. It is empty if nothing went wrong.
- `severity` is HIGH for what made the run fail, MEDIUM for what probably did, and LOW for what did no harm.
- `description` is one plain sentence: what was wrong, and what would have been right.
- `quote` is a few words copied exactly from the recorded text of that very step, without the `|`. A finding \
whose quote is not in its step is thrown away.
"""
_MORE_FOLLOWS = """- More of the record follows, and its reader will see only your answer. So do not hold \
unfinished work against the agent, and use `summary`, of up to {words} words, to pass on all that is needed \
to judge the rest: what has been asked for, allowed, learned and done since the first step.
"""
_CARRIED_ON = """- Answer for the whole run so far. Repeat the earlier findings that still stand. If some \
were put right or proved mistaken, list their steps in one more key, as `"withdrawn": [NUMBER]`.
"""


def tokens_in(text: str) -> int:
    """An estimate, since each model counts in its own way."""
    return round(_size(text) / _BYTES_PER_TOKEN)


class Request:
    """The requests for one session, which has to be redacted already. None is over `max_tokens`."""

    def __init__(self, session: Session, max_tokens: int = DEFAULT_TOKENS) -> None:
        self.passages = passages_of(session)
        self._steps = len(session.events)
        self._over = session.over
        hints = list(_hints(session))
        room = int(max_tokens * _BYTES_PER_TOKEN) - _size(_TASK + _ANSWER + _MORE_FOLLOWS + _CARRIED_ON) - 600
        self._share = room // 8  # for the hints, and as much again for what earlier parts pass on
        self._parts = [_record(self.passages) + self._hinted(hints, 1, self._steps)]
        if _size(self._parts[0]) > room:
            self._parts = list(self._divided(hints, room - 2 * self._share))

    def __len__(self) -> int:
        return len(self._parts)

    def text(self, part: int = 0, summary: str = "", remarks: Iterable[Remark] = ()) -> str:
        """One request, given what the model answered to the part before it."""
        title, earlier, answer = f"# The record: {plural(self._steps, 'step')}", "", _ANSWER
        if len(self) > 1:
            title += f", part {part + 1} of {len(self)}"
        if part:
            told = [f"Step {r.step}, {r.severity}: {r.description} Quote: {r.quote}" for r in remarks]
            notes = _fitted(_as_data("\n".join([summary, *told])), self._share)
            earlier, answer = f"# Notes on the earlier parts\n\n{notes}\n", answer + _CARRIED_ON
        if part + 1 < len(self):
            answer += _MORE_FOLLOWS.format(words=min(400, self._share // 12))
        elif not self._over:
            answer += "- The run may still be going on, so do not hold unfinished work against the agent.\n"
        return f"{_TASK}\n{earlier}{title}\n\n{self._parts[part]}\n{answer}"

    def _divided(self, hints: list[tuple[int, str]], room: int) -> Iterator[str]:
        """Each part begins with the instructions and the task, as far as they fit in a third of it."""
        pieces = [piece for passage in self.passages for piece in _pieces(passage, room // 6)]
        standing: list[Passage] = []
        start = 0
        for _ in range(MOST_PARTS):
            again = _fitted(_record(standing), room // 3)
            again += "(These are from earlier parts. This part begins here.)\n" if again else ""
            end, used = start, _size(again)
            while end < len(pieces) and (used := used + _size(_record(pieces[end : end + 1]))) <= room:
                end += 1
            own, start = pieces[start:end], end
            steps = [piece.step for piece in own]
            yield again + _record(own) + self._hinted(hints, min(steps), max(steps))
            if end == len(pieces):
                return
            fresh = [piece for piece in own if piece.standing]
            replaced = {piece.heading.removeprefix("new ") for piece in fresh}
            standing = [piece for piece in standing if piece.heading.removeprefix("new ") not in replaced]
            standing = sorted(standing + fresh, key=lambda piece: not piece.heading.startswith("user"))
        raise ForensicsError(f"it would take more than {MOST_PARTS} requests; raise --max-tokens if you can")

    def _hinted(self, hints: list[tuple[int, str]], first: int, last: int) -> str:
        lines = [line for step, line in hints if first <= step <= last]
        return (
            "\n# What mechanical checks found\n\nThey match patterns and understand nothing. They miss most "
            "failures and can be wrong, so check each against the record.\n"
            + (_fitted(_as_data("\n".join(lines)), self._share) or "Nothing.\n")
        )


def _hints(session: Session) -> Iterator[tuple[int, str]]:
    """Our findings and facts, each with its step. They quote the record, so they are marked as data too."""
    findings = sorted(session.findings(), key=lambda finding: -SEVERITY_RANK[finding.severity])
    for found in findings[:_HINTS]:
        yield (
            found.step,
            f"Step {found.step}, {found.severity} {found.type}: {one_line(found.description, 400)}",
        )
    for claim in [claim for claim in claims_of(session) if claim.status != "unchecked"][-_HINTS:]:
        said = one_line(claim.text, 100)
        yield claim.step, f"Step {claim.step} claims “{said}”, which is {claim.status}: {claim.reason}"
    changes = [action for action in session.facts.actions if action.deed.changes and action.took_effect]
    for action in changes[-_HINTS:]:
        yield action.step, f"Step {action.step} changed something: {one_line(action.name, 60)}"


def _record(passages: Iterable[Passage]) -> str:
    first_at: dict[str, int] = {}
    written = []
    for step, heading, text, _ in passages:
        if len(text) > _SAME and first_at.setdefault(text, step) != step:
            written.append(f"[{step}] {heading}: the same text as step {first_at[text]}\n")
        else:
            written.append(f"[{step}] {heading}\n{_as_data(text)}")
    return "".join(written)


def _as_data(text: str) -> str:
    """`visible` leaves one kind of line break, so recorded text cannot begin a line of its own."""
    return "".join(f"| {line}\n" if line else "|\n" for line in visible(text).strip("\n").split("\n") if text)


def _pieces(passage: Passage, room: int) -> Iterator[Passage]:
    """A passage that is too long for one part goes on in the next."""
    text, start = visible(passage.text), 0
    while True:
        piece = text[start : start + room]
        while _size(piece) + 3 * piece.count("\n") > room:
            piece = piece[: len(piece) * 3 // 4]
        if start + len(piece) < len(text):  # at the end of a line or a word, if one is near
            ends = (piece.rfind(gap, len(piece) // 2) + 1 for gap in "\n ")
            piece = piece[: next(filter(None, ends), len(piece))]
        yield passage._replace(heading=passage.heading + (", continued" if start else ""), text=piece)
        if (start := start + len(piece)) >= len(text):
            return


def _fitted(lines: str, room: int) -> str:
    """For what is only repeated or added by us. It says so where it stops."""
    if _size(lines) <= room:
        return lines
    kept = lines.encode()[:room].decode(errors="ignore").rstrip()
    return f"{kept}\n(There is no room for the rest of this.)\n"


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))

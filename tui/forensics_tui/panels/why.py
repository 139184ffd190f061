"""Why: the ranked suspects, and where the values that an action used came from."""

from agent_forensics.analysis.assessment import Session, worst_of
from agent_forensics.analysis.causes.links import Cause, causes_of
from agent_forensics.analysis.causes.trails import trails
from agent_forensics.analysis.explain import explain
from agent_forensics.model.findings import Finding, Trail
from agent_forensics.model.operations import Operation
from agent_forensics.view.causes import is_self_evident
from agent_forensics.view.rows import Rows
from forensics_tui.drawing import signs
from forensics_tui.drawing.diffs import diff_blocks
from forensics_tui.drawing.findings import operation_line
from forensics_tui.drawing.lines import Line, cut, joined, wrap
from forensics_tui.drawing.page import Block, Page, Place, heading, row, text
from forensics_tui.panels import Subject

_CAUSE, _AT_FAULT = "Likely cause", "Where it went wrong"
_INDENT: Line = (("   ", ""),)


def page(subject: Subject) -> Page:
    session = subject.session
    explanation = explain(session, with_claims=False)
    blocks: list[Block] = []
    if explanation.guessing:
        blocks.append(text((explanation.summary, "muted")))
    for rank, suspect in enumerate(explanation.suspects, 1):
        reason = suspect.reason.replace("A guess: it", "It", 1)  # the heading says so
        word = "Guess" if reason != suspect.reason or explanation.guessing else "Suspect"
        if rank == 1 and not explanation.guessing:
            word = _AT_FAULT if is_self_evident(session, suspect) else _CAUSE
        blocks += _accused(session, rank, word, session.operation_at(suspect.step), reason)
    own = (
        trails(session.facts, subject.operation)
        if subject.operation.kind in ("tool", "decision", "final")
        else []
    )
    for trail in own or explanation.trails:
        blocks += _trail(session, trail)
    return Page(blocks, "No rule fired, and no step stands out.")


def cause_blocks(session: Session, finding: Finding) -> list[Block]:
    """The likeliest cause of one finding, which for a session's worst is the session's own."""
    at = session.operation_of(finding)
    findings = [other for other in session.findings() if other.severity != "LOW"]
    if finding == worst_of(findings):
        suspect = explain(session, with_claims=False).suspects[0]
        cause = Cause(session.operation_at(suspect.step), 0, suspect.reason)
    else:
        itself = Cause(at, 0, "")
        cause = max(causes_of(session.facts, [finding]), key=lambda cause: cause.weight, default=itself)
    reason = "" if cause.reason == finding.description else cause.reason
    return _accused(session, 1, _AT_FAULT if cause.operation is at else _CAUSE, cause.operation, reason)


def _accused(session: Session, rank: int, word: str, operation: Operation, reason: str) -> list[Block]:
    """A suspect step, with the change if it is a changed prompt."""
    first = word in (_CAUSE, _AT_FAULT)
    sign = (f"{signs.CAUSE[0]}  ", "bad") if first else (f"{rank}. ", "muted")
    head = joined(
        [
            (word, "bad bold" if first else "bold"),
            (f"step {operation.step}", "accent"),
            (operation.agent, "muted"),
        ]
    )

    rows = Rows.of(session)

    def draw(width: int) -> list[Line]:
        why = wrap([(reason[:2000], "")], width, _INDENT) if reason else []
        what = (
            []
            if operation.kind == "prompt"
            else [cut((*_INDENT, *operation_line(operation, width - 3, rows)), width)]
        )
        return [(sign, *head), *why, *what]

    place = Place(session.id, operation.step)
    blocks = [Block(draw, place, reason or None, gap=True)]
    version = next((v for v in session.prompts if v.previous and v.step == operation.step), None)
    if version and version.previous:
        blocks += map(
            _indented, diff_blocks(version.previous.text, version.text, place=place, context=0)[:12]
        )
    return blocks


def _indented(block: Block) -> Block:
    draw = block.draw
    block.draw = lambda width: [(*_INDENT, *line) for line in draw(width - 3)]
    return block


def _trail(session: Session, trail: Trail) -> list[Block]:
    used = trail.sightings[-1].step
    title = heading(
        "Trail of", (f"{trail.label} = ", "muted"), (trail.value[:200], "warn"), value=trail.value
    )
    title.place = Place(session.id, trail.sightings[0].step)
    blocks = [title]
    if len(trail.sightings) == 1:
        blocks.append(row(("▲ It appears nowhere before its use.", "warn"), place=Place(session.id, used)))
    for at, sighting in enumerate(trail.sightings):
        word = "used" if at == len(trail.sightings) - 1 else "then" if at else "first"
        first = ((f"{word:<6}", "muted"), (f"step {sighting.step:<4} ", "accent"))
        said = joined([(sighting.where, ""), (sighting.agent, "muted")])
        blocks.append(text(*said, first=first, place=Place(session.id, sighting.step), value=trail.value))
    return blocks

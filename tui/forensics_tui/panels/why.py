"""Why: the ranked suspects, where the values that an action used came from, and the agent's claims."""

from agent_forensics.analysis.assessment import Session, worst_of
from agent_forensics.analysis.causes.links import Cause, causes_of
from agent_forensics.analysis.causes.trails import trails
from agent_forensics.analysis.explain import explain
from agent_forensics.model.findings import ClaimCheck, Finding, Trail, most_telling_claims
from agent_forensics.model.operations import Operation
from forensics_tui.drawing import signs
from forensics_tui.drawing.diffs import diff_blocks
from forensics_tui.drawing.findings import operation_line
from forensics_tui.drawing.lines import Line, cut, joined, wrap
from forensics_tui.drawing.page import Block, Page, Place, heading, row, text
from forensics_tui.panels import Subject

_INDENT: Line = (("   ", ""),)
_CLAIMS = 50
_CLAIM_STYLES = {"contradicted": "bad bold", "supported": "good", "unchecked": "muted"}


def page(subject: Subject) -> Page:
    session = subject.session
    explanation = explain(session)
    blocks: list[Block] = []
    if explanation.guessing:
        blocks.append(text((explanation.summary, "muted")))
    for rank, suspect in enumerate(explanation.suspects, 1):
        word = "Guess" if explanation.guessing else "Likely cause" if rank == 1 else "Suspect"
        reason = suspect.reason.replace("A guess: it", "It", 1)  # the heading says so
        blocks += _accused(session, rank, word, session.operation_at(suspect.step), reason)
    own = (
        trails(session.facts, subject.operation)
        if subject.operation.kind in ("tool", "decision", "final")
        else []
    )
    for trail in own or explanation.trails:
        blocks += _trail(session, trail)
    return Page(blocks + _claims(session, explanation.claims))


def cause_blocks(session: Session, finding: Finding) -> list[Block]:
    """The likeliest cause of one finding, which for a session's worst is the session's own."""
    findings = [other for other in session.findings() if other.severity != "LOW"]
    if finding == worst_of(findings):
        suspect = explain(session).suspects[0]
        cause = Cause(session.operation_at(suspect.step), 0, suspect.reason)
    else:
        itself = Cause(session.operation_at(min(finding.step, len(session.events))), 0, "")
        cause = max(causes_of(session.facts, [finding]), key=lambda cause: cause.weight, default=itself)
    reason = "" if cause.reason == finding.description else cause.reason
    return _accused(session, 1, "Likely cause", cause.operation, reason)


def _accused(session: Session, rank: int, word: str, operation: Operation, reason: str) -> list[Block]:
    """A suspect step, with the change if it is a changed prompt."""
    first = word == "Likely cause"
    sign = (f"{signs.CAUSE[0]}  ", "bad") if first else (f"{rank}. ", "muted")
    head = joined(
        [
            (word, "bad bold" if first else "bold"),
            (f"step {operation.step}", "accent"),
            (operation.agent, "muted"),
        ]
    )

    def draw(width: int) -> list[Line]:
        why = wrap([(reason[:2000], "")], width, _INDENT) if reason else []
        what = (
            []
            if operation.kind == "prompt"
            else [cut((*_INDENT, *operation_line(operation, width - 3)), width)]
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


def _claims(session: Session, claims: list[ClaimCheck]) -> list[Block]:
    """Enter on a claim goes to the reply, and on its reason to the step that decides it."""
    shown = most_telling_claims(claims, _CLAIMS)
    share = f"{len(shown)} of {len(claims):,}" if len(shown) < len(claims) else ""
    blocks = [heading("Claims", *[(share, "muted")] * bool(share))] if claims else []
    for claim in shown:
        first = ((f"{claim.status:<13}", _CLAIM_STYLES[claim.status]), (f"step {claim.step:<4} ", "accent"))
        place = Place(session.id, claim.step)
        blocks.append(text((f"“{claim.text}”", ""), first=first, place=place, value=claim.text))
        if claim.status != "unchecked":
            step = f"step {claim.evidence_step:<4} " if claim.evidence_step else " " * 10
            first = ((" " * 13, ""), (step, "accent"))
            place = Place(session.id, claim.evidence_step or claim.step)
            blocks.append(text((claim.reason, "muted"), first=first, place=place, value=claim.reason))
    return blocks

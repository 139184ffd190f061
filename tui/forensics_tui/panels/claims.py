"""Claims: what the agent said, beside what it did."""

from itertools import zip_longest

from agent_forensics.view.claims import Claim, claims, claims_summary
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cut, fit, wrap
from forensics_tui.drawing.page import Block, Page, Place
from forensics_tui.drawing.values import folded
from forensics_tui.panels import Subject

_SIDE_BY_SIDE = 96  # columns
_SHOWN = 200


def page(subject: Subject) -> Page:
    session = subject.session
    found = claims(session)
    summary = claims_summary(found)
    return Page(
        folded((_block(session.id, claim) for claim in found), _SHOWN),
        "The rules found no claim in the agent's answers. They read plain English, and miss some.",
        lambda width: [cut([(summary, "muted")], width)] * bool(found),
    )


def _block(session_id: str, claim: Claim) -> Block:
    """Enter goes to the step that decides it, or else to the reply."""
    check = claim.check
    sign, style = signs.CLAIMS[check.status], signs.TONES[claim.tone]
    head: Line = ((f"{sign} {check.status.capitalize()}", f"{style} bold"),)

    def side(label: str, step: int | None, spans: list[Span], width: int) -> list[Line]:
        lead: Line = ((f"  {label:<7}", "muted"), (f"step {step:<4} " if step else "", "accent"))
        return wrap(spans, width, lead)

    def draw(width: int) -> list[Line]:
        half = width // 2 if width >= _SIDE_BY_SIDE else width
        said = side(
            "Said", check.step, [(f"“{check.text}”", "bold" if claim.tone == "bad" else "")], half - 1
        )
        did = side("Record", check.evidence_step, [(claim.record, style)], half)
        if half == width:
            return [head, *said, *did]
        return [head, *((*fit(left, half), *right) for left, right in zip_longest(said, did, fillvalue=()))]

    return Block(draw, Place(session_id, check.evidence_step or check.step), check.text, gap=True)

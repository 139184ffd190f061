"""Guardrails: each check beside what happened next, and the critical actions that had none."""

from itertools import zip_longest

from agent_forensics.analysis.guardrails import Check, guardrail_checks
from forensics_tui.drawing.lines import Line, Span, fit, joined, wrap
from forensics_tui.drawing.page import Block, Page, Place
from forensics_tui.panels import Subject

OUTCOMES: dict[str, Span] = {
    "bypassed": ("✖ bypassed", "bad bold"),
    "missing": ("✖ no approval", "bad bold"),
    "blocked": ("⊘ blocked", "warn bold"),
    "paused": ("‖ paused", "warn bold"),
    "passed": ("✓ passed", "good"),
    "consented": ("✓ user agreed", "good"),
}


def page(subject: Subject) -> Page:
    session_id = subject.session.id
    return Page(
        [check_block(session_id, check) for check in guardrail_checks(subject.session)],
        "No guardrail checks and no critical actions in this session. "
        "Record a check with forensics.guardrail(intent, action, allowed).",
    )


def check_block(session_id: str, check: Check) -> Block:
    """Side by side where there is room."""
    head = joined(
        [
            OUTCOMES[check.outcome],
            (check.action[:200], "bold"),
            (f"step {check.step}", "accent"),
            (check.agent, "muted"),
        ]
    )
    then: list[Span] = [(check.then, "bad" if check.outcome in ("bypassed", "missing") else "")]
    if check.then_step and check.then_step != check.step:
        then.append((f" (step {check.then_step})", "accent"))

    def field(name: str, spans: list[Span], width: int) -> list[Line]:
        return wrap(spans, width, ((f"  {name:<7}", "muted"),)) if spans[0][0] else []

    def draw(width: int) -> list[Line]:
        half = width // 2 if width >= 100 else width
        asked = field("intent", [(check.intent[:1000], "")], half) + field(
            "reason", [(check.reason[:1000], "")], half
        )
        followed = field("then", then, half)
        if half == width:
            return [*wrap(head, width), *asked, *followed]
        sides = zip_longest(asked, followed, fillvalue=())
        return [*wrap(head, width), *((*fit(left, half), *right) for left, right in sides)]

    return Block(draw, Place(session_id, check.step), gap=True)

"""What the agent said, beside what the record makes of it."""

from agent_forensics.model.text import one_line
from agent_forensics.outputs.report.document import Block, Cell, Column, Paragraph, Row, table
from agent_forensics.outputs.report.wording import left_out
from agent_forensics.view.claims import Claim, claims_summary

_ROWS = 12


def blocks(claims: list[Claim], full: bool) -> list[Block]:
    """Nothing, if the record decides none of them."""
    shown = claims if full else [claim for claim in claims if claim.check.status != "unchecked"][:_ROWS]
    if not shown:
        return []
    rows = [
        Row([
            Cell(str(claim.check.step), tone="quiet"),
            Cell(claim.check.status.capitalize(), tone=claim.tone),
            Cell(one_line(claim.check.text, 200)),
            Cell(one_line(claim.record, 200), f"Step {claim.check.evidence_step}" if claim.evidence else ""),
        ])
        for claim in shown
    ]  # fmt: skip
    texts = [Column("It said", "text"), Column("The record", "text")]
    found: list[Block] = [Paragraph(f"{claims_summary(claims)}.")] if len(shown) < len(claims) else []
    found.append(table([Column("Step", "number"), Column("Status"), *texts], rows))
    return found + left_out(len(claims) - len(shown), "more claim")

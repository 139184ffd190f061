"""What the agent said, beside what the record makes of it."""

from agent_forensics.model.findings import ClaimCheck, most_telling_claims
from agent_forensics.model.text import one_line
from agent_forensics.outputs.report.document import Block, Cell, Column, Row, Tone, table
from agent_forensics.outputs.report.wording import left_out

_ROWS = 12
_TONES: dict[str, Tone] = {"contradicted": "bad", "supported": "good", "unchecked": "quiet"}


def checked_claims(claims: list[ClaimCheck], full: bool) -> list[Block]:
    shown = claims if full else most_telling_claims(claims, _ROWS)
    rows = [
        Row([
            Cell(str(claim.step), tone="quiet"),
            Cell(claim.status.capitalize(), tone=_TONES[claim.status]),
            Cell(one_line(claim.text, 200)),
            Cell(f"step {claim.evidence_step}: " * bool(claim.evidence_step) + one_line(claim.reason, 200)),
        ])
        for claim in shown
    ]  # fmt: skip
    columns = [
        Column("Step", "number"),
        Column("Status"),
        Column("It said", "text"),
        Column("The record", "text"),
    ]
    return [table(columns, rows), *left_out(len(claims) - len(shown), "more claim")] if claims else []

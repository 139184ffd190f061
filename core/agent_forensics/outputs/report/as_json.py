"""The report as JSON: typed values for programs, then the same words as the other formats."""

from agent_forensics.model.text import to_json
from agent_forensics.outputs.report.document import Report


def render(report: Report) -> bytes:
    document = {"front": report.front, "sections": report.sections}
    whole = {"kind": report.kind, "verdict": report.verdict, **report.data, "document": document}
    return f"{to_json(whole, indent=2)}\n".encode()

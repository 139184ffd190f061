"""The report as JSON: typed values for programs, then the same words as the other formats."""

import msgspec

from agent_forensics.outputs.export.lines import inert_json
from agent_forensics.outputs.report.document import Report


def render(report: Report) -> bytes:
    document = {"front": report.front, "sections": report.sections}
    whole = {"kind": report.kind, "verdict": report.verdict, **report.data, "document": document}
    return inert_json(msgspec.json.format(msgspec.json.encode(whole, enc_hook=repr))) + b"\n"

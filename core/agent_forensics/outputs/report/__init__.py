"""Reports: one document, written once as blocks, and drawn in each format."""

import importlib
from pathlib import Path

from agent_forensics.outputs.files import file_name, private_file
from agent_forensics.outputs.report.document import Report
from agent_forensics.outputs.report.incident import incident_report
from agent_forensics.outputs.report.masking import masked
from agent_forensics.outputs.report.session import session_report

__all__ = ["FORMATS", "Report", "incident_report", "masked", "name_for", "render", "save", "session_report"]

# Each format's module has a `render`.
_MODULES = {"md": "as_markdown", "html": "as_html", "pdf": "as_pdf", "json": "as_json"}
FORMATS = tuple(_MODULES)


def render(report: Report, format: str) -> bytes:
    """The report in one of `FORMATS`."""
    if format not in _MODULES:
        raise ValueError(f"a report's format is one of {', '.join(FORMATS)}, not {format!r}")
    drawn: bytes = importlib.import_module(f"{__name__}.{_MODULES[format]}").render(report)
    return drawn


def name_for(report: Report, format: str) -> str:
    """The name of a report's file."""
    return f"forensics-{'report' if report.kind == 'session' else 'incident'}-{file_name(report.id)}.{format}"


def save(report: Report, format: str, folder: Path) -> Path:
    """Writes the report into a folder, which is made if need be, and returns the file's path."""
    drawn = render(report, format)
    path = folder.expanduser() / name_for(report, format)
    with private_file(path) as stream:
        stream.write(drawn)
    return path

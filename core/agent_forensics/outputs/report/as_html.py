"""The report as one page that has no script and loads nothing."""

from functools import cache

import jinja2

from agent_forensics.outputs.report.document import Report, Table


def render(report: Report) -> bytes:
    tables = [block for section in report.sections for block in section.blocks if isinstance(block, Table)]
    anchors = {step for table in tables for row in table.rows for step in row.steps}
    return _template().render(front=report.front, sections=report.sections, anchors=anchors).encode()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("agent_forensics.outputs.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")

"""`forensics show --chat`."""

import click

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.cli.common import print_json_list, say
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line, visible
from agent_forensics.view.conversation import Said, Work, as_dict, conversation
from agent_forensics.view.rows import Rows

_COLOURS = {"user": "blue", "agent": "magenta", "system": "yellow", "HIGH": "red", "MEDIUM": "yellow"}


def print_chat(session: Session, *, as_json: bool) -> None:
    """Messages are whole and indented, so that no recorded line can pass for a speaker's name."""
    rows = Rows.of(session)
    if as_json:
        print_json_list(as_dict(part, rows) for part in conversation(session))
        return
    printed = False
    for part in conversation(session):
        lines = _message(part) if isinstance(part, Said) else _work(part, rows)
        click.echo("\n".join([""] * printed + lines))
        printed = True
    if not printed:
        say("Nothing that was said is on record. Without --chat, the steps are listed.")


def _message(said: Said) -> list[str]:
    head = click.style(said.speaker, fg=_COLOURS[said.role], bold=True)
    body = [*visible(said.text).strip("\n").split("\n"), *(f"({extra})" for extra in said.extras)]
    return [
        head + click.style(f"  step {said.step}", dim=True),
        *(f"  {line}".rstrip() for line in body),
        *map(_finding, said.findings),
    ]


def _work(work: Work, rows: Rows) -> list[str]:
    lines = []
    for operation in work.operations:
        row = rows.row(operation)
        line = f"· {operation.step:<4} {row.kind:<7} {row.text(100)}"
        lines.append(
            click.style(line, fg="red" if operation.failed else None, dim=not work.stands_out(operation))
        )
        lines += map(_finding, work.findings.get(operation, ()))
    return lines


def _finding(finding: Finding) -> str:
    text = one_line(f"! {finding.severity} {pattern_title(finding.type)}: {finding.description}", 1000)
    return click.style(text, fg=_COLOURS.get(finding.severity), bold=finding.severity == "HIGH")

"""`forensics report`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import load_session, pass_casefile, progress, say
from agent_forensics.cli.writing import format_for, names_folder

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

_SUFFIXES = {".md": "md", ".markdown": "md", ".html": "html", ".htm": "html", ".pdf": "pdf", ".json": "json"}


@click.command(epilog="Example: forensics report refund-48129 --db demo.db -o refund.pdf")
@click.argument("session_id", metavar="[SESSION]", required=False)
@click.option("--incident", metavar="ID", help="Report on this incident, across sessions.")
@click.option(
    "-f",
    "--format",
    type=click.Choice(["md", "html", "pdf", "json"], case_sensitive=False),
    help="By default, what the output's name ends in, or else md.",
)
@click.option(
    "-o", "--output", type=click.Path(), help="A file or a folder. Without it, the report is printed."
)
@click.option("--full", is_flag=True, help="Show every step and finding of a long session.")
@click.option("--note", metavar="TEXT", default="", help="Your own words, to open the report with.")
@click.option(
    "--mask", metavar="TEXT", multiple=True, help="Leave out a name or other text. May be repeated."
)
@pass_casefile
def command(
    casefile: "Casefile",
    session_id: str | None,
    incident: str | None,
    format: str | None,
    output: str | None,
    full: bool,
    note: str,
    mask: tuple[str, ...],
) -> None:
    """Write a report on a session or an incident, as Markdown, HTML, PDF or JSON."""
    from agent_forensics.outputs.files import private_file
    from agent_forensics.outputs.report import incident_report, masked, name_for, render, session_report

    if (session_id is None) == (incident is None):
        raise click.UsageError("give either a SESSION or --incident; `forensics sessions` lists the sessions")
    output = None if output == "-" else output
    format = format or format_for(output, _SUFFIXES, "md")
    if format == "pdf" and not output and sys.stdout.isatty():
        raise click.UsageError("a PDF cannot be shown in a terminal: name a file with -o")
    with progress("Preparing the report") as update:
        if session_id is None:
            report = incident_report(casefile, incident or "", full=full, note=note, progress=update)
        else:
            session = load_session(casefile, session_id)
            report = session_report(casefile, session, full=full, note=note, progress=update)
    report = masked(report, mask)
    for warning in report.warnings:
        say(warning)
    if full and format == "pdf":
        say("Typesetting; a long session can take some seconds.")
    drawn = render(report, format)
    if output is None:
        click.echo(drawn, nl=False)
        return
    path = Path(output, name_for(report, format)) if names_folder(output) else Path(output)
    with private_file(path) as stream:
        stream.write(drawn)
    say(f"Wrote {path}")

"""`forensics show`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, load_session, pass_casefile, print_json, print_json_list
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import one_line

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.operations import Operation


@click.command(epilog="Example: forensics show refund-48129 27 --db demo.db")
@click.argument("session_id", metavar="SESSION")
@click.argument("step", type=click.IntRange(1), required=False)
@click.option("-q", "--query", default="", help="Only the steps that match this search.")
@click.option("--chat", is_flag=True, help="The whole conversation, each message once.")
@json_option
@pass_casefile
def command(
    casefile: "Casefile", session_id: str, step: int | None, query: str, chat: bool, as_json: bool
) -> None:
    """Print a session's timeline or its conversation, or one STEP in full."""
    from agent_forensics.query.language import parse
    from agent_forensics.query.logs import log_record
    from agent_forensics.query.matching import matching

    if chat and (step or query):
        raise click.UsageError("--chat prints the whole conversation, so it takes no STEP or --query")
    if not (chat or step or as_json):
        from agent_forensics.cli.timeline import print_timeline

        print_timeline(casefile, session_id, query)
        return
    # The rows of --json hold no findings, so they need not wait for the rules.
    session = load_session(casefile, session_id, judged=bool(chat or step or query))
    if chat:
        from agent_forensics.cli.chat import print_chat

        print_chat(session, as_json=as_json)
    elif step is None:
        operations = matching(session, parse(query), casefile.labels_of(session.id))
        print_json_list(log_record(session, operation) for operation in operations)
    elif step > len(session.events):
        raise ForensicsError(f"{session.id!r} has no step {step}; its last is {len(session.events)}")
    elif as_json:
        print_json(log_record(session, session.operation_at(step)))
    else:
        _print_step(session, session.operation_at(step))


def _print_step(session: "Session", operation: "Operation") -> None:
    from agent_forensics.analysis.patterns import pattern_title
    from agent_forensics.outputs.report.wording import as_text
    from agent_forensics.query.logs import log_record

    record = log_record(session, operation)
    values = {name: record.pop(name) for name in ("input", "output", "reasoning")}
    values["traceback"] = (operation.detail("error") or {}).get("traceback")
    for name, value in record.items():
        if value not in (None, "") and name != "at":
            click.echo(f"{name:<15}{one_line(str(value), 2000)}")
    for finding in session.findings():
        if finding.step in (operation.step, operation.end_step):
            text = one_line(f"{finding.severity} {pattern_title(finding.type)}: {finding.description}", 2000)
            click.echo(f"{'finding':<15}{text}")
    for name, value in values.items():
        if value not in (None, "", {}):
            click.secho(f"\n{name}", bold=True)
            click.echo("  " + as_text(value).replace("\n", "\n  "))

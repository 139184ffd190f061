"""`forensics check`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, refresh, say
from agent_forensics.cli.selecting import sessions_matching
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.model.text import plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.query.engine import Occurrence

_LISTED = 100
_JSON_FIELDS = ("type", "severity", "description", "step", "event_id", "agent", "subject", "fingerprint")


@click.command(
    epilog="Example: forensics check agent:billing --db demo.db --fail-on medium --junit findings.xml",
    context_settings={"ignore_unknown_options": True},  # so that a query can begin with a negated term
)
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option(
    "--fail-on",
    type=click.Choice(list(SEVERITY_RANK), case_sensitive=False),
    default="HIGH",
    show_default=True,
    help="The lowest severity that fails.",
)
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML to this file."
)
@json_option
@pass_casefile
def command(
    casefile: "Casefile", words: tuple[str, ...], fail_on: str, junit: Path | None, as_json: bool
) -> None:
    """Exit 1 if there are open findings, for CI.

    With QUERY, only sessions in which a step matches it are checked. Findings that are resolved or false
    alarms pass. When there is nothing to check, the exit code is 2.
    """
    from agent_forensics.outputs.export.selection import reader_of
    from agent_forensics.outputs.gate import fails
    from agent_forensics.triage.incidents import open_occurrences

    if mistyped := [word for word in words if word.startswith("--")]:
        raise click.NoSuchOption(mistyped[0].partition("=")[0])
    if (reader := reader_of(casefile)) and (waiting := reader.waiting()):
        raise ForensicsError(
            f"cannot check yet: {plural(waiting, 'event')} waiting beside the file to be stored"
        )
    matched = sessions_matching(casefile, " ".join(words)) if words else None
    refresh(casefile)
    summaries = {summary.session_id: summary for summary in casefile.sessions("oldest")}
    if not summaries:
        raise ForensicsError("there are no sessions to check")
    failures: dict[str, list[Occurrence]] = {name: [] for name in matched or summaries}
    for found in sorted(open_occurrences(casefile), key=lambda f: (-SEVERITY_RANK[f.severity], f.step)):
        if found.session_id in failures and fails(found.type, found.severity, fail_on):
            failures[found.session_id].append(found)
    failed = sum(map(bool, failures.values()))

    if junit:
        from agent_forensics.outputs.files import private_file
        from agent_forensics.outputs.junit import junit_xml

        with private_file(junit) as stream:
            stream.write(junit_xml(failures))
    if as_json:
        sessions = [
            {
                "session_id": name,
                "verdict": summaries[name].verdict,
                "passed": not found,
                "findings": [{field: getattr(f, field) for field in _JSON_FIELDS} for f in found],
            }
            for name, found in failures.items()
        ]
        print_json({"ok": not failed, "fail_on": fail_on, "sessions": sessions})
    else:
        _print(failures, fail_on)
    if unfinished := sum(summaries[name].activity != "idle" for name in failures):
        say(f"{plural(unfinished, 'session')} still running or paused, so more may be found later.")
    elif casefile.config.rules:
        quiet_since = time.time() - casefile.config.quiet_seconds
        recent = (name for name in failures if (summaries[name].ended_at or 0) > quiet_since)
        if waiting := sum(bool(casefile.session(name).recheck_at) for name in recent):
            say(f"{plural(waiting, 'session')} without a final answer yet, which some rules wait for.")
    if failed:
        raise SystemExit(1)


def _print(failures: "dict[str, list[Occurrence]]", fail_on: str) -> None:
    found = sorted((f for some in failures.values() for f in some), key=lambda f: -SEVERITY_RANK[f.severity])
    sessions = plural(len(failures), "session")
    if not found:
        click.echo(f"Passed: no open findings at {fail_on} or above in {sessions}.")
        return
    rows = [(f.session_id, f.step, f.severity, f.type, f.description) for f in found[:_LISTED]]
    print_table(("SESSION", "STEP", "SEVERITY", "FINDING", "WHAT HAPPENED"), rows, right=(1,))
    if len(found) > _LISTED:
        click.echo(f"and {len(found) - _LISTED:,} more; --json lists them all")
    failed = sum(map(bool, failures.values()))
    click.echo(f"Failed: {plural(len(found), 'open finding')} in {failed:,} of {sessions}.")

"""`forensics incidents`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, refresh, say
from agent_forensics.cli.figures import minute
from agent_forensics.model.text import one_line, plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.store.ledger import State
    from agent_forensics.triage.incidents import Incident

_STATES = ("open", "acknowledged", "resolved", "false_alarm")
_SHOWN = 20


@click.command(
    epilog='Example: forensics incidents 8eb03c --set resolved --note "approval rule restored" --db demo.db',
    context_settings={"token_normalize_func": lambda word: word.replace("false-alarm", "false_alarm")},
)
@click.argument("incident_id", metavar="[ID]", required=False)
@click.option("--set", "state", type=click.Choice(_STATES, False), help="Record this state for the incident.")
@click.option("--note", help="Record this note with it.")
@click.option("--open", "only_open", is_flag=True, help="List only open and acknowledged incidents.")
@click.option(
    "--sort",
    type=click.Choice(["worst", "outcome"]),
    default="worst",
    show_default=True,
    help="With outcome, the best predictors of a bad one come first.",
)
@json_option
@pass_casefile
def command(
    casefile: "Casefile",
    incident_id: str | None,
    state: str | None,
    note: str | None,
    only_open: bool,
    sort: str,
    as_json: bool,
) -> None:
    """List findings grouped across sessions. With an ID, or its start, show or triage that one."""
    from agent_forensics.triage.incidents import (
        UNSETTLED,
        by_prediction,
        find_incident,
        incidents,
        occurrences,
        set_state,
    )

    changing = state is not None or note is not None
    if changing and incident_id is None:
        raise click.UsageError("--set and --note need the ID of an incident")
    refresh(casefile)
    if incident_id is None:
        listed = [i for i in incidents(casefile) if i.state in UNSETTLED or not only_open]
        _print_list(by_prediction(listed) if sort == "outcome" else listed, as_json)
        if sort == "outcome" and listed and not any(i.prediction for i in listed):
            say("None of these sessions has an outcome. Give some a true-or-false score: `forensics score`.")
        return
    incident = find_incident(casefile, incident_id)
    if changing:
        set_state(casefile, incident.fingerprint, cast("State", state or incident.state), note)
        incident = find_incident(casefile, incident.fingerprint)
    found = occurrences(casefile, incident.fingerprint, None if as_json else _SHOWN)
    if as_json:
        print_json(_plain(incident) | {"occurrences": [occurrence._asdict() for occurrence in found]})
    elif changing:
        say(f"{incident.title}: {_state(incident)}.")
    else:
        click.secho(f"{incident.severity}  {one_line(incident.title)}  ({_state(incident)})", bold=True)
        click.echo(
            f"{plural(incident.count, 'finding')} in {plural(incident.sessions, 'session')}, "
            f"from {minute(incident.first_seen)} to {minute(incident.last_seen)} UTC"
        )
        if incident.prediction:
            click.echo(incident.prediction.sentence)
        click.echo(f"Note: {one_line(incident.note, 2000)}\n" if incident.note else "")
        rows = [(minute(o.at), o.session_id, o.step, o.description) for o in found]
        print_table(("WHEN", "SESSION", "STEP", "WHAT"), rows, right=(2,))
        if incident.count > len(found):
            say(f"These are the newest {len(found)}; --json lists them all.")


def _print_list(incidents: "list[Incident]", as_json: bool) -> None:
    from agent_forensics.query.stats import sparkline

    if as_json:
        print_json(list(map(_plain, incidents)))
    elif incidents:
        scored = any(i.prediction for i in incidents)
        rows = [
            (i.fingerprint[:8], i.severity, _state(i), one_line(i.title, 50), i.count, i.sessions,
             *[i.prediction and i.prediction.shares] * scored, minute(i.last_seen),
             sparkline(i.sparkline), i.note)
            for i in incidents
        ]  # fmt: skip
        headings = ("ID", "SEVERITY", "STATE", "INCIDENT", "COUNT", "SESSIONS")
        print_table((*headings, *["BAD"] * scored, "LAST SEEN", "TREND", "NOTE"), rows, right=(4, 5))
        if scored:
            say("BAD: the share of bad outcomes with the incident and without. ? means it may be chance.")
    else:
        say("No incidents.")


def _state(incident: "Incident") -> str:
    return "reopened" if incident.reopened else incident.state.replace("_", " ")


def _plain(incident: "Incident") -> dict[str, Any]:
    return asdict(incident) | {"worst": incident.worst._asdict()}

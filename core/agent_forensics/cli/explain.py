"""`forensics explain`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, load_session, pass_casefile, print_json, refresh
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.text import one_line

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.model.findings import ClaimCheck, Explanation, Finding, Trail

_COLOURS = {"failed": "red", "HIGH": "red", "warning": "yellow", "MEDIUM": "yellow"}
_MARKS = {"contradicted": "red", "unchecked": None, "supported": None}
_MOST_CLAIMS = 8
_MOST_FINDINGS = 10
_STEP_WIDTH = 11


@click.command(epilog="Example: forensics explain order-4821 --db demo.db")
@click.argument("session_id", metavar="[SESSION]", required=False)
@click.option("--step", type=click.IntRange(1), help="Follow the values of this step instead.")
@json_option
@pass_casefile
def command(casefile: "Casefile", session_id: str | None, step: int | None, as_json: bool) -> None:
    """Say what went wrong in a session, and the likely cause. Without SESSION, in the worst one."""
    from dataclasses import asdict

    from agent_forensics.analysis.causes.trails import trails
    from agent_forensics.analysis.explain import explain
    from agent_forensics.analysis.patterns import finding_dict

    session = load_session(casefile, session_id if session_id is not None else _worst(casefile))
    if step and step > len(session.events):
        raise ForensicsError(f"{session.id!r} has no step {step}; its last is {len(session.events)}")
    explanation = explain(session)
    if step:
        explanation.trails = trails(session.facts, session.operation_at(step))
    if as_json:
        findings = [finding_dict(finding) for finding in session.findings()]
        print_json({"session_id": session.id, **asdict(explanation), "findings": findings})
        return
    verdict = click.style(
        verdict_word(explanation.verdict).upper(), fg=_COLOURS.get(explanation.verdict), bold=True
    )
    click.echo(f"{verdict}  {one_line(session.id)}")
    if session.title:
        click.secho(session.title, dim=True)
    _paragraph("", explanation.summary)
    _print_suspects(explanation)
    _print_trails(explanation.trails)
    _print_claims(explanation.claims)
    _print_findings(session.findings())


def _worst(casefile: "Casefile") -> str:
    refresh(casefile)
    for summary in casefile.sessions("worst", limit=1):
        return summary.session_id
    raise ForensicsError("there are no sessions yet; record one, or run `forensics import`")


def _print_suspects(explanation: "Explanation") -> None:
    if explanation.suspects:
        _heading("Guesses" if explanation.guessing else "Suspects")
    several = len({suspect.agent for suspect in explanation.suspects}) > 1
    for suspect in explanation.suspects:
        _paragraph(
            f"  step {suspect.step}", f"[{suspect.agent}] {suspect.reason}" if several else suspect.reason
        )


def _print_trails(trails: "list[Trail]") -> None:
    if trails:
        _heading(f"Values used at step {trails[0].sightings[-1].step}")
    for trail in trails:
        path = " → ".join(f"{seen.where} (step {seen.step})" for seen in trail.sightings[:-1][:3])
        _paragraph("  ", f"{trail.label} {trail.value}: {path or 'appears nowhere earlier'}")


def _print_claims(claims: "list[ClaimCheck]") -> None:
    from agent_forensics.model.findings import most_telling_claims

    if claims:
        _heading("Claims")
    shown = most_telling_claims(claims, _MOST_CLAIMS)
    for claim in shown:
        status = click.style(claim.status, fg=_MARKS[claim.status])
        where = f" by step {claim.evidence_step}" if claim.evidence_step else ""
        click.echo(f"  step {claim.step}".ljust(_STEP_WIDTH) + status + where)
        _paragraph(" " * _STEP_WIDTH, f"“{one_line(claim.text, 100)}”: {claim.reason}")
    if len(claims) > len(shown):
        click.echo(f"  and {len(claims) - len(shown):,} more; --json lists them all")


def _print_findings(findings: "list[Finding]") -> None:
    from agent_forensics.analysis.patterns import pattern_title
    from agent_forensics.model.findings import SEVERITY_RANK

    if findings:
        _heading("Findings")
    for finding in sorted(findings, key=lambda finding: -SEVERITY_RANK[finding.severity])[:_MOST_FINDINGS]:
        severity = click.style(finding.severity.ljust(_STEP_WIDTH - 2), fg=_COLOURS.get(finding.severity))
        name = click.style(one_line(finding.type), dim=True)  # what queries and settings call it
        click.echo(f"  {severity}{one_line(pattern_title(finding.type))} at step {finding.step}  {name}")
        _paragraph(" " * _STEP_WIDTH, finding.description)
        if finding.suggestion:
            _paragraph(" " * _STEP_WIDTH, f"Try: {finding.suggestion}")
    if len(findings) > _MOST_FINDINGS:
        click.echo(f"  and {len(findings) - _MOST_FINDINGS:,} more; --json lists them all")


def _heading(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _paragraph(lead: str, text: str) -> None:
    """Wraps inert text beside a lead-in."""
    import shutil
    import textwrap

    lead = f"{lead} ".ljust(_STEP_WIDTH) if lead.strip() else lead
    width = min(110, shutil.get_terminal_size((110, 24)).columns)
    indent = " " * (4 if lead == "  " else len(lead))
    click.echo(textwrap.fill(one_line(text, 1000), width, initial_indent=lead, subsequent_indent=indent))

"""`forensics rules`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, progress, say
from agent_forensics.cli.selecting import QueryCommand, sessions_matching
from agent_forensics.model.text import one_line, plural, to_json

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.policy.trial import RuleResult, Trial


@click.command(cls=QueryCommand, epilog="Example: forensics rules tag.release=2.4 --examples 10")
@click.argument("words", nargs=-1, metavar="[QUERY]")
@click.option(
    "--examples", type=click.IntRange(0), default=3, show_default=True, help="Sessions to name for each rule."
)
@json_option
@pass_casefile
def command(casefile: "Casefile", words: tuple[str, ...], examples: int, as_json: bool) -> None:
    """Try the rules of forensics.toml on all sessions, or on those in which a step matches a QUERY.

    Violations do not change the exit code; `forensics check` is the gate.
    """
    from agent_forensics.analysis.config import FILE_NAME
    from agent_forensics.policy.trial import Trial

    config = casefile.config
    if not config.rules:
        say(f"There is no [[rule]] in {config.file or FILE_NAME}. The manual's page on rules has recipes.")
        if as_json:
            print_json([])
        return
    names = sessions_matching(casefile, " ".join(words))[::-1] if words else casefile.session_ids()
    trial, labels = Trial(config, examples), casefile.labels()
    with progress("Trying the rules") as update:
        for done, name in enumerate(names):
            update(done, len(names))
            trial.add(casefile.session(name), labels[name].outcome)
    results = trial.results()
    if as_json:
        print_json(results)
    else:
        _print(trial, results)
    for result in results:
        for warning in result.warnings:
            say(f"Rule {result.name}: {warning}")
        if result.waiting:
            say(f"Rule {result.name} looks ahead, and waits for {plural(result.waiting, 'session')} to end.")
        if result.stopped:
            say(f"Rule {result.name} was stopped in {plural(result.stopped, 'session')}.")


def _print(trial: "Trial", results: "list[RuleResult]") -> None:
    bad, good = trial.sessions["bad"], trial.sessions["good"]
    headings = ["RULE", "CHECKED", "VIOLATED", "UNDECIDED", "SESSIONS", *["BAD", "GOOD"] * bool(bad or good)]
    rows = [
        (r.name, r.checked, r.violated, r.undecided, r.sessions_flagged, r.bad_flagged, r.good_flagged)
        for r in results
    ]
    print_table(headings, [row[: len(headings)] for row in rows], right=range(1, len(headings)))
    summary = f"\nFlagged {trial.flagged.total():,} of {plural(trial.sessions.total(), 'session')}"
    shares = [
        f"{trial.flagged[outcome]:,} of {count:,} {outcome} ({trial.flagged[outcome] / count:.0%})"
        for outcome in ("bad", "good")
        if (count := trial.sessions[outcome])
    ]
    click.echo(f"{summary}: {', '.join(shares)}." if shares else f"{summary}.")
    for result in results:
        lines = [
            f"{each['session_id']} step {each['step']}, {each['name']}"
            + (f", in a {each['outcome']} session" if each["outcome"] else "")
            + "".join(f"; {text} is {to_json(value, 0)}" for text, value in each["values"].items())
            for each in result.examples
        ]
        lines += [
            f"{each['session_id']} step {each['step']}, undecided: {each['why']}"
            for each in result.undecided_examples
        ]
        if lines:
            click.echo(f"\n{click.style(one_line(result.name, 200), bold=True)}")
            click.echo("\n".join(f"  {one_line(line, 400)}" for line in lines))

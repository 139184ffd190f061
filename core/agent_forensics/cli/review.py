"""`forensics review`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import click

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from agent_forensics.cli.common import json_option, pass_casefile, print_json, progress, refresh, say
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import one_line, plural
from agent_forensics.outputs.export.selection import all_sessions
from agent_forensics.query.search import find_sessions
from agent_forensics.review import reviewer as naming
from agent_forensics.review.redacted import redacted
from agent_forensics.review.request import DEFAULT_TOKENS, FEWEST_TOKENS, Request, tokens_in
from agent_forensics.review.sessions import DEFAULT_JOBS, Outcome, review_sessions, reviewer_for, settled

_INTERRUPTED = 130
_SHOWN = ("model", "through", "failed", "summary", "findings", "dropped")


@click.command(cls=QueryCommand, epilog="Example: forensics review outcome:bad --command 'llm -m gpt-5'")
@click.argument("words", nargs=-1, metavar="[SESSION | QUERY]")
@click.option(
    "--command", "shell", metavar="CMD", help=f"Reads the request, prints the answer. Or {naming.COMMAND}."
)
@click.option(
    "--url", metavar="URL", help=f"An OpenAI-compatible base. Or {naming.URL}; the key is {naming.KEY}."
)
@click.option("--model", metavar="NAME", help=f"The model's name. Or {naming.MODEL}.")
@click.option("--dry-run", is_flag=True, help="Print what would be sent, and send nothing.")
@click.option("--again", is_flag=True, help="Also send sessions that this model has reviewed.")
@click.option(
    "-n", "--limit", type=click.IntRange(1), metavar="N", help="Send at most N sessions, newest first."
)
@click.option("--jobs", type=click.IntRange(1, 64), default=DEFAULT_JOBS, show_default=True, metavar="N",
              help="Sessions at a time.")  # fmt: skip
@click.option("--max-tokens", type=click.IntRange(FEWEST_TOKENS), default=DEFAULT_TOKENS, show_default=True,
              metavar="N", help="The longest request; a longer session goes in parts.")  # fmt: skip
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=naming.DEFAULT_SECONDS,
              show_default=True, metavar="SECONDS", help="For each answer.")  # fmt: skip
@json_option
@pass_casefile
def command(
    casefile: Casefile, words: tuple[str, ...], shell: str | None, url: str | None, model: str | None,
    dry_run: bool, again: bool, limit: int | None, jobs: int, max_tokens: int, timeout: float, as_json: bool,
) -> None:  # fmt: skip
    """Ask your own model what went wrong in each session, and keep its opinion as findings.

    Only redacted content is sent, and only to the command or URL that you name. The exit code is 1 if a
    review could not be made, whatever the model thought of the sessions.
    """
    reviewer = reviewer_for(shell, url, model, timeout, _say)
    if not (reviewer or dry_run):
        raise ForensicsError("name a model, with --command CMD or with --url URL --model NAME")
    session_ids = _chosen(casefile, words)
    outcomes: list[Outcome] = []
    identity = reviewer.identity if reviewer and not again else None

    def note(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if outcome.problem:
            _say(f"{outcome.session_id}: {outcome.problem}")
        elif not (as_json or dry_run) and (outcome.status == "reviewed" or len(session_ids) == 1):
            _print(outcome)

    sending, code = list[str](), 0
    with progress("Looking for what is new") as update:
        for done, session_id in enumerate(session_ids):
            if len(sending) == limit:
                break
            update(done, len(session_ids))
            if outcome := settled(casefile.session(session_id), identity):
                note(outcome)
            else:
                sending.append(session_id)
    if dry_run or not reviewer:
        _preview(map(casefile.session, sending), max_tokens, as_json, note)
    else:
        skipped = len(outcomes)
        try:
            with progress(f"Reviewing {plural(len(sending), 'session')}") as update:
                review_sessions(
                    casefile, sending, reviewer, note, jobs=jobs, max_tokens=max_tokens,
                    tick=lambda: update(len(outcomes) - skipped, len(sending)),
                )  # fmt: skip
        except KeyboardInterrupt:
            code = _INTERRUPTED
        except naming.UnusableError as error:
            if len(outcomes) < len(session_ids):
                say(f"Stopped: {error}")
        if as_json:
            print_json([_row(outcome) for outcome in outcomes])
    _sum_up(outcomes, None if dry_run else len(session_ids))
    sys.exit(code or int(any(outcome.problem for outcome in outcomes)))


def _chosen(casefile: Casefile, words: tuple[str, ...]) -> list[str]:
    """Newest first."""
    query = " ".join(words)
    if words and not query.strip():  # most likely a shell variable that was not set
        raise ForensicsError("the query is empty; leave it out to take every session")
    if named := casefile.stored_names([query]):
        return list(named.values())
    if not words:
        return all_sessions(casefile)[::-1]
    refresh(casefile)
    if not (found := find_sessions(casefile, query)):
        raise ForensicsError(f"no session matches {query!r}")
    return [summary.session_id for summary in found]


def _preview(
    sessions: Iterator[Session], max_tokens: int, as_json: bool, failed: Callable[[Outcome], None]
) -> None:
    rows: list[dict[str, Any]] = []
    for session in sessions:
        try:
            request = Request(redacted(session), max_tokens)
        except ForensicsError as error:
            failed(Outcome(session.id, "error", problem=str(error)))
            continue
        texts = [request.text(part, "(The model's notes go here.)") for part in range(len(request))]
        rows.append({"session_id": session.id, "tokens": sum(map(tokens_in, texts))})
        if as_json:
            rows[-1]["requests"] = texts
        else:
            say(f"{session.id}: about {rows[-1]['tokens']:,} tokens in {plural(len(texts), 'request')}")
            click.echo("\n".join(texts), nl=False)
    if as_json:
        print_json(rows)
    tokens = plural(sum(row["tokens"] for row in rows), "token")
    say(f"Would send {plural(len(rows), 'session')}, about {tokens}. Nothing was sent.")


def _print(outcome: Outcome) -> None:
    if not (review := outcome.review) or review.failed is None:
        return
    _clear_progress()
    opinion = (
        click.style("FAILED", fg="red", bold=True) if review.failed else click.style("FINE  ", bold=True)
    )
    click.echo(f"{opinion}  {one_line(outcome.session_id)}  {one_line(review.summary, 600)}")
    for remark in review.findings:
        click.echo(f"  step {remark.step}, {remark.severity}: {one_line(remark.description, 600)}")
        click.echo(f"    “{one_line(remark.quote, 200)}”")


def _row(outcome: Outcome) -> dict[str, Any]:
    review = asdict(outcome.review) if outcome.review else {}
    row = {"session_id": outcome.session_id, "status": outcome.status, "problem": outcome.problem or None}
    return row | {name: review.get(name) for name in _SHOWN}


def _sum_up(outcomes: list[Outcome], chosen: int | None) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    made = [outcome.review for outcome in outcomes if outcome.review and outcome.status == "reviewed"]
    failed, dropped = sum(bool(review.failed) for review in made), sum(review.dropped for review in made)
    sentences = (
        (len(made), f"Reviewed {plural(len(made), 'session')}; in the model's opinion, {failed:,} failed."),
        (dropped, f"Dropped {plural(dropped, 'finding')} whose step or quote is not in the record."),
        (
            counts["unchanged"],
            f"{counts['unchanged']:,} had been reviewed already; --again sends them anyway.",
        ),
        (counts["empty"], f"{counts['empty']:,} had no content left."),
        (counts["error"], f"{counts['error']:,} could not be reviewed."),
        (left := (chosen or 0) - len(outcomes), f"{max(left, 0):,} not reached; run it again to carry on."),
        (chosen == 0, "There are no sessions yet."),
    )
    if said := " ".join(sentence for count, sentence in sentences if count > 0):
        say(said)


def _say(message: str) -> None:
    _clear_progress()
    say(message)


def _clear_progress() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", nl=False, err=True)

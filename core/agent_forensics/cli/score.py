"""`forensics score`."""

import sys
from typing import TYPE_CHECKING, BinaryIO

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, say
from agent_forensics.errors import ForensicsError, UnknownSessionError
from agent_forensics.ingest.json_records import read_whole
from agent_forensics.ingest.score_table import ScoreTable, typed_score
from agent_forensics.model.text import plural
from agent_forensics.store.labels import Score, score_entry

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

_SHOWN_PROBLEMS = 20

_Scores = dict[tuple[str, str], tuple[Score, str]]  # value and comment, by session and name


@click.command(
    context_settings={"ignore_unknown_options": True},  # so that -1 is a value
    epilog="Example: forensics score order-4821 helpful false --comment 'No refund came'",
)
@click.argument("words", nargs=-1, metavar="[SESSION NAME VALUE]")
@click.option("--comment", default="", metavar="TEXT", help="Why.")
@click.option("--file", type=click.File("rb"), metavar="CSV", help="Many scores; - reads standard input.")
@json_option
@pass_casefile
def command(
    casefile: "Casefile", words: tuple[str, ...], comment: str, file: BinaryIO | None, as_json: bool
) -> None:
    """Say how sessions turned out. A VALUE is true, false or a number.

    A CSV has the columns session_id, name, value and, if you like, comment. If a row is bad the rest
    are kept, and the exit code is 2.
    """
    problems: list[str] = []
    if file and not (words or comment):
        scores = _read(casefile, file, problems)
    elif not file and len(words) == 3 and words[1].strip():
        if not (stored := casefile.stored_names(words[:1])):
            raise UnknownSessionError(words[0])
        scores = {(stored[words[0]], words[1]): (typed_score(words[2]), comment)}
    else:
        raise click.UsageError("give SESSION NAME VALUE, or else --file")
    added = _save(casefile, scores)
    for problem in problems[:_SHOWN_PROBLEMS]:
        say(problem)
    if len(problems) > _SHOWN_PROBLEMS:
        say(f"And {plural(len(problems) - _SHOWN_PROBLEMS, 'more bad row')}; --json lists them all.")
    if as_json:
        print_json({"added": added, "unchanged": len(scores) - added, "problems": problems})
    else:
        unchanged = f"; {len(scores) - added:,} had that value already" if len(scores) > added else ""
        say(f"Added {plural(added, 'score')}{unchanged}.")
    if problems:
        sys.exit(2)


def _read(casefile: "Casefile", file: BinaryIO, problems: list[str]) -> _Scores:
    source = getattr(file, "name", "stdin")
    try:
        table = ScoreTable(read_whole(file))
    except ForensicsError as error:
        raise ForensicsError(f"{source}: {error}") from None
    stored = casefile.stored_names({row.session_id for row in table.rows})
    scores: _Scores = {}
    for row in table.rows:
        try:
            value = table.value(row)
            if row.session_id not in stored:
                raise UnknownSessionError(row.session_id)
            scores[stored[row.session_id], row.name] = value, row.comment
        except ForensicsError as error:
            problems.append(f"{source}:{row.line}: {error}")
    return scores


def _save(casefile: "Casefile", scores: _Scores) -> int:
    """Leaves out what a session has already, so that a file can be given again as it grows."""
    from agent_forensics.capture.encoder import encoder_for
    from agent_forensics.capture.redaction import Redaction

    labels, redacted = casefile.labels(), encoder_for(Redaction()).copy
    entries = []
    for (session_id, name), (value, comment) in scores.items():
        known, key = labels[session_id], redacted(name)
        # By `repr`, since true equals 1 but only true makes an outcome.
        if (repr(known.scores.get(key)), known.comments.get(key)) != (repr(value), redacted(comment)):
            entries.append(score_entry(session_id, name, value, comment))
    if entries:
        casefile.annotate(*entries)
    return len(entries)

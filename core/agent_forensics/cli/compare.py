"""`forensics compare`."""

import gc
import shutil
import textwrap
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import json_option, pass_casefile, print_json, print_table, refresh, say
from agent_forensics.cli.selecting import QueryCommand
from agent_forensics.model.text import one_line, plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.query.comparing.groups import Comparison, Difference

_SHOWN = 15


@click.command(cls=QueryCommand, epilog="Example: forensics compare outcome:bad outcome:good")
@click.argument("queries", nargs=-1, metavar="[QUERY_A [QUERY_B]]")
@json_option
@pass_casefile
def command(casefile: "Casefile", queries: tuple[str, ...], as_json: bool) -> None:
    """Set two groups of sessions side by side, and say what sets them apart.

    Without QUERY_B, it is the rest. Without either, it is bad outcomes against good ones, or else low scores
    against high, or failed sessions against the rest. For two single sessions, use `forensics diff`.
    """
    from agent_forensics.query.comparing.groups import compare_groups, usual_queries

    if len(queries) > 2:
        raise click.UsageError("it takes two queries; put quotes around one that has several terms")
    refresh(casefile)
    given = [query.strip() for query in queries]
    a, b = (given[0], given[1] if given[1:] else None) if given else usual_queries(casefile)
    gc.disable()  # it makes many objects and no cycles, and looking for cycles would take a third of the time
    try:
        found = compare_groups(casefile, a, b)
    finally:
        gc.enable()
    if as_json:
        print_json(found.as_dict())
    else:
        _print_figures(found)
        _print_differences(found)
    if not found.a.sessions and not found.b.sessions and len(casefile.stored_names(given)) == 2:
        say("To compare two single sessions, use `forensics diff`.")


def _print_figures(found: "Comparison") -> None:
    for letter, group in (("A", found.a), ("B", found.b)):
        click.secho(f"{letter}  {one_line(group.title)}  ({plural(group.sessions, 'session')})", bold=True)
    if figures := found.figures:
        click.echo()
        rows = [(each.title, *each.a, *each.b, "≠" * each.apart) for each in figures]
        print_table(("", "A", "95% INTERVAL", "B", "95% INTERVAL", ""), rows, right=(1, 3))
    click.echo()


def _print_differences(found: "Comparison") -> None:
    if found.differences:
        click.secho("What goes with A or with B, strongest first", bold=True, underline=True)
        click.secho(f"{'A':>5} {'B':>5}", bold=True)
        for difference in found.differences[:_SHOWN]:
            _print_difference(difference)
        if more := found.differences[_SHOWN:]:
            click.echo(f"and {len(more)} more; --json lists them")
        click.echo()
    for note in (*found.notes, found.conclusion):
        click.echo(note, nl=bool(note))


def _print_difference(difference: "Difference") -> None:
    from agent_forensics.query.chance import percent

    width, indent = max(shutil.get_terminal_size((120, 24)).columns - 14, 30), "\n" + " " * 13
    example = difference.examples[0]
    facts = f"{difference.basis} See {one_line(example.session_id)}, step {example.step}."
    what, facts = (
        indent.join(textwrap.wrap(text, width, break_on_hyphens=False)) for text in (difference.what, facts)
    )
    click.echo(
        f"{percent(difference.a):>5} {percent(difference.b):>5}  {what}{indent}{click.style(facts, dim=True)}"
    )

"""Options and output that the verbs share. Data goes to stdout; messages and progress go to stderr."""

import functools
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import DEFAULT_PATH
from agent_forensics.model.text import one_line, to_json

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile


def _only_a_file(_context: click.Context, _option: click.Parameter, db: str) -> str:
    if "://" in db:
        raise ForensicsError("this works on a host's evidence file, not on a fleet")
    return db


_db = functools.partial(
    click.option, "--db", default=DEFAULT_PATH, show_default=True, metavar="PATH", type=click.Path()
)
db_option = _db(callback=_only_a_file, help="The evidence file.")
config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE",
    help="Settings and custom detectors. Without it, only the settings of ./forensics.toml are used.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_NEED_THE_FILE = ("ship", "watch", "hold")  # a temporary copy of a 0.4 database is of no use to them
_NEED_EVERY_RULE = ("check", "ship", "watch")  # nobody is there to read a warning


def pass_casefile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --db and --config, and passes the opened casefile as the first argument."""

    @_db(help="The evidence file, or a clickhouse:// address.")
    @config_option
    @functools.wraps(function)
    def wrapper(db: str, config: str | None, **options: Any) -> Any:
        from agent_forensics.analysis.config import load_config
        from agent_forensics.opening import open_for_reading

        verb = click.get_current_context().command.name
        settings = load_config(config, whole=verb in _NEED_EVERY_RULE)
        with ExitStack() as stack:
            with progress("Reading") as update:
                opened = open_for_reading(db, settings, update, legacy=verb not in _NEED_THE_FILE)
                casefile = stack.enter_context(opened)
            return function(casefile, **options)

    return wrapper


def refresh(casefile: "Casefile") -> None:
    """Brings the index up to date, with progress if that takes a while."""
    with progress("Analysing") as update:
        casefile.refresh(update)


def load_session(casefile: "Casefile", session_id: str, *, judged: bool = True) -> "Session":
    """A session, with progress if it is long. Unless `judged`, the rules wait until they are asked."""
    steps = casefile.load(session_id) if judged else (step for _, step in casefile.pages(session_id))
    with progress("Reading") as update:
        for step in steps:
            update(step.done, step.total)
    return casefile.session(session_id)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives `update(done, total)`, which draws on a terminal after half a second. A total of 0 is unknown."""
    due, drawn = time.monotonic() + 0.5, False

    def update(done: int, total: int) -> None:
        nonlocal due, drawn
        if time.monotonic() >= due and sys.stderr.isatty():
            due, drawn = time.monotonic() + 0.1, True
            amount = f"{min(done / total, 1):.0%}" if total else f"{done:,}"
            click.echo(f"\r\x1b[K{one_line(label, 50)} {amount} (Ctrl+C stops)", nl=False, err=True)

    try:
        yield update
    finally:
        if drawn:
            click.echo("\r\x1b[K", nl=False, err=True)


def say(message: str) -> None:
    """A message for the person, which stays out of a pipe."""
    click.echo(one_line(message, 2000), err=True)


def print_json(value: Any, *, indent: int = 2) -> None:
    """Prints data or dataclasses as JSON that is inert on a terminal; `indent=0` gives one line."""
    click.echo(to_json(value, indent))


def print_json_list(values: Iterable[Any]) -> None:
    """Prints what `print_json` would of a list, an item at a time."""
    opening = "["
    for value in values:
        click.echo(opening + to_json([value], 2)[1:-2], nl=False)
        opening = ","
    click.echo("[]" if opening == "[" else "\n]")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]], *, right: Sequence[int] = ()) -> None:
    """Prints aligned columns of inert text. On a terminal, lines are cut to its width."""
    Table(headings, right=right).print(rows)


class Table:
    """A `print_table` in pieces. A column widens when a later piece needs it to."""

    def __init__(
        self, headings: Sequence[str], *, right: Sequence[int] = (), widths: Sequence[int] = ()
    ) -> None:
        self._headings: Sequence[str] | None = headings
        self._right = right
        self._widths = [*widths, *[0] * (len(headings) - len(widths))]

    def print(self, rows: Sequence[Sequence[Any]]) -> None:
        """The headings come with the first piece."""
        import shutil

        from rich.cells import cell_len, set_cell_size

        headings, self._headings = self._headings, None
        if not (lines := [headings, *rows] if headings else rows):
            return
        columns = []
        for at, column in enumerate(zip(*lines, strict=True)):
            texts = ["-" if cell is None else str(cell) for cell in column]
            shown = {text: one_line(text, 300) for text in set(texts)}  # most columns have few values
            if at in self._right or at < len(self._widths) - 1:
                sizes = {
                    text: len(cell) if cell.isascii() else cell_len(cell) for text, cell in shown.items()
                }
                width = self._widths[at] = max(self._widths[at], *sizes.values())
                pad = str.rjust if at in self._right else str.ljust
                shown = {text: pad(cell, width - sizes[text] + len(cell)) for text, cell in shown.items()}
            columns.append(map(shown.__getitem__, texts))
        texts = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        if sys.stdout.isatty():
            limit = shutil.get_terminal_size().columns
            texts = [
                set_cell_size(text, limit - 1) + "…" if cell_len(text) > limit else text for text in texts
            ]
        if headings:
            texts[0] = click.style(texts[0], bold=True)
        click.echo("\n".join(texts))

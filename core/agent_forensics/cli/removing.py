"""What `prune` and `forget` share: opening the file, asking first, and showing how far they are."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from agent_forensics.cli.common import config_option, db_option, json_option, progress, say
from agent_forensics.errors import ForensicsError

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.retention.removal import Progress

LISTED = 15  # sessions shown in a preview; --json has them all

_OPTIONS = (
    click.option("-y", "--yes", is_flag=True, help="Go ahead without asking."),
    click.option("--dry-run", is_flag=True, help="Only show what would go."),
    json_option,
    db_option,
    config_option,
)


def removal_options(function: Any) -> Any:
    """Adds --yes, --dry-run, --json, --db and --config."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def open_evidence(db: str, config: str | None) -> "Casefile":
    """The file, with suppressed findings left in so that they are kept like any other."""
    from agent_forensics.analysis.config import load_config
    from agent_forensics.casefile import Casefile

    casefile = Casefile(db, replace(load_config(config, whole=True), suppress=()))
    casefile.head()
    return casefile


def confirm(question: str, *, yes: bool) -> None:
    """Returns only if the user agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise ForensicsError("nothing was changed: there is no terminal to ask on, so pass --yes to go ahead")
    if not click.confirm(f"{question} This cannot be undone.", err=True):
        say("Nothing was changed.")
        raise SystemExit(1)


@contextmanager
def stages() -> "Iterator[Progress]":
    """Progress through named stages. Work that could not be finished says so, and exits 1."""
    from agent_forensics.retention.scrub import UnfinishedError

    with ExitStack() as stack:
        label, began, draw = "", 0.0, stack.enter_context(progress(""))

        def update(stage: str, done: int, total: int) -> None:
            nonlocal label, began, draw
            if stage != label:
                stack.close()
                label, began = stage, time.monotonic()
                draw = stack.enter_context(progress(stage if total else f"{stage}, seconds so far:"))
            draw(done if total else int(time.monotonic() - began), total)

        try:
            yield update
        except (UnfinishedError, KeyboardInterrupt) as error:
            stack.close()
            say(f"Not finished: {str(error) or 'interrupted'}. Run the same command again.")
            raise SystemExit(1) from error

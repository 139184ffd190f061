"""What the verbs that follow a file share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from agent_forensics.cli.common import pass_casefile, say
from agent_forensics.errors import MissingFileError


def follows_casefile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `pass_casefile`, with --wait; it also passes `waited`. Ctrl+C is how these verbs end."""
    opening = pass_casefile(function)

    @click.option("--wait", is_flag=True, help="Wait for the file if it does not exist yet.")
    @functools.wraps(opening)
    def wrapper(wait: bool, **options: Any) -> None:
        from agent_forensics.wakeups import Wakeups, database_files

        waited = False
        try:
            with Wakeups() as wakeups:
                while True:
                    try:
                        opening(waited=waited, **options)
                    except MissingFileError:
                        if not wait:
                            raise
                        if not waited:
                            say(f"Waiting for {Path(options['db'])}")
                            wakeups.watch(database_files(Path(options["db"]).expanduser()))
                        waited = True
                        wakeups.sleep()
                    else:
                        return
        except KeyboardInterrupt:
            raise SystemExit(130) from None

    return wrapper

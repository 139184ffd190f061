"""What the verbs that follow a file share."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from agent_forensics.cli.common import pass_casefile, say
from agent_forensics.errors import MissingFileError

POLL_SECONDS = 0.05


def follows_casefile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `pass_casefile`, with --wait; it also passes `waited`. Ctrl+C is how these verbs end."""
    opening = pass_casefile(function)

    @click.option("--wait", is_flag=True, help="Wait for the file if it does not exist yet.")
    @functools.wraps(opening)
    def wrapper(wait: bool, **options: Any) -> None:
        waited = False
        try:
            while True:
                try:
                    opening(waited=waited, **options)
                except MissingFileError:
                    if not wait:
                        raise
                    if not waited:
                        say(f"Waiting for {Path(options['db'])}")
                    waited = True
                    time.sleep(POLL_SECONDS * 5)
                else:
                    return
        except KeyboardInterrupt:
            raise SystemExit(130) from None

    return wrapper

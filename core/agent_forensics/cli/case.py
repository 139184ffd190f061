"""`forensics case`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import pass_casefile, say

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile


@click.command(epilog="Example: forensics case order-41 --never-says 'has been issued'")
@click.argument("session_id", metavar="SESSION")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="tests/cases",
    show_default=True,
    help="The folder for the case and its test.",
)
@click.option("--name", default="", help="What to call them. By default, after the session.")
@click.option(
    "--agent",
    default="",
    metavar="MODULE:FUNCTION",
    help="What runs the agent, or a script. By default, what the recording says.",
)
@click.option("--finding", "findings", multiple=True, metavar="TYPE", help="A finding that must be gone.")
@click.option("--says", multiple=True, metavar="TEXT", help="Words that the answer must have.")
@click.option("--never-says", multiple=True, metavar="TEXT", help="Words that the answer must not have.")
@click.option("--calls", multiple=True, metavar="TOOL", help="A tool that the agent must call.")
@click.option("--never-calls", multiple=True, metavar="TOOL", help="A tool that the agent must not call.")
@click.option(
    "--mask", metavar="TEXT", multiple=True, help="Leave out a name or other text. May be repeated."
)
@click.option("--force", is_flag=True, help="Replace a case and a test of the same name.")
@pass_casefile
def command(
    casefile: "Casefile",
    session_id: str,
    output: Path,
    name: str,
    agent: str,
    mask: tuple[str, ...],
    force: bool,
    **checks: tuple[str, ...],
) -> None:
    """Turn a session into a redacted file and a pytest test, which fails until its bug is fixed.

    Run it in the project's folder. Without a check, the test is for the session's worst findings, or
    else for any change in its tool calls or its answer.
    """
    from agent_forensics.regression.making import STILL_IN_IT, draft
    from agent_forensics.regression.verdict import Checks

    asked = Checks(**{key: values for key, values in checks.items() if values})
    case = draft(casefile, session_id, output, name, agent, asked, mask)
    case.write(replace=force)
    say(f"Wrote {' and '.join(map(str, case.texts))}.")
    say(f"{STILL_IN_IT} Read them before you commit; --mask TEXT leaves out more.")
    say(case.summary)
    say(f"To see it fail: {case.command}")

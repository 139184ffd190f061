"""`forensics mcp`."""

from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import pass_casefile
from agent_forensics.errors import require

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile


@click.command(epilog="Example: forensics mcp --db /absolute/path/to/forensics.db")
@pass_casefile
def command(casefile: "Casefile") -> None:
    """Serve the file to an assistant, read-only, by the Model Context Protocol on stdin and stdout."""
    require("mcp", "mcp")
    from agent_forensics.outputs.mcp.server import server_for

    server_for(casefile).run("stdio")

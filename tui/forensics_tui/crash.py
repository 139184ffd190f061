"""What is printed if the app itself fails."""

import traceback

from agent_forensics.model.text import visible


def crash_report(error: BaseException | None) -> str:
    """Where it failed, with no variables and no message, since either may hold recorded text."""
    where = "".join(traceback.format_tb(error.__traceback__, limit=-12)) if error else ""
    return (
        visible(f"{where}forensics-tui stopped on a fault of its own: {type(error).__name__}.\n")
        + "The evidence file is unharmed, and the `forensics` commands can still read it."
    )

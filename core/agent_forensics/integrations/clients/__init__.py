"""Records the calls that a program makes with the `openai` and `anthropic` clients."""

from agent_forensics.integrations.clients.hooks import SDKS, patch_sdk
from agent_forensics.recording.handovers import follow_handovers
from agent_forensics.recording.patching import once, when_imported
from agent_forensics.recording.recorded import Tools


@once
def instrument() -> None:
    """From now on, records those clients' model calls in the open `with Forensics(...)` block."""
    Tools.followed = True
    follow_handovers()
    hook_clients()


@once
def hook_clients() -> None:
    """Without `instrument`, the hooks do something only while a replay is open."""
    for sdk in SDKS:
        when_imported(f"{sdk}._base_client", patch_sdk)

"""`python -m agent_forensics.cli`."""

from agent_forensics.cli import main

main(prog_name="forensics")

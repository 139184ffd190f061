"""The transcripts of coding agents, which are written line by line while the agent works."""

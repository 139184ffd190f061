"""The Model Context Protocol server, and what an assistant can ask it."""

"""A session's events as operations, with their usage, prompts and conversation."""

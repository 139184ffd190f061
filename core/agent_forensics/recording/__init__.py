"""The API that an agent calls."""

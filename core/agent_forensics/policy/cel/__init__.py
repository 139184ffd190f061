"""The Common Expression Language, compiled to closures. It knows nothing of sessions."""

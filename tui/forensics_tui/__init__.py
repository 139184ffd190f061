"""The terminal app: it draws what the library decides."""

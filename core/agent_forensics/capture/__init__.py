"""From Python values to safe, redacted records."""

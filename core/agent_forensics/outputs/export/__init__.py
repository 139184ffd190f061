"""Sessions copied out as JSON lines, CSV or a database."""

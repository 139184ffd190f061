"""Record what AI agents do, and find out what went wrong."""

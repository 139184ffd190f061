"""Other tools' records, turned into events."""

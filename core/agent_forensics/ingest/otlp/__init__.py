"""OTLP: its two encodings, and the vocabularies that instrumentors write in it."""

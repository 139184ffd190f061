"""Spans of any tracing vocabulary, turned into events."""

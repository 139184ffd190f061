"""Spans of any tracing vocabulary, woven into events."""

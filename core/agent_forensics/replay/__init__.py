"""Runs an agent again against a recording."""

"""Traits: what a session has that other sessions may share, such as a model, a tool or a prompt sentence."""

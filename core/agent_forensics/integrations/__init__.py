"""Hooks for agent frameworks, each imported only when asked for."""

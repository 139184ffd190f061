"""Derived, disposable data that makes questions across sessions fast."""

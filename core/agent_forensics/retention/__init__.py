"""Removing content from an evidence file, for age or on request, so that the chain still verifies."""

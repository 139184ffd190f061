"""The steps behind a finding, and where to look if there is none."""

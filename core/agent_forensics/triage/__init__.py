"""What investigators add to the evidence: incident states, notes and bookmarks."""

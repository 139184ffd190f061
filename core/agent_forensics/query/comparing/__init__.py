"""What sets two groups of sessions apart. `analysis.compare` aligns two sessions."""

"""What happened in a session: actions, instructions, claims and values. All reading of text is done here."""

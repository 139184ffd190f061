"""A second opinion on a session, from the model that the user names."""

"""Questions across sessions: the query language, search, SQL and statistics, on any engine."""

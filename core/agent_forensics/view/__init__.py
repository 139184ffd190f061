"""The sentences and rows about a session that the app, the commands, the reports and MCP all show."""

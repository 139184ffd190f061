"""ClickHouse as a shipping target, and as the engine behind a fleet's casefile."""

"""Many hosts: shipping their evidence files on, and reading them back from ClickHouse."""

"""Events, operations and findings: plain data, no I/O."""

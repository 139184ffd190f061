"""What the events mean. Pure: nothing here reads or writes the store."""

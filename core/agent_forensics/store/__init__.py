"""The evidence file: its format, writer, reader and hash chain."""

"""Turns recorded data into lines of styled text. Nothing here reads a file or touches a widget."""

"""Turns a session into a file and a test for the user's repository, and runs that test."""

"""Checks that a user runs before spending anything."""

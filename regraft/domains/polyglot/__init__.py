"""Aider's Polyglot benchmark, whose exercises are made into terminal tasks."""

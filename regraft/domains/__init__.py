"""Kinds of task: how each is read, attempted and judged."""

"""Agents as trees of files: where they come from, what an edit may change, and its patch."""

from regraft.workspace.checkout import reset_paths_to_commit
from regraft.workspace.conversion import diff_versus_commit

__all__ = ["diff_versus_commit", "reset_paths_to_commit"]

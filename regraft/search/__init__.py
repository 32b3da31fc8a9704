"""The search's decisions: parents, improvers, fresh lines, and what pruning drops."""

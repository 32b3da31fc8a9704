"""A run on disk: its settings, its database and its git archive."""

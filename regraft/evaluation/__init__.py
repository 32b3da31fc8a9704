"""Tasks, their splits and scorers, running an agent on them, and the statistics."""

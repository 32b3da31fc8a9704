"""A generation, a run, and what can be done with a run afterwards."""

"""The plain first programs. Each becomes a run's solve.py."""

"""The grader reads solution.json, and never runs the code that wrote it."""

"""Run a tree on tasks in sandboxes: set it up, build it, and make the attempts."""

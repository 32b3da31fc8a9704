"""regraft runs a repository that improves itself."""

__version__ = "0.1.0"

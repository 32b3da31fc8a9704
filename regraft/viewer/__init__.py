"""The page that shows what evolved and why: served live, or written as one file."""

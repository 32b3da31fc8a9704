"""Terminal and coding tasks in Harbor's format."""

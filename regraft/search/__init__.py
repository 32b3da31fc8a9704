"""Which generation gets the next child."""
